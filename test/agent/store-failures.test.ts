import { expect, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';

const diskFull = () => Promise.reject(new Error('disk full'));
const errors = (w) => w.events('error').map(({ error }) => `${error.code}: ${error.message}`);

/** Makes a method of the store fail until `mend`, and notes the seconds at which it was tried. */
function breaking(w, method) {
  const start = w.clock.now();
  const tries = [];
  const spy = vi.spyOn(w.store, method).mockImplementation(() => {
    tries.push((w.clock.now() - start) / 1000);
    return diskFull();
  });
  return { tries, mend: () => spy.mockRestore() };
}

/** A turn is inside its tool, and the commit of the result fails. */
async function failMidTurn(w) {
  await w.say('general', 'Work.');
  await w.work.reached;
  w.beforeCommit = vi.fn().mockImplementationOnce(diskFull);
  w.work.release();
  await w.settle();
}

test('after a failed commit the host is told once, and the turn resumes a second later', async () => {
  const w = await world([call('work'), 'Done.']);
  await failMidTurn(w);
  await w.clock.advance(999);
  expect(w.posts()).toEqual([]);
  await w.clock.advance(1);

  expect([w.posts(), w.runs]).toEqual([['general: Done.'], 1]);
  expect(w.events('error')).toMatchObject([{ agent: 'helper', conversation: '~main' }]);
  expect(errors(w)).toEqual([expect.stringMatching(/^store-failed: .*last commit.*disk full/)]);
});

test.each(['due', 'claim'])(
  'while the store fails in %s, tries get further apart, and the turn resumes once it works',
  async (method) => {
    const w = await world([call('work'), 'Done.']);
    await failMidTurn(w);
    const { tries, mend } = breaking(w, method);
    await w.clock.advance(30_000);
    mend();
    await w.clock.advance(1000);

    expect([tries, w.posts()]).toEqual([[1, 3, 7, 15], ['general: Done.']]);
    expect(errors(w).slice(1)).toEqual(
      tries.map(() => expect.stringMatching(/^store-failed: .*tried again/)),
    );
  },
);

test.each([
  [120_000, 2000],
  [120_001, 1000],
])('a failure %i ms after the last recovery waits %i ms', async (gap, wait) => {
  const w = await world([], { fallback: 'Hi.' });
  const failOnce = async () => {
    await w.say('general', 'Hello?');
    w.beforeCommit = vi.fn().mockImplementationOnce(diskFull);
    await w.settle();
  };
  await failOnce();
  await w.clock.advance(1000 + gap);
  await failOnce();
  await w.clock.advance(wait - 1);
  expect(w.posts()).toHaveLength(1);
  await w.clock.advance(1);

  expect(w.posts()).toHaveLength(2);
});

test('conversations that fail together come back together', async () => {
  const w = await world([], { agent: { scope: 'channel' }, fallback: call('work') });
  for (const channel of ['general', 'random']) await w.say(channel, 'Work.');
  await w.settle();
  w.beforeCommit = diskFull;
  await w.framework.abort('helper', '~["chat","general"]').catch(() => {});
  await w.framework.abort('helper', '~["chat","random"]').catch(() => {});
  await w.settle();
  const { tries } = breaking(w, 'due');
  await w.clock.advance(3000);

  expect(tries).toEqual([1, 3]);
});

test('a read that fails is survived like a commit that does', async () => {
  const w = await world(['Hi.']);
  const { mend } = breaking(w, 'unread');
  await w.say('general', 'Hello?');
  await w.settle();
  mend();
  await w.clock.advance(1000);

  expect([w.posts(), errors(w).length]).toEqual([['general: Hi.'], 1]);
});

test('asks that a failed commit rejected get no turn once the store works again', async () => {
  const w = await world([call('work')], { fallback: 'Nobody asked.' });
  const asks = Promise.allSettled([w.ask('First?'), w.ask('Second?')]);
  await w.work.reached;
  w.beforeCommit = vi.fn().mockImplementationOnce(diskFull);
  w.work.release();
  expect(await asks).toMatchObject(Array(2).fill({ reason: { code: 'store-failed' } }));
  await w.clock.advance(60_000);

  expect([w.requests.length, w.events('speech')]).toEqual([1, []]);
  expect(await w.ask('Third?')).toEqual({ text: 'Nobody asked.' });
  expect(w.requests[1].text).not.toContain('Second?');
});

test('an ask whose answer could not be stored rejects', async () => {
  const w = await world([
    () => {
      w.beforeCommit = vi.fn().mockImplementationOnce(diskFull);
      return 'Lost.';
    },
  ]);

  await expect(w.ask('Hello?')).rejects.toMatchObject({ code: 'store-failed' });
});

test('a change that could not be stored rejects, and is not in force', async () => {
  const w = await world(['Hi.']);
  w.beforeCommit = vi.fn().mockImplementationOnce(diskFull);
  await expect(w.framework.pause('helper')).rejects.toThrow('disk full');

  expect([await w.ask('Hello?'), w.events('paused')]).toEqual([{ text: 'Hi.' }, []]);
});

test('a pause whose lifting could not be stored still holds', async () => {
  const w = await world();
  await w.framework.pause('helper');
  w.beforeCommit = vi.fn().mockImplementationOnce(diskFull);
  await expect(w.framework.resume('helper')).rejects.toThrow('disk full');

  await expect(w.ask('Hello?')).rejects.toMatchObject({ code: 'paused' });
});

test('two changes of one thing in a failed commit are both taken back', async () => {
  const w = await world(['Hi.']);
  await w.framework.getAgent('helper');
  w.beforeCommit = vi.fn().mockImplementationOnce(diskFull);
  await Promise.allSettled([w.framework.pause('helper'), w.framework.resume('helper')]);

  expect(await w.ask('Hello?')).toEqual({ text: 'Hi.' });
});

test('a late delivery that cannot be stored is reported', async () => {
  const w = await world(['Hi.'], { fallback: skip() });
  const slow = w.chat.delayNext();
  await w.say('general', 'Hello?');
  await w.clock.advance(30_000);
  w.beforeCommit = vi.fn().mockImplementationOnce(diskFull);
  slow.release();
  await w.settle();

  expect(errors(w)).toContainEqual(expect.stringMatching(/^store-failed: .*was not stored/));
  expect(w.events('error').at(-1)).toMatchObject({ agent: 'helper', conversation: '~main' });
});

test('a post whose hand-over could not be stored reaches its server only afterwards, and once', async () => {
  const w = await world(['Hi.']);
  w.chat.refuseNext({ retryAfterMs: 5000 });
  await w.say('general', 'Hello?').then(w.settle);
  w.beforeCommit = vi.fn().mockImplementationOnce(diskFull);
  await w.clock.advance(5000);
  expect(w.posts()).toEqual([]);
  await w.clock.advance(1000);

  expect(w.posts()).toEqual(['general: Hi.']);
});

test('a stop while the store is failing leaves no timer', async () => {
  const w = await world([call('work')]);
  await failMidTurn(w);
  await w.framework.stop();

  expect(w.clock.pending).toBe(0);
});
