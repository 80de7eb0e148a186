import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

/** A turn in #general that hears a question from #random during its first round's tool call. */
async function interrupted(script, prepare = (_) => {}) {
  const w = await world(script);
  prepare(w);
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.say('random', 'Lunch?', { author: 'bob' });
  w.work.release();
  await w.settle();
  return w;
}

test.each([
  ['a marker', ['>>>#random Noon.']],
  ['channel_publish', [publish({ channelId: '#random', content: 'Noon.' }), skip()]],
])('an answer sent with %s after reading a message spares it a turn', async (_, rest) => {
  const w = await interrupted([call('work'), ...rest]);

  expect(w.posts()).toEqual(['random: Noon.']);
  expect(w.drops()).toEqual(['answered']);
});

test('words written before a message was read do not answer it, however late they land', async () => {
  const [hold, reading] = [new Latch(), new Latch()];
  const script = [call('work', {}, { text: '>>>#random Early.' }), skip({}, { hold: reading }), 'Noon.'];
  const w = await interrupted(script, ({ chat }) => chat.delayNext({ hold }));
  hold.release();
  await w.settle();
  reading.release();
  await w.idle();

  expect(w.posts()).toEqual(['random: Early.', 'random: Noon.']);
  expect(w.drops()).toEqual([]);
});

test.each([
  ['refused', ({ chat }) => chat.refuseNext()],
  ['lost', ({ chat }) => chat.loseNext()],
])('a post that was %s answers nobody', async (_, prepare) => {
  const send = publish({ channelId: 'random', content: 'Noon.' });
  const w = await interrupted([call('work'), send, skip(), 'At noon.'], prepare);

  expect(w.requests[2].results).toMatchObject([{ isError: true }]);
  expect(w.posts()).toEqual(['random: At noon.']);
  expect(w.drops()).toEqual([]);
});

test('a slow post holds up neither the tools nor the next round, and posts keep their order', async () => {
  const w = await world([call('channel_list', {}, { text: 'One.' }), 'Two.']);
  const slow = w.chat.delayNext();
  await w.say('general', 'Go.');
  await w.settle();
  expect(w.outcomes()).toEqual(['spoke']);
  expect(w.posts()).toEqual([]);

  slow.release();
  await w.idle();
  expect(w.posts()).toEqual(['general: One.', 'general: Two.']);
});

test('a send to the locus holds the prose beside and after it, and says so', async () => {
  const w = await world([publish({ content: '42' }, { text: 'Sending.' }), '42']);
  await w.say('general', 'The answer?');
  await w.idle();

  expect(w.posts()).toEqual(['general: 42']);
  expect(w.requests[1].addedText).toContain('held as a draft');
  expect(w.events('draft:held')).toMatchObject([
    { text: 'Sending.', reason: 'silenced' },
    { text: '42', reason: 'silenced' },
  ]);
});

test('a new message in the locus lifts the silence', async () => {
  const w = await world([publish({ content: 'Looking.' }), call('work'), 'Both.']);
  await w.say('general', 'This?');
  await w.work.reached;
  await w.say('general', 'And that?');
  w.work.release();
  await w.idle();

  expect(w.posts()).toEqual(['general: Looking.', 'general: Both.']);
  expect(w.drops()).toEqual(['answered']);
});

test.each([
  ['#random', ['Beside.', 'After.']],
  ['#nowhere', ['After.']],
])('after a send to %s the locus gets %j', async (channelId, texts) => {
  const w = await world([publish({ channelId, content: 'Hi.' }, { text: 'Beside.' }), 'After.']);
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.chat.texts('general')).toEqual(texts);
});

test('the next turn reads a receipt, which woke nobody', async () => {
  const w = await world(['Here.\n>>>#random There.', skip()]);
  await w.say('general', 'Go.');
  await w.idle();
  expect(w.requests).toHaveLength(1);

  await w.say('general', 'Thanks.');
  await w.idle();
  expect(w.requests[1].addedText).toContain('[delivered] to #general, #random');
});

test('of long text, only the parts that did not land become a draft', async () => {
  const w = await world(['First part.\n\nSecond part.\n\nThird part.', skip()], {
    channels: [{ id: 'general', label: 'general', maxLength: 15 }],
  });
  w.chat.delayNext().release();
  w.chat.refuseNext({ reason: 'muted' });
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.chat.texts()).toEqual(['First part.']);
  expect(w.events('draft:held')).toMatchObject([{ text: 'Second part.\nThird part.', reason: 'refused' }]);
  expect(w.requests[1].addedText).toMatch(/\[bounce\].*muted/);
});

test('a post refused with retryAfterMs is tried again after that long, a bounded number of times', async () => {
  const w = await world(['Hi.', skip()]);
  w.chat.refuseNext({ retryAfterMs: 5000, times: 100 });
  await w.say('general', 'Go.');
  await w.clock.advance(4999);
  expect(w.chat.attempts).toHaveLength(1);

  await w.clock.advance(600_000);
  expect(w.chat.attempts).toEqual(Array(6).fill(w.chat.attempts[0]));
  expect(w.events('draft:held')).toMatchObject([{ text: 'Hi.', reason: 'refused' }]);
});

test.each([
  [false, 1, ['unknown']],
  [true, 2, []],
])(
  'with honoursKey %s, a post of unknown outcome is handed over %i times',
  async (honoursKey, times, drafts) => {
    const w = await world(['Hi.'], { server: { honoursKey }, fallback: skip() });
    w.chat.loseNext({ landed: true });
    await w.say('general', 'Go.');
    await w.clock.advance(600_000);

    expect(w.chat.attempts).toHaveLength(times);
    expect(w.posts()).toEqual(['general: Hi.']);
    expect(w.events('draft:held').map(({ reason }) => reason)).toEqual(drafts);
  },
);

test('a post times out after 30 s, and is credited if it lands after all', async () => {
  const w = await world(['Hi.', skip()]);
  const slow = w.chat.delayNext();
  await w.say('general', 'Go.');
  await w.clock.advance(29_999);
  expect(w.events('publish:settled')).toEqual([]);
  await w.clock.advance(1);
  expect(w.requests[1].addedText).toContain('may have been delivered');

  slow.release();
  await w.settle();
  expect(w.events('publish:settled').map(({ outcome }) => outcome)).toEqual(['unknown', 'delivered']);
  expect((await w.framework.getAgent('helper')).publishedAfterReading('["chat","general"]', 1)).toBe(true);
});

test.each(['before', 'after'])(
  'an echo %s the receipt wakes other agents, and not its author',
  async (echo) => {
    const agents = [
      { name: 'helper', systemPrompt: 'You help.' },
      { name: 'other', systemPrompt: 'You watch.' },
    ];
    const w = await world(['Hi.', skip()], { agents, server: { echo } });
    await w.framework.push('helper', { eventId: 'e1', channelId: 'general', content: 'Greet them.' });
    await w.idle();
    await w.settle();

    expect(w.requests.map(({ agent }) => agent)).toEqual(['helper', 'other']);
    expect(w.requests[1].addedText).toMatch(/bot "bot".*\n\| Hi\./);
  },
);
