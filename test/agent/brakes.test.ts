import { expect, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';

const LONG = 'word '.repeat(20_000);
const limits = { tokensPerDay: 10_000 };
const usage = (inputTokens, outputTokens) => ({ usage: { inputTokens, outputTokens } });
const reached = (w) => w.events('limit:reached').length;

test.each([
  ['a short answer', { text: 'Hi.' }, 0],
  ['long text', { text: LONG }, 1],
  ['long reasoning', { reasoning: LONG }, 1],
  ["a call's long input", skip({ notes: [[[[LONG]]]] }), 1],
  ['a count with no output', usage(10_000, 0), 1],
  ['long text with a negative count', { text: LONG, ...usage(5, -1) }, 1],
])('%s uses up a budget: %#', async (_, round, times) => {
  const w = await world([round], { limits });
  await w.ask('Go.');

  expect(reached(w)).toBe(times);
});

test("a one-off agent's long answer is estimated too, with its input", async () => {
  const w = await world([LONG.slice(0, 30_000)], { limits });
  await w.framework.runEphemeral('helper', LONG.slice(0, 30_000));

  expect(w.events('limit:reached')).toEqual([
    { agent: 'helper', conversation: expect.any(String), limit: 'tokensPerDay' },
  ]);
});

test('a request outside a turn that leaves some of the budget is no news', async () => {
  const w = await world([{ text: 'Hi.', ...usage(5, 5) }], { limits });
  await w.framework.runEphemeral('helper', 'Go.');

  expect(reached(w)).toBe(0);
});

test('of two requests under way, only the one that uses the budget up is news', async () => {
  const w = await world([], { limits, fallback: { text: 'Hi.', ...usage(9999, 1) } });
  await Promise.all(['a', 'b'].map((conversation) => w.ask('Go.', { conversation })));

  expect([w.requests.length, reached(w)]).toEqual([2, 1]);
});

test('a count that cannot be stored is reported, and the answer is kept', async () => {
  const w = await world(
    [
      () => {
        w.beforeCommit = vi.fn().mockRejectedValueOnce(new Error('disk full'));
        return 'Hi.';
      },
    ],
    { limits },
  );

  expect(await w.framework.runEphemeral('helper', 'Go.')).toEqual({ text: 'Hi.' });
  expect(w.events('error')).toMatchObject([
    { agent: 'helper', error: { code: 'store-failed', message: expect.stringContaining('count of tokens') } },
  ]);
});

test('tokens spent after the clock is set back count toward the later day', async () => {
  const w = await world([call('work', {}, usage(5999, 1)), { text: 'Hi.', ...usage(5999, 1) }], { limits });
  const now = w.clock.now();
  const asked = w.ask('Go.');
  await w.work.reached;
  const setBack = vi.spyOn(w.clock, 'now').mockReturnValue(now - 24 * 60 * 60_000);
  w.work.release();
  await asked;
  setBack.mockRestore();

  await expect(w.ask('More.')).rejects.toMatchObject({ code: 'over-budget' });
});

test("an operator's pause tells an ask how it ends", async () => {
  const w = await world();
  await w.framework.pause('helper');

  await expect(w.ask('Hello?')).rejects.toThrow(/operator has paused agent "helper".*resume/);
});
