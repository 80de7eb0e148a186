import { expect, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const agent = { enableTools: ['sleep', 'tune_out'] };
const BOT = { tags: ['chat:from-bot'] };
const puppet = (w, name, input) => w.framework.executeToolCall('helper', name, input);
const reached = (w) => w.events('limit:reached').map(({ limit }) => limit);

test('a sleep that is over holds nothing, to the millisecond', async () => {
  const w = await world([call('sleep', { seconds: 60 }), 'Hi.'], { agent });
  await w.say('general', 'Rest.').then(w.idle);
  await w.clock.advance(MINUTE - 1);
  await expect(w.ask('Hello?')).rejects.toMatchObject({
    code: 'asleep',
    message: expect.stringContaining('"helper" is asleep until 2027-01-04T09:01:00Z'),
  });
  await w.clock.advance(1);

  expect(await w.ask('Hello?')).toEqual({ text: 'Hi.' });
});

test("a sleep is ended neither by a timer nor by a waker's message that was taken back", async () => {
  const w = await world([call('work'), call('sleep', { seconds: 60, wakeFor: ['bob'] }), 'Hi.'], { agent });
  await w.say('general', 'Rest.');
  await w.work.reached;
  await w.say('random', 'Psst.', { author: 'bob', eventId: 'e1', coalesce: { key: 'm' } });
  await w.say('random', '', { author: 'bob', eventId: 'e2', coalesce: { key: 'm', retract: true } });
  w.work.release();
  w.framework.gate.armSelfWake('helper', 1);
  await w.clock.advance(MINUTE - 1);

  expect(w.requests).toHaveLength(2);
});

test('a mute holds neither an ask nor a wake with no channel', async () => {
  const w = await world(['One.', 'Two.'], { agent });
  await puppet(w, 'tune_out', { channelId: '#random' });
  await w.framework.push('helper', { eventId: 'e1', content: 'Report.' }).then(w.idle);

  expect([w.events('speech').length, await w.ask('Hello?')]).toEqual([1, { text: 'Two.' }]);
});

test('a message that comes as a mute ends is answered at once', async () => {
  const w = await world(['Hi.'], { agent });
  await puppet(w, 'tune_out', { channelId: '#random', seconds: 60 });
  await w.clock.advance(MINUTE);
  await w.say('random', 'Hello?').then(w.idle);

  expect(w.posts()).toEqual(['random: Hi.']);
});

test('wakes that no bot is behind are not held in a room where bots have used up their turns', async () => {
  const w = await world([], { limits: { botTurns: 1 }, fallback: skip() });
  for (const options of [BOT, BOT, { tags: [] }]) await w.say('general', 'Beep.', options).then(w.idle);

  expect([w.outcomes().length, reached(w)]).toEqual([2, ['botTurns']]);
});

test('the hourly guard is news again only after a calm spell', async () => {
  const w = await world([], { limits: { unpromptedTurns: 4 }, fallback: skip() });
  let events = 0;
  async function pushes(count, gap = 0) {
    for (let n = 0; n < count; n++) {
      await w.framework.push('helper', { eventId: `e${events++}`, content: 'Tick.' });
      await w.clock.advance(gap);
    }
  }
  await pushes(10, 10 * MINUTE);
  expect(reached(w)).toEqual(['unpromptedTurns']);
  await w.clock.advance(2 * HOUR);
  await pushes(6);

  expect(reached(w)).toEqual(['unpromptedTurns', 'unpromptedTurns']);
});

test.each([
  ['the hourly guard', skip(), { unpromptedTurns: 1 }],
  ['a back-off', { fail: new Error('down') }, {}],
])('%s is not stretched by a clock that is set back', async (_, round, limits) => {
  const w = await world([round, skip()], { limits });
  await w.framework.push('helper', { eventId: 'e1', content: 'Tick.' }).then(w.idle);
  vi.spyOn(w.clock, 'now').mockReturnValue(w.clock.now() - HOUR);
  await w.framework.push('helper', { eventId: 'e2', content: 'Tock.' }).then(w.settle);

  expect(w.requests).toHaveLength(2);
});
