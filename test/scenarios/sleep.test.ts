import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const MINUTE = 60_000;
const agent = { enableTools: ['sleep'] };
const channels = ['general', 'random', { id: 'dm', label: 'dm', private: true }];
const sleep = (input, more) => call('sleep', { seconds: 60, ...input }, more);

async function asleep(input, script, config, where = 'general') {
  const w = await world([sleep(input), ...script], { agent: { ...agent, ...config }, channels });
  await w.say(where, 'Get some rest.');
  await w.idle();
  return w;
}

test.each([{}, { seconds: null, until: '2027-01-04T10:01:00+01:00' }])(
  'messages are kept, and get their turns when the sleep ends: %j',
  async (input) => {
    const w = await asleep(input, ['Back.', 'Back.']);
    await w.say('random', 'Are you there?');
    await w.say('dm', 'And here?');
    await w.clock.advance(MINUTE - 1);
    expect(w.requests).toHaveLength(1);
    await w.clock.advance(1);

    expect([w.posts().sort(), w.drops()]).toEqual([['dm: Back.', 'random: Back.'], []]);
  },
);

test('a sleep in which nothing came ends with no turn', async () => {
  const w = await asleep({ announcement: 'Night.' }, []);
  await w.clock.advance(10 * MINUTE);

  expect([w.posts(), w.outcomes()]).toEqual([['general: Night.'], ['spoke']]);
});

test.each([
  ['general', undefined, ['answered'], []],
  ['random', '#random', ['answered'], []],
  ['random', undefined, [], ['random: Back.']],
])('of a question read in #%s, an announcement in %s drops %j', async (room, channelId, drops, later) => {
  const w = await world([call('work'), sleep({ announcement: 'Night.', channelId }), 'Back.'], { agent });
  await w.say('general', 'Finish up.');
  await w.work.reached;
  await w.say(room, 'Still up?');
  w.work.release();
  await w.clock.advance(MINUTE);

  expect([w.posts().slice(1), w.drops()]).toEqual([later, drops]);
});

test('an announcement is not waited for, and does not answer what came after it was written', async () => {
  const hold = new Latch();
  const w = await world([sleep({ announcement: 'Night.' }, { hold }), 'Back.'], { agent });
  const post = w.chat.delayNext();
  await w.say('general', 'Rest.');
  await hold.reached;
  await w.say('general', 'One more thing?');
  hold.release();
  await w.settle();
  expect([w.outcomes().length, w.posts()]).toEqual([1, []]);
  post.release();
  await w.clock.advance(MINUTE);

  expect([w.chat.texts(), w.drops()]).toEqual([['Night.', 'Back.'], []]);
});

test('an ask is refused at once, and leaves no wake', async () => {
  const w = await asleep({}, []);
  await expect(w.ask('Hello?')).rejects.toMatchObject({ code: 'asleep' });
  await expect(w.ask('Hello?', { conversation: 'ada' })).rejects.toThrow(/asleep until .*09:01/);
  await w.clock.advance(10 * MINUTE);

  expect(w.requests).toHaveLength(1);
});

test.each([
  ['the agent named by id', { wakeFor: ['u7'] }, {}],
  ['the agent named by name', { wakeFor: ['BOB'] }, {}],
  ['the host named', {}, { wakeFor: ['u7'] }],
])('somebody whom %s ends the sleep for everybody', async (_, input, config) => {
  const w = await asleep(input, ['Up.', 'Up.'], config);
  await w.say('random', 'Wake up!').then(w.idle);
  expect(w.posts()).toEqual([]);
  await w.say('dm', 'It is urgent.', { author: { id: 'u7', name: 'Bob' } }).then(w.idle);

  expect([w.posts().sort(), w.drops()]).toEqual([['dm: Up.', 'random: Up.'], []]);
});

test('an ask from somebody who may wake the agent is answered', async () => {
  const w = await asleep({ wakeFor: ['bob'] }, ['Up.']);

  expect(await w.ask('Urgent.', { author: { id: 'bob', name: 'bob' } })).toEqual({ text: 'Up.' });
});

