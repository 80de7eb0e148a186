import { MembraneError, memoryStore } from 'earshot';
import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, publish, world } from '../harness.js';

/** A store whose calls come back through `after`, which may hold their results up or throw in their place. */
const storeWith = (after) =>
  new Proxy(memoryStore(), {
    get: (store, method) =>
      store[method] &&
      (async (...args) => {
        const result = await store[method](...args);
        await after(method, ...args);
        return result;
      }),
  });

test('a message whose commit seemed to fail, but was applied, gets its turn', async () => {
  let failures = 1;
  const store = storeWith((method, changes) => {
    if (method === 'commit' && changes.some(({ op }) => op === 'accept') && failures-- > 0)
      throw new Error('the connection was lost');
  });
  const w = await world(['Hello.'], { store });

  expect(await w.say('general', 'Hi.', { messageId: '1' })).toMatchObject({ accepted: false });
  expect(await w.say('general', 'Hi.', { messageId: '1' })).toMatchObject({ accepted: true });
  await w.clock.advance(1000);
  expect(w.posts()).toEqual(['general: Hello.']);
});

test("a turn-end post answers what its turn's first request read when that was made again", async () => {
  const cut = new Latch();
  const w = await world([{ hold: cut }, 'Both done.'], { agent: { proseDelivery: 'turn-end' } });
  await w.say('general', 'One.');
  await cut.reached;
  await w.say('general', 'Two.');
  await w.crash();
  await w.idle();

  expect(w.posts()).toEqual(['general: Both done.']);
  expect(w.drops()).toEqual(['answered']);
});

test('a repeated id gets the first answer, even if that came while it was being looked up', async () => {
  const slow = new Latch();
  let lookups = 0;
  const store = storeWith(
    (method, _, kind) => method === 'lookup' && kind === 'answer' && ++lookups === 2 && slow.wait(),
  );
  const w = await world(['Once.'], { store, fallback: 'Twice.' });
  const [first, second] = [w.ask('Go.', { id: 'a' }), w.ask('Go.', { id: 'a' })];
  await first;
  slow.release();

  expect(await second).toEqual({ text: 'Once.' });
});

test('a post that may have landed is not called refused because its repeat was', async () => {
  const w = await world([publish({ content: 'Hello.' }), {}], { server: { honoursKey: true } });
  w.chat.loseNext({ landed: true });
  w.chat.refuseNext();
  await w.say('general', 'Hi.');
  await w.settle();

  expect(w.posts()).toEqual(['general: Hello.']);
  expect(w.events('draft:held')).toMatchObject([{ reason: 'unknown' }]);
  expect(w.requests[1].addedText).toContain('may have been delivered');
});

test('a message that a shrunken window left out gets a turn of its own', async () => {
  const tooLong = { fail: new MembraneError('Too long.', { objection: 'too-long' }) };
  const w = await world([tooLong], { fallback: 'Noted.' });
  const names = ['first', 'second', 'third', 'fourth'];
  await Promise.all(names.map((name) => w.say('general', `The ${name}.${' blah'.repeat(200)}`)));
  await w.idle();

  const answered = w.requests.slice(1).filter(({ purpose }) => purpose === 'turn');
  expect(answered[0].text).not.toContain('The first.');
  for (const name of names) expect(answered.some(({ text }) => text.includes(`The ${name}.`))).toBe(true);
});

test('a turn says where its text goes when the turn before broke off after naming another room', async () => {
  const held = new Latch();
  const w = await world([{ hold: held }, 'Here.']);
  await Promise.all([w.say('general', 'One.'), w.say('random', 'Two.')]);
  await held.reached;
  await w.framework.abort('helper');
  await w.idle();

  expect(w.requests[0].text).toMatch(/goes to #general\.$/);
  expect(w.requests[1].text).toMatch(/goes to #random\.$/);
  expect(w.posts()).toEqual(['random: Here.']);
});

test('a turn in a channel is warned off an ask that a failed commit cut', async () => {
  const w = await world(['Lost.', 'Hello.']);
  w.beforeCommit = () => {
    if (w.requests.length === 0) return;
    w.beforeCommit = undefined;
    throw new Error('the disk is full');
  };
  await expect(w.ask('Tell only me.')).rejects.toMatchObject({ code: 'store-failed' });
  await w.say('general', 'Hi.');
  await w.clock.advance(1000);

  expect(w.requests[1].addedText).toContain('That caller has gone');
});

test('a turn says where its text goes when its message was placed as one from another room', async () => {
  const next = new Latch();
  const w = await world([call('work'), { hold: next }, 'Here.']);
  await w.say('general', 'One.');
  await w.work.reached;
  await w.say('random', 'Two.');
  w.work.release();
  await next.reached;
  await w.framework.abort('helper');
  await w.idle();

  expect(w.requests[1].text).toMatch(/another room.*\n\| Two\.$/);
  expect(w.requests[2].text).toMatch(/goes to #random\.$/);
});

test("a compaction during the start leaves a public channel's conversation its tools", async () => {
  let slow: Latch | undefined;
  const store = storeWith((method, _, kind) => method === 'lookup' && kind === 'private' && slow?.wait());
  const compaction = { summarize: async () => 'People talked.' };
  const agent = { scope: 'channel', enableTools: ['gate_status'], compaction };
  const w = await world(['One.', 'Two.'], { store, agent });
  await w.say('general', 'Hi.');
  await w.idle();
  slow = new Latch();
  const starting = w.crash();
  await slow.reached;
  await w.framework.compact('helper', w.requests[0].conversation);
  slow.release();
  await starting;
  await w.say('general', 'Again.');
  await w.idle();

  expect(w.requests[1].tools).toEqual(w.requests[0].tools);
});
