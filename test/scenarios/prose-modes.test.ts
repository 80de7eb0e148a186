import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

const note = (text) => call('channel_list', {}, { text });

async function played(script, agent, options) {
  const w = await world(script, { agent, ...options });
  await w.say('general', 'Go.');
  await w.idle();
  w.membrane.assertDone();
  return w;
}

const held = (w) => w.events('draft:held').map(({ text, reason }) => `${reason}: ${text}`);

test('with locus routing a marker is text', async () => {
  const w = await played(['Here.\n>>>#random There.'], { proseRouting: 'locus' });

  expect(w.posts()).toEqual(['general: Here.\n>>>#random There.']);
});

test('with explicit routing only what follows a marker is sent, however it is streamed', async () => {
  const reply = { text: [...'Thinking.\n>>#random There.\n```\n>>#general code\n```'] };
  const w = await played([reply, '>>#general {{unsent}}'], { proseRouting: 'explicit' });

  expect(held(w)).toEqual(['no-destination: Thinking.']);
  expect(w.requests[1].addedText).toContain('>>#room {{unsent}}');
  expect(w.posts()).toEqual(['random: There.\n```\n>>#general code\n```', 'general: Thinking.']);
  expect(w.drops()).toEqual([]);
});

test('with routing disabled prose is private, and tools speak', async () => {
  const script = [publish({ content: 'Hello.' }, { text: 'Hm.' }), 'Done.\n>>>#random Aside.'];
  const w = await played(script, { proseRouting: 'disabled' });

  expect(w.posts()).toEqual(['general: Hello.']);
  expect([...held(w), ...w.events('speech')]).toEqual([]);
});

test.each(['hybrid', 'locus', 'explicit', 'disabled'])('an ask is answered with %s routing', async (mode) => {
  const w = await world(['42'], { agent: { proseRouting: mode, home: '#general' } });

  expect(await w.ask('Go.')).toEqual({ text: '42' });
  await w.idle();
  expect(w.chat.attempts).toEqual([]);
});

test('{{unsent}} sends the latest bounced draft word for word, and only once', async () => {
  const text = 'It costs $& and $1.\n  `{{unsent}}` stays.';
  const script = [`>>>#a Old.\n>>>#b ${text}`, '>>>#random {{unsent}}\n>>>#general {{unsent}}', skip()];
  const w = await played(script);

  expect(w.posts()).toEqual([`random: ${text}`]);
  expect(w.requests[2].addedText).toContain('stands for nothing');
  const { data } = await w.framework.executeToolCall('helper', 'drafts', { action: 'list' });
  expect(data).toMatchObject([{ text: 'Old.' }]);
});

test('{{unsent}} to another unknown room keeps the words for the next try', async () => {
  const w = await played(['>>>#a Psst.', '>>>#b {{unsent}}', '>>>#random {{unsent}}']);

  expect(w.posts()).toEqual(['random: Psst.']);
});

test('{{unsent}} with no prefix is not posted', async () => {
  const w = await played(['>>>#a Psst.', '{{unsent}}', '>>>#random {{unsent}}']);

  expect(w.requests[2].addedText).toContain('needs a prefix');
  expect(w.posts()).toEqual(['random: Psst.']);
});

test('{{unsent}} survives a crash, and belongs to its own conversation', async () => {
  const channels = ['general', { id: 'dm', label: 'dm', private: true }];
  const w = await played(['>>>#a Psst.', skip()], {}, { channels });
  await w.crash();
  w.membrane.add('>>>#dm {{unsent}}', skip(), '>>>#general {{unsent}}');
  await w.say('dm', 'What was it?');
  await w.idle();
  await w.say('general', 'What was it?');
  await w.idle();

  expect(w.posts()).toEqual(['general: Psst.']);
});

test('live prose is posted in order, and holds up neither tools nor rounds', async () => {
  const w = await world([note('One.'), note('Two.'), 'Three.']);
  const slow = w.chat.delayNext();
  await w.say('general', 'Go.');
  await w.settle();
  expect(w.outcomes()).toEqual(['spoke']);
  expect(w.posts()).toEqual([]);

  slow.release();
  await w.idle();
  expect(w.chat.texts()).toEqual(['One.', 'Two.', 'Three.']);
});