test("neither a waker's chatter nor a name like the host's waker ends a sleep", async () => {
  const w = await world([sleep()], { agent: { ...agent, wakeFor: ['bob'] }, gate: { default: 'always' } });
  await w.say('general', 'Rest.', { author: 'bob' }).then(w.idle);
  await w.say('general', 'Quiet here.', { author: 'bob', ambient: true });
  await w.say('general', 'Wake up!', { author: { id: 'u9', name: 'bob' } }).then(w.idle);

  expect(w.requests).toHaveLength(1);
});

test("a waker's message that the agent had read does not end the sleep", async () => {
  const w = await world([call('work'), sleep({ wakeFor: ['bob'] }), 'Back.'], { agent });
  await w.say('general', 'Finish up.');
  await w.work.reached;
  await w.say('random', 'No hurry.', { author: 'bob' });
  w.work.release();
  await w.idle();
  expect(w.posts()).toEqual([]);
  await w.clock.advance(MINUTE);

  expect([w.posts(), w.drops()]).toEqual([['random: Back.'], []]);
});

test('the host can end it, for good', async () => {
  const w = await asleep({}, ['Up.', 'Still up.']);
  await w.say('dm', 'Are you there?');
  await w.framework.wake('helper').then(w.idle);
  await w.crash();

  expect([w.posts(), await w.ask('Hello?')]).toEqual([['dm: Up.'], { text: 'Still up.' }]);
});

test.each(['restart', 'crash'])('it lasts through a %s, and is announced once', async (how) => {
  const w = await asleep({ announcement: 'Night.' }, ['Back.']);
  await w.say('random', 'Are you there?');
  await w[how]({ downMs: MINUTE / 2 });
  await w.clock.advance(MINUTE / 2 - 1);
  expect(w.requests).toHaveLength(1);
  await w.clock.advance(1);

  expect([w.posts(), w.drops()]).toEqual([['general: Night.', 'random: Back.'], []]);
});

test('a sleep whose commit failed did not begin', async () => {
  const w = await world([], { agent, fallback: 'Awake.' });
  w.beforeCommit = () => Promise.reject(new Error('disk full'));
  await w.framework.executeToolCall('helper', 'sleep', { seconds: 600 }).catch(() => {});
  w.beforeCommit = undefined;
  await w.clock.advance(5000);

  expect(w.events('tool:finished')).toMatchObject([{ isError: false }]);
  expect(await w.ask('Hello?')).toEqual({ text: 'Awake.' });
});

test('a self-wake waits for the end of the sleep', async () => {
  const w = await world([skip({ wake_in_seconds: 5 }), sleep(), 'The oven!'], { agent });
  for (const text of ['Remind me.', 'Rest.']) await w.say('general', text).then(w.idle);
  await w.clock.advance(MINUTE - 1);
  expect(w.posts()).toEqual([]);
  await w.clock.advance(1);

  expect([w.posts(), w.drops()]).toEqual([['general: The oven!'], []]);
});

test('a sleep begun in private holds that conversation only', async () => {
  const w = await asleep({}, ['Here.'], {}, 'dm');
  for (const channel of ['dm', 'general']) await w.say(channel, 'Are you there?').then(w.idle);

  expect(w.posts()).toEqual(['general: Here.']);
});

test.each([
  [{ seconds: null }, 'exactly one'],
  [{ until: '2027-01-05T09:00:00Z' }, 'exactly one'],
  [{ seconds: 0 }, 'seconds'],
  [{ seconds: 'an hour' }, 'seconds'],
  [{ seconds: 1e9 }, '604800 seconds at most'],
  [{ seconds: null, until: '2027-01-05T09:00:00' }, 'with its zone'],
  [{ seconds: null, until: '2027-01-03T09:00:00Z' }, 'has passed'],
  [{ channelId: '#nowhere' }, 'no channel'],
])('%j is refused: nothing is announced, and the turn goes on', async (input, says) => {
  const w = await asleep({ announcement: 'Night.', ...input }, ['I could not.', 'Awake.']);

  expect(w.requests[1].results).toMatchObject([{ isError: true }]);
  expect(JSON.stringify(w.requests[1].results)).toContain(says);
  expect([w.chat.texts(), await w.ask('Hello?')]).toEqual([['I could not.'], { text: 'Awake.' }]);
});
