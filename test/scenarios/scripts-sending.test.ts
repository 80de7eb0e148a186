import { destinationKey, tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, skip } from '../harness.js';
import { background, run, scripting, wait } from '../scripts/rig.js';

const post = (channelId) => `await tools.channel_publish({ channelId: '${channelId}', content: 'News.' });`;
const LATER = `await tools.work(); ${post('#random')}`;

const sendMessage = tool({
  name: 'send_message',
  description: 'Sends a message.',
  sends: { text: () => 'News.', channel: () => 'random' },
  run: () => 'sent',
});

/** Starts a turn in #general, whose first round is held while somebody asks in #random. */
async function interrupted(rounds) {
  const hold = new Latch();
  const w = await scripting([call('echo', {}, { hold }), ...rounds], { server: { tools: [sendMessage] } });
  await w.say('general', 'Go.');
  await hold.reached;
  await w.say('random', 'Any news?');
  hold.release();
  return w;
}

const waiting = (w) => w.next('tool:started', ({ tool }) => tool === 'code_execution');

test.each([
  ['channel_publish', [run(post('#random')), skip()]],
  ['a send tool', [run('await tools.send_message()'), skip()]],
  ['sleep', [run(`await tools.sleep({ seconds: 1, announcement: 'News.', channelId: '#random' })`)]],
])('a script written after a message was heard answers it with %s', async (_, rounds) => {
  const w = await interrupted(rounds);
  await w.idle();
  await w.clock.advance(1000);

  expect(w.drops()).toEqual(['answered']);
  expect(w.outcomes()).toEqual(['spoke']);
});

test('a script started before a message was heard, and publishing after it, leaves its wake alone', async () => {
  const w = await scripting([run(LATER), wait(), skip(), 'Yes, news.']);
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.say('random', 'Any news?');
  await w.clock.advance(30_000);
  expect(w.requests[1].addedText).toContain('Any news?');
  w.work.release();
  await w.idle();

  expect(w.posts()).toEqual(['random: News.', 'random: Yes, news.']);
  expect(w.drops()).toEqual([]);
});

test('a script keeps the reading of its run under a later wait', async () => {
  const w = await interrupted([run(LATER), wait(), skip()]);
  await w.work.reached;
  await w.clock.advance(30_000);
  w.work.release();
  await w.idle();

  expect(w.drops()).toEqual(['answered']);
  expect(w.outcomes()).toEqual(['spoke']);
});

test('what a script posts from the background answers nothing', async () => {
  const hold = new Latch();
  const w = await interrupted([
    background(post('#random')),
    call('echo', {}, { hold }),
    skip(),
    'Yes, news.',
  ]);
  await hold.reached;
  await w.operate({ action: 'wait' });
  hold.release();
  await w.idle();

  expect(w.posts()).toEqual(['random: News.', 'random: Yes, news.']);
  expect(w.drops()).toEqual(['heard']);
});

test('a script of an earlier turn answers nothing, even while a later turn waits for it', async () => {
  const w = await scripting([background(LATER), skip(), wait(), 'Done.']);
  await w.say('general', 'Go.');
  await w.idle();
  await Promise.all([waiting(w), w.say('general', 'And?')]);
  w.work.release();
  await w.idle();

  const view = await w.framework.getAgent('helper');
  expect(w.posts()).toEqual(['random: News.', 'general: Done.']);
  expect(view.publishedAfterReading(destinationKey({ serverId: 'chat', channelId: 'random' }), 1)).toBe(
    false,
  );
});

test.each([
  ['the locus silences its round and the rest of the turn', '#general', ['general: News.']],
  ['an unknown channel silences its round', '#nowhere', ['general: After.']],
  ['another channel silences nothing', '#random', ['random: News.', 'general: Beside.', 'general: After.']],
])("a script's send to %s", async (_, channel, posts) => {
  const w = await scripting([run(post(channel), { text: 'Beside.' }), 'After.']);
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.posts()).toEqual(posts);
  expect(w.requests[1].addedText.includes('is now held as a draft')).toBe(channel === '#general');
});

test('a send to the locus that outlasts the wait still silences the prose around it', async () => {
  const [slow, hold] = [new Latch(), new Latch()];
  const w = await scripting([run(post('#general'), { text: 'Beside.' }), { text: 'After.', hold }, skip()], {
    limits: { postMs: 60_000 },
  });
  w.chat.delayNext({ hold: slow });
  await w.say('general', 'Go.');
  await slow.reached;
  await w.clock.advance(30_000);
  slow.release();
  await w.operate({ action: 'wait' });
  hold.release();
  await w.idle();

  expect(w.posts()).toEqual(['general: News.']);
  expect(w.events('draft:held')).toMatchObject([{ text: 'Beside.' }, { text: 'After.' }]);
});

test('a post that a crash cut with its script bounces, and is not made again', async () => {
  const slow = new Latch();
  const w = await scripting([run(post('#general'), { text: 'Beside.' }), skip(), skip()]);
  w.chat.delayNext({ hold: slow });
  await w.say('general', 'Go.');
  await slow.reached;
  await w.crash();
  await w.idle();

  expect(w.requests[1].addedText).toContain('may have been delivered');
  expect(w.chat.attempts).toHaveLength(1);
});
