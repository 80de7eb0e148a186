import { expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const HOUR = 3600_000;

/** The agent has asked, in `#random`, to be woken in a minute. */
async function napping(script, options) {
  const w = await world([skip({ wake_in_seconds: 60, reason: 'check the oven' }), ...script], options);
  await w.say('random', 'Remind me in a minute.');
  await w.idle();
  return w;
}

test('it fires on time, with its reason, and speaks where it was armed', async () => {
  const w = await napping(['The oven!'], { agent: { home: '#general' } });
  await w.clock.advance(59_999);
  expect(w.requests).toHaveLength(1);
  await w.clock.advance(1);

  expect(w.requests[1].addedText).toMatch(/\[self-wake\].*check the oven.*goes to #random/s);
  expect([w.posts(), w.drops()]).toEqual([['random: The oven!'], []]);
});

test('other turns leave it alone, silent ones too', async () => {
  const w = await napping(['Hi.', skip(), 'The oven!']);
  for (const text of ['Hi?', 'Never mind.']) await w.say('general', text).then(w.idle);
  await w.clock.advance(60_000);

  expect(w.posts()).toEqual(['general: Hi.', 'random: The oven!']);
});

test('arming again replaces it', async () => {
  const w = await napping([skip({ wake_in_seconds: 120 }), 'Later.']);
  await w.say('general', 'Make it two.');
  await w.clock.advance(119_000);
  expect(w.requests).toHaveLength(2);
  await w.clock.advance(HOUR);

  expect(w.posts()).toEqual(['general: Later.']);
});

test('each conversation has its own', async () => {
  const w = await napping([skip({ wake_in_seconds: 5 }), 'First.', 'Second.'], {
    agent: { scope: 'channel' },
  });
  await w.say('general', 'And me in five seconds.');
  await w.clock.advance(HOUR);

  expect(w.posts()).toEqual(['general: First.', 'random: Second.']);
});

test.each(['restart', 'crash'])('it keeps its time across a %s', async (how) => {
  const w = await napping(['The oven!']);
  await w[how]({ downMs: 20_000 });
  await w.clock.advance(39_999);
  expect(w.posts()).toEqual([]);
  await w.clock.advance(1);

  expect(w.posts()).toEqual(['random: The oven!']);
});

test('one that came due while the host was down fires once', async () => {
  const w = await napping(['The oven!']);
  await w.crash({ downMs: HOUR });
  await w.idle();
  await w.crash();
  await w.clock.advance(HOUR);

  expect(w.posts()).toEqual(['random: The oven!']);
});

test('if the store fails as it fires, it still fires once', async () => {
  const w = await napping(['The oven!']);
  w.beforeCommit = () => {
    w.beforeCommit = undefined;
    throw new Error('disk full');
  };
  await w.clock.advance(HOUR);

  expect(w.events('error')).toHaveLength(1);
  expect(w.requests[1].text.match(/\[self-wake\]/g)).toHaveLength(1);
  expect(w.posts()).toEqual(['random: The oven!']);
});

test.each([
  ['in its own channel hears it, and no turn follows', 'random', [], ['heard']],
  ['elsewhere cannot swallow it', 'general', [skip()], []],
])('a turn %s', async (_, channel, rest, drops) => {
  const w = await napping([call('work'), 'Done.', ...rest]);
  await w.say(channel, 'Do some work.');
  await w.clock.advance(60_000);
  w.work.release();
  await w.idle();

  expect(w.requests.findIndex(({ text }) => text.includes('[self-wake]'))).toBe(2 + rest.length);
  expect(w.drops()).toEqual(drops);
});

test('armed in the turn of an ask, it speaks to the host and not in a channel', async () => {
  const w = await world([skip({ wake_in_seconds: 5 }), 'Your result.'], { agent: { home: '#general' } });
  await w.ask('Tell me later.');
  await w.clock.advance(5000);

  expect(w.events('speech')).toMatchObject([{ text: 'Your result.' }]);
  expect(w.posts()).toEqual([]);
});

test('a day of silent wakes posts and warns of nothing, unlike silence after a mention', async () => {
  const w = await world([], { fallback: skip({ wake_in_seconds: 3600 }) });
  await w.say('general', 'Keep watch.');
  await w.clock.advance(24 * HOUR);

  expect(w.events('turn:ended').map(({ unanswered }) => unanswered)).toEqual([1, ...Array(24).fill(0)]);
  expect([w.posts(), w.logs.filter(({ level }) => level >= 40)]).toEqual([[], []]);
});
