import { destinationKey } from 'earshot';
import { expect, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';

/** A world that keeps few idle conversations. The system prompt is made once per load, so it counts them. */
async function forgetful(script, limits = { idleConversations: 1 }) {
  const systemPrompt = vi.fn(() => 'You help.');
  const w = await world(script, { limits, agent: { systemPrompt }, fallback: 'Fine.' });
  const loads = (key = '~main') => systemPrompt.mock.calls.filter(([at]) => at.conversation === key).length;
  const crowdOut = async () => {
    // Among several processes a mere reader loads nothing.
    for (const key of ['x', 'y']) await w.framework.unpin('helper', 'absent', key).then(w.settle);
  };
  return Object.assign(w, { loads, crowdOut });
}

test('a conversation that was unloaded goes on with the same bytes and watermarks', async () => {
  const w = await forgetful([call('work', {}, { reasoning: 'Hm.' }), 'Green.']);
  w.work.release();
  await Promise.all([w.say('general', 'Green?'), w.say('random', 'Chatter', { ambient: true })]);
  await w.idle();
  const read = (await w.framework.getAgent('helper')).getAnsweredWatermark();
  await w.crowdOut();
  const agent = await w.framework.getAgent('helper');
  expect(agent.publishedAfterReading(destinationKey({ serverId: 'chat', channelId: 'general' }), read)).toBe(
    true,
  );
  await w.say('general', 'Still?').then(w.idle);

  expect([w.loads(), w.requests.at(-1).continues]).toEqual([2, true]);
  expect(w.events('context:changed')).toEqual([]);
});

test('one is unloaded once it has been idle for long, and not before', async () => {
  const w = await forgetful([], { idleMs: 60_000 });
  for (const wait of [59_000, 60_000, 0]) {
    await w.ask('Hello?').then(w.idle);
    await w.clock.advance(wait);
    await w.crowdOut();
  }

  expect(w.loads()).toBe(2);
});

test('its self-wake brings it back on time', async () => {
  const w = await forgetful([skip({ wake_in_seconds: 60 }), 'The oven!']);
  await w.say('random', 'Remind me.').then(w.idle);
  await w.crowdOut();
  await w.clock.advance(59_999);
  expect(w.posts()).toEqual([]);
  await w.clock.advance(1);

  expect([w.loads(), w.posts()]).toEqual([2, ['random: The oven!']]);
});

test('the timers of many unloaded conversations fire in order, each once', async () => {
  const seconds = [30, 10, 50, 20, 40];
  const w = await forgetful(seconds.map((value) => skip({ wake_in_seconds: value })));
  for (const value of seconds) await w.ask('Later.', { conversation: `c${value}` });
  await w.crowdOut();
  await w.clock.advance(3600_000);

  expect(w.events('speech').map(({ conversation }) => conversation)).toEqual([
    'c10',
    'c20',
    'c30',
    'c40',
    'c50',
  ]);
});

test('an ambient message for an unloaded conversation is heard when it is next woken', async () => {
  const w = await forgetful([]);
  await w.say('general', 'Hello?').then(w.idle);
  await w.crowdOut();
  await w.say('general', 'Chatter', { ambient: true });
  await w.say('general', 'Again?').then(w.idle);

  expect([w.loads(), w.requests[1].addedText]).toEqual([2, expect.stringContaining('Chatter')]);
});

test('one with a running turn or a post in flight stays loaded', async () => {
  const w = await forgetful([call('work'), 'Done.']);
  const slow = w.chat.delayNext();
  await w.say('general', 'Work.');
  for (const latch of [w.work, slow]) {
    await latch.reached;
    await w.crowdOut();
    latch.release();
  }
  await w.idle();

  expect([w.loads(), w.runs, w.posts(), w.events('error')]).toEqual([1, 1, ['general: Done.'], []]);
});

test('its back-off outlasts the unloading', async () => {
  const w = await forgetful([{ fail: new Error('down') }]);
  await expect(w.ask('Hello?')).rejects.toThrow('down');
  await w.crowdOut();
  await w.say('general', 'Hello?');
  await w.clock.advance(999);
  expect(w.posts()).toEqual([]);
  await w.clock.advance(1);

  expect([w.loads(), w.posts()]).toEqual([2, ['general: Fine.']]);
});

test('many conversations at once are all answered when none may stay idle', async () => {
  const w = await forgetful([], { idleConversations: 0 });
  const asker = async (_, n) => {
    for (const text of ['one', 'two', 'three']) await w.ask(text, { conversation: `c${n % 20}` });
  };
  await Promise.all(Array.from({ length: 30 }, asker));

  expect(w.outcomes()).toEqual(Array(90).fill('spoke'));
  expect(w.requests.every(({ continues }) => continues)).toBe(true);
  expect(w.events('error')).toEqual([]);
});

test('a view from getAgent keeps up with a conversation that is loaded and unloaded again', async () => {
  const w = await forgetful([]);
  const agent = await w.framework.getAgent('helper');
  await w.settle();
  await w.crowdOut();
  await w.ask('Hello?').then(w.idle);
  await w.crowdOut();

  expect(agent.getAnsweredWatermark()).toBeGreaterThan(0);
});
