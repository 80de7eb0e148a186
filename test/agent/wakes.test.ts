import { destinationKey, tool } from 'earshot';
import { expect, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';

test.each([
  ['a message', (w, given) => w.say('general', 'Go.', given)],
  ['an ask', (w, given) => w.ask('Go.', given)],
])("%s's large context reaches tools, and is stored only once", async (_, send) => {
  const run = vi.fn(() => 'ok');
  const w = await world([call('peek'), skip()], { tools: [tool({ name: 'peek', description: '', run })] });
  const given = { context: { token: 'x'.repeat(2000) }, author: { id: 'U1', name: 'ada' } };
  w.beforeCommit = vi.fn();
  await send(w, given).then(w.idle);

  expect(run.mock.calls[0][1]).toMatchObject({ context: given.context, askedBy: [given.author] });
  const entries = w.beforeCommit.mock.calls.flatMap(([changes]) => changes).filter(({ op }) => op === 'put');
  expect(JSON.stringify(entries)).not.toContain(given.context.token);
});

test('the limit on waiting wakes is for each destination, and a turn frees its places', async () => {
  const w = await world([call('work')], { limits: { waitingWakes: 2 }, fallback: skip() });
  const accepted = async (channel) => (await w.say(channel, 'Go.').finally(w.settle)).accepted;
  const early = [];
  for (const channel of ['general', 'general', 'general', 'random']) early.push(await accepted(channel));
  w.work.release();
  await w.idle();

  expect([early, await accepted('general')]).toEqual([[true, true, false, true], true]);
});

test('of 2,000 places that it has spoken in, it remembers the latest and those with somebody waiting', async () => {
  const prose = (from) => Array.from({ length: 1000 }, (_, n) => `>>>#random/t${from + n} Hi.`).join('\n');
  const policies = [{ name: 'later', match: { text: 'later' }, behavior: { debounce: 60_000 } }];
  const w = await world(['>>>#random/t2 Hi.', prose(1), prose(1001)], { gate: { policies } });
  await w.say('general', 'Go.').then(w.idle);
  await w.say('general', 'Go.').then(w.idle);
  const agent = await w.framework.getAgent('helper');
  const remembers = (n) =>
    agent.publishedAfterReading(
      destinationKey({ serverId: 'chat', channelId: 'random', threadId: `t${n}` }),
      1,
    );
  expect([1, 500].map(remembers)).toEqual([true, true]);
  await w.say('random', 'For later.', { threadId: 't1' });
  await w.say('general', 'Go.').then(w.idle);

  expect([1, 2, 500, 1001, 2000].map(remembers)).toEqual([true, false, false, true, true]);
});

test.each([
  ['comes due at once', {}],
  ['was waiting for quiet', { policies: [{ name: 'quiet', match: {}, behavior: { debounce: 5000 } }] }],
])('a wake that %s does not wait for a clock that was set back', async (_, gate) => {
  const w = await world([], { gate, fallback: 'Hi.' });
  await w.framework.pause('helper');
  await w.say('general', 'Hello?').then(w.settle);
  vi.spyOn(w.clock, 'now').mockReturnValue(w.clock.now() - 60_000);
  await w.framework.resume('helper').then(w.settle);

  expect(w.posts()).toEqual(['general: Hi.']);
});

test('a message that was accepted just before a crash is answered, though the clock is now behind', async () => {
  const w = await world(['Hi.']);
  await w.say('general', 'Hello?');
  w.die();
  vi.spyOn(w.clock, 'now').mockReturnValue(w.clock.now() - 60_000);
  await w.crash().then(w.settle);

  expect(w.posts()).toEqual(['general: Hi.']);
});

test('a conversation whose only wake is held is not loaded before its time', async () => {
  const gate = { policies: [{ name: 'quiet', match: {}, behavior: { debounce: 5000 } }] };
  const w = await world(['Hi.'], { gate });
  await w.say('general', 'Hello?').then(w.settle);
  const claim = vi.spyOn(w.store, 'claim');
  await w.restart();
  await w.clock.advance(4999);
  expect(claim).not.toHaveBeenCalled();
  await w.clock.advance(1);

  expect(w.posts()).toEqual(['general: Hi.']);
});

test('a store that keeps cutting a turn does not use up its attempts', async () => {
  const failing = () => {
    w.beforeCommit = vi.fn().mockRejectedValueOnce(new Error('disk full'));
    return 'Lost.';
  };
  const w = await world([failing, failing, failing, failing, 'Hi.']);
  await w.say('general', 'Hello?');
  await w.clock.advance(60_000);

  expect(w.posts()).toEqual(['general: Hi.']);
});
