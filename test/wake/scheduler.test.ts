import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const HOUR = 60 * 60_000;
const BOT = { tags: ['chat:from-bot'] };
const push = (w, eventId) => w.framework.push('helper', { eventId, content: 'Tick.' });

/** #random asks something while the agent works, and `rounds` follow. */
async function interrupted(rounds, prepare = (_) => {}) {
  const w = await world([call('work'), ...rounds], { fallback: skip() });
  prepare(w);
  await w.say('general', 'Work.');
  await w.work.reached;
  await w.say('random', 'Any news?', { threadId: 't1' });
  w.work.release();
  await w.settle();
  return w;
}

test('a dropped wake tells the host where it was, and the store why it went', async () => {
  const w = await interrupted(['>>>#random/t1 None.']);
  const [{ locus, writeId }] = w.events('wake:dropped');
  const destination = { serverId: 'chat', channelId: 'random', threadId: 't1' };

  expect([locus, w.events('publish:settled')[0].destination]).toEqual([destination, destination]);
  expect(await w.store.locate('helper/~main', [writeId])).toMatchObject([
    { fate: { kind: 'dropped', reason: 'answered' } },
  ]);
});

test('a wake does not wait for a post in flight to another room', async () => {
  const w = await interrupted(['Done.'], (w) => w.chat.delayNext());

  expect(w.outcomes()).toHaveLength(2);
});

test('a wake does not wait for a post in flight that was written before its message was read', async () => {
  const w = await world([call('work', {}, { text: '>>>#random Busy.' })], { fallback: skip() });
  w.chat.delayNext();
  await w.say('general', 'Work.');
  await w.work.reached;
  await w.say('random', 'Any news?');
  w.work.release();
  await w.settle();

  expect(w.outcomes()).toHaveLength(2);
});

test('a turn that takes several wakes gives the oldest as its reason', async () => {
  const w = await world([], { fallback: skip() });
  await w.framework.pause('helper');
  w.framework.gate.armSelfWake('helper', 1);
  await w.clock.advance(2000);
  await w.say('general', 'Hello?');
  await w.framework.resume('helper').then(w.idle);

  expect(w.events('turn:started')).toMatchObject([{ reason: 'your self-wake timer, and 1 more' }]);
});

test('a long row of turns lets the event loop run', async () => {
  const w = await world([], { fallback: skip() });
  const asks = Array.from({ length: 70 }, () => w.ask('Go.'));
  await asks[0];
  const doneAtNextTick = new Promise((resolve) => setImmediate(() => resolve(w.outcomes().length)));
  await Promise.all(asks);

  expect(await doneAtNextTick).toBeLessThan(70);
});

test.each([
  ['an ask', (w) => w.ask('Hello?')],
  ['a message from a person', (w) => w.say('general', 'Hello?')],
])('%s is neither held nor counted by the hourly guard', async (_, prompt) => {
  const w = await world([], { limits: { unpromptedTurns: 1 }, fallback: skip() });
  for (const step of [prompt, (w) => push(w, 'e1'), prompt]) await step(w).then(w.idle);

  expect([w.outcomes().length, w.events('limit:reached')]).toEqual([3, []]);
});

test('a turn that a person and a timer woke together is not counted by the hourly guard', async () => {
  const w = await world([], { limits: { unpromptedTurns: 1 }, fallback: skip() });
  await w.framework.pause('helper');
  await Promise.all([push(w, 'e1'), w.say('general', 'Hello?')]);
  await w.framework.resume('helper').then(w.idle);
  await push(w, 'e2').then(w.idle);

  expect(w.outcomes()).toHaveLength(2);
});

test('the hourly guard lets a turn through after exactly an hour, and remembers no older one', async () => {
  const w = await world([], { limits: { unpromptedTurns: 1 }, fallback: skip() });
  await push(w, 'e1').then(w.idle);
  await w.clock.advance(HOUR);
  await push(w, 'e2').then(w.idle);

  expect([w.outcomes().length, w.events('limit:reached')]).toEqual([2, []]);
  expect(await w.store.entries('helper/~main', ['unprompted'])).toMatchObject([{ value: [w.clock.now()] }]);
});

test("a turn that a bot woke along with somebody unknown is not one of the bots' turns", async () => {
  const w = await world([], { limits: { botTurns: 1 }, fallback: skip() });
  await w.framework.pause('helper');
  await Promise.all([w.say('general', 'Beep.', BOT), w.say('general', 'Hm.', { tags: [] })]);
  await w.framework.resume('helper').then(w.idle);
  await w.say('general', 'Beep.', BOT).then(w.idle);

  expect(w.outcomes()).toHaveLength(2);
});

test('a waker ends a sleep with a message that came later, even if another turn has shown it', async () => {
  const hold = new Latch();
  const w = await world([call('work'), { hold, ...skip() }, 'Hi.'], { agent: { enableTools: ['sleep'] } });
  await w.say('general', 'Work.');
  await w.work.reached;
  await w.framework.executeToolCall('helper', 'sleep', { seconds: 600, wakeFor: ['bob'] });
  await w.clock.advance(1000);
  await w.say('random', 'Wake up.', { author: 'bob' });
  w.work.release();
  await hold.reached;
  hold.release();
  await w.settle();

  expect(w.posts()).toEqual(['random: Hi.']);
});
