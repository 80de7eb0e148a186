import { EventGate } from 'earshot';
import { expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const HOUR = 3600_000;
const ambient = { ambient: true };
const only = (behavior, match = {}) => ({ gate: { policies: [{ name: 'calm', match, behavior }] } });
const twoAMinute = (key) => only({ rate_limit: { max: 2, perMs: 60_000, key } });

/** Each is said once the one before has had its turn, if it gets one. */
async function chat(w, channel, texts, options) {
  for (const text of texts) await w.say(channel, text, options).then(w.idle);
}

function failNextCommit(w) {
  w.beforeCommit = () => {
    w.beforeCommit = undefined;
    throw new Error('disk full');
  };
}

test('always wakes for chatter in its channel only', async () => {
  const w = await world(['Lunch!'], only('always', { channel: '#random' }));
  await chat(w, 'general', ['Morning.'], ambient);
  expect(w.requests).toHaveLength(0);
  await chat(w, 'random', ['Lunch?'], ambient);

  expect([w.posts(), w.drops()]).toEqual([['random: Lunch!'], []]);
});

test('a deferred message wakes nobody and is heard at the next turn', async () => {
  const w = await world(['Hi.'], only('defer', { author: 'bob' }));
  await w.say('general', 'Answer me!', { author: 'bob' });
  await w.clock.advance(HOUR);
  expect(w.requests).toHaveLength(0);
  await chat(w, 'general', ['Hello?']);

  expect(w.requests[0].text).toMatch(/Answer me!.*Hello\?/s);
});

test('a debounce waits for quiet, then gives one turn that says why', async () => {
  const w = await world(['Both.'], only({ debounce: 1000 }));
  await w.say('general', 'One.');
  await w.clock.advance(900);
  await w.say('general', 'Two.');
  await w.clock.advance(999);
  expect(w.requests).toHaveLength(0);
  await w.clock.advance(1);

  expect(w.requests[0].text).toMatch(/One\..*Two\..*\[Gate: policy "calm" held 2 messages/s);
  expect([w.posts(), w.drops()]).toEqual([['general: Both.'], []]);
});

test.each([
  [{ debounce: 1000, maxWait: 2500 }, 2500],
  [{ debounce: 1000 }, 10_000],
])('a room that is never quiet gets its turn at the longest wait: %j', async (behavior, longest) => {
  const w = await world(['Enough.'], only(behavior));
  for (let waited = 0; waited < longest; waited += 500) {
    expect(w.requests).toHaveLength(0);
    await w.say('general', 'More.');
    await w.clock.advance(500);
  }

  expect([w.posts(), w.drops()]).toEqual([['general: Enough.'], []]);
});

test.each([
  [undefined, 1],
  ['author', 0],
])('with the key %s, talk in another room leaves %i turns due', async (key, turns) => {
  const w = await world([], { ...only({ debounce: 1000, key }), fallback: 'Yes.' });
  await w.say('general', 'Here.');
  await w.clock.advance(500);
  await w.say('random', 'There.');
  await w.clock.advance(500);
  expect(w.requests).toHaveLength(turns);
  await w.clock.advance(500);

  expect([w.posts(), w.drops()]).toEqual([['general: Yes.', 'random: Yes.'], []]);
});

test.each([
  ['answered', {}],
  ['heard', ambient],
])('a debounced wake that was %s meanwhile is dropped, and leaves no line', async (reason, options) => {
  const w = await world(['Both.', 'Again.'], only({ debounce: 1000 }, { author: 'bob' }));
  await w.say('general', 'Slow one.', { author: 'bob', ...options });
  await chat(w, 'general', ['Quick one.']);
  await w.clock.advance(HOUR);
  expect([w.outcomes(), w.drops()]).toEqual([['spoke'], [reason]]);
  await chat(w, 'general', ['Later.']);

  expect(w.requests[1].text).not.toContain('[Gate:');
});

test('a debounced question that was only heard still gets its turn, with the line', async () => {
  const w = await world(['Hi.', 'Yes.'], only({ debounce: 1000 }, { channel: 'random' }));
  await w.say('random', 'Slow one?');
  await chat(w, 'general', ['Hello.']);
  await w.clock.advance(1000);

  expect(w.requests[1].addedText).toMatch(/\[Gate: .*1 message.*goes to #random/s);
  expect([w.posts(), w.drops()]).toEqual([['general: Hi.', 'random: Yes.'], []]);
});

test('a debounce that ends during a turn is not lost', async () => {
  const w = await world([call('work'), 'Done.', 'Yes.'], only({ debounce: 1000 }, { channel: 'random' }));
  await w.say('general', 'Build it.');
  await w.work.reached;
  await w.say('random', 'Slow one?');
  await w.clock.advance(5000);
  w.work.release();
  await w.idle();

  expect([w.posts(), w.drops()]).toEqual([['general: Done.', 'random: Yes.'], []]);
});

test('a held wake does not delay one that is due sooner', async () => {
  const policies = [
    { name: 'slow', match: { channel: 'random' }, behavior: { debounce: HOUR } },
    { name: 'quick', match: {}, behavior: { debounce: 1000 } },
  ];
  const w = await world(['Quick.'], { gate: { policies } });
  for (const channel of ['random', 'general', 'random']) await chat(w, channel, ['Well?']);
  await w.clock.advance(1000);

  expect([w.posts(), w.drops()]).toEqual([['general: Quick.'], []]);
});

test('wakes over a rate limit are held, and share the next free turn', async () => {
  const w = await world(['1', '2', 'Elsewhere.', '3 and 4'], twoAMinute());
  await chat(w, 'general', ['a', 'b', 'c', 'd']);
  await chat(w, 'random', ['e']);
  await w.clock.advance(59_999);
  expect(w.requests).toHaveLength(3);
  await w.clock.advance(1);

  expect([w.chat.texts('general'), w.drops()]).toEqual([['1', '2', '3 and 4'], []]);
});

test('a rate limit by author leaves others their turns', async () => {
  const w = await world(['1', '2', 'Hi, bob.'], twoAMinute('author'));
  await chat(w, 'general', ['a', 'b', 'c']);
  await chat(w, 'general', ['d'], { author: 'bob' });
  await w.clock.advance(HOUR);

  expect([w.chat.texts(), w.drops()]).toEqual([['1', '2', 'Hi, bob.'], ['answered']]);
});

test('a shortened rate limit does not keep new messages waiting for the old one', async () => {
  const w = await world(['1', '2 and 3'], only({ rate_limit: { max: 1, perMs: 24 * HOUR } }));
  await chat(w, 'general', ['a', 'b']);
  await w.restart({ downMs: 5000, ...only({ rate_limit: { max: 1, perMs: 1000 } }) });
  await chat(w, 'general', ['c']);

  expect(w.chat.texts()).toEqual(['1', '2 and 3']);
});

test('a sample wakes for every third message of each room, and counts no duplicate', async () => {
  const w = await world([skip()], only({ passive_sample: { every: 3 } }));
  await chat(w, 'general', ['first', 'first'], { ...ambient, messageId: 'm1' });
  await chat(w, 'random', ['elsewhere'], ambient);
  await chat(w, 'general', ['second'], ambient);
  expect(w.requests).toHaveLength(0);
  await chat(w, 'general', ['third', 'fourth'], ambient);

  expect(w.requests.map(({ text }) => /first.*second.*third/s.test(text))).toEqual([true]);
});

test('a message that the store refused is not counted', async () => {
  const w = await world([skip()], only({ passive_sample: { every: 2 } }));
  await chat(w, 'general', ['first'], ambient);
  failNextCommit(w);
  expect(await w.say('general', 'second', ambient)).toMatchObject({ accepted: false });
  await chat(w, 'general', ['second'], ambient);

  expect(w.outcomes()).toEqual(['silent']);
});

test.each(['restart', 'crash'])('a debounce keeps its time and its line through a %s', async (how) => {
  const w = await world(['Yes.'], only({ debounce: 1000 }));
  await w.say('general', 'Well?');
  await w[how]({ downMs: 500 });
  await w.clock.advance(499);
  expect(w.requests).toHaveLength(0);
  await w.clock.advance(1);

  expect(w.requests[0].text).toContain('[Gate:');
  expect([w.posts(), w.drops()]).toEqual([['general: Yes.'], []]);
});

test.each(['restart', 'crash'])('a rate limit keeps its count through a %s', async (how) => {
  const w = await world(['1', '2', '3'], twoAMinute());
  await chat(w, 'general', ['a', 'b']);
  await w[how]();
  await chat(w, 'general', ['c']);
  expect(w.requests).toHaveLength(2);
  await w.clock.advance(60_000);

  expect([w.chat.texts(), w.drops()]).toEqual([['1', '2', '3'], []]);
});

test.each(['restart', 'crash'])('a sample keeps its count through a %s', async (how) => {
  const w = await world([skip()], only({ passive_sample: { every: 2 } }));
  await chat(w, 'general', ['first'], ambient);
  await w[how]();
  await chat(w, 'general', ['second'], ambient);

  expect(w.outcomes()).toEqual(['silent']);
});

test('a policy for everything does not wake an agent for its own posts', async () => {
  const w = await world(['Hi.'], { ...only('always'), server: { echo: 'after' } });
  await w.say('general', 'Hello.');
  await w.clock.advance(HOUR);

  expect(w.outcomes()).toEqual(['spoke']);
});

test.each(['always', { debounce: 1000 }])('a subclass can hold a wake of %j for longer', async (behavior) => {
  class Later extends EventGate {
    evaluate = (event) => ({ ...super.evaluate(event), notBefore: opens });
  }
  const w = await world(['Open.'], { gate: (hooks) => new Later(hooks, only(behavior).gate) });
  const opens = w.clock.now() + HOUR;
  await w.say('general', 'Anyone?');
  await w.clock.advance(HOUR - 1);
  // The scheduler looks at its wakes again.
  await w.framework.wake('helper').then(w.idle);
  expect(w.requests).toHaveLength(0);
  await w.clock.advance(1);

  expect([w.posts(), w.drops()]).toEqual([['general: Open.'], []]);
});