test.each([
  ['an answer', '42', ['42']],
  ['skip_reply', skip({}, { text: 'Never mind.' }), []],
])('with final delivery no working note is posted before %s', async (_, last, texts) => {
  const w = await played([note('One.'), note('Two.'), note('>>>#random Three.'), last], {
    proseDelivery: 'final',
  });

  expect(w.chat.texts()).toEqual(texts);
  expect(held(w)).toEqual([]);
});

test('turn-end delivery makes one post for each room, and a crash neither loses nor repeats a word', async () => {
  const script = [note('One.\n>>>#random Aside.'), call('work', {}, { text: 'Two.' }), 'Three.'];
  const w = await world(script, { agent: { proseDelivery: 'turn-end' } });
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.settle();
  expect(w.chat.attempts).toEqual([]);

  await w.crash();
  await w.idle();
  expect(w.posts()).toEqual(['general: One.\n\nTwo.\n\nThree.', 'random: Aside.']);
});

test.each([
  ['turn-end', 2, []],
  ['final', 1, ['answered']],
])('with %s delivery a message heard on the way makes %i turns in all', async (mode, turns, drops) => {
  const w = await world([call('work'), 'Done.'], { agent: { proseDelivery: mode }, fallback: skip() });
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.say('general', 'And this?');
  w.work.release();
  await w.idle();

  expect(w.outcomes()).toHaveLength(turns);
  expect(w.drops()).toEqual(drops);
});

test('turn-end prose is held if its turn breaks off', async () => {
  const hold = new Latch();
  const w = await world([note('One.'), { hold }], { agent: { proseDelivery: 'turn-end' } });
  await w.say('general', 'Go.');
  await hold.reached;
  await w.framework.abort('helper');
  await w.idle();

  expect(w.chat.attempts).toEqual([]);
  expect(held(w)).toEqual(['cut: One.']);
});

test('an answer that is sent and then written again is posted once, and everybody is told why', async () => {
  const w = await played([publish({ content: '42' }), '42']);

  expect(w.posts()).toEqual(['general: 42']);
  expect(w.requests[1].addedText).toContain('is now held as a draft');
  expect(w.events('draft:held')).toMatchObject([
    { text: '42', reason: 'silenced', detail: expect.stringContaining('you sent a message') },
  ]);
});

test.each([
  ['names no channel', { channelId: '#nowhere', content: 'Hi.' }],
  ['has no content', {}],
  ['is refused', { content: 'Hi.' }],
])('a send that %s silences its own round only, and says so', async (_, input) => {
  const w = await world([publish(input, { text: 'Sent!' }), 'That failed.']);
  if (input.content && !input.channelId) w.chat.refuseNext();
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.requests[1].results).toMatchObject([{ isError: true }]);
  expect(w.requests[1].addedText).toContain('beside this call was not posted');
  expect(held(w)).toContain('silenced: Sent!');
  expect(w.posts()).toEqual(['general: That failed.']);
});

test('a typing indicator shows while somebody waits, and ends with the turn', async () => {
  const w = await world([call('work'), 'Done.']);
  await w.say('general', 'Go.', { threadId: 't1' });
  await w.clock.advance(8000);
  w.work.release();
  await w.clock.advance(60_000);

  const where = { channelId: 'general', threadId: 't1' };
  expect(w.chat.indicators).toEqual([true, true, false].map((active) => ({ ...where, active })));
});

test("a timer's turn shows no typing indicator", async () => {
  const w = await played([skip({ wake_in_seconds: 60 })]);
  w.membrane.add(skip());
  await w.clock.advance(60_000);

  expect(w.outcomes()).toHaveLength(2);
  expect(w.chat.indicators.map(({ active }) => active)).toEqual([true, false]);
});

test('the indicator stays until the last agent is done, and a stop ends it', async () => {
  const agents = ['helper', 'other'].map((name) => ({ name, systemPrompt: 'You help.' }));
  const w = await world([{ hold: new Latch() }, 'Done.'], { agents });
  await w.say('general', 'Go.');
  await w.settle();
  expect(w.posts()).toHaveLength(1);
  expect(w.chat.indicators.map(({ active }) => active)).toEqual([true]);

  await w.framework.stop();
  expect(w.chat.indicators.map(({ active }) => active)).toEqual([true, false]);
});

test('an indicator that fails costs nothing', async () => {
  const w = await world(['Done.']);
  w.chat.typing = () => Promise.reject(new Error('down'));
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.posts()).toEqual(['general: Done.']);
  expect(w.events('error')).toEqual([]);
});
