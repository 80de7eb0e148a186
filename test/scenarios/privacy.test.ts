import { expect, test } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

const channels = ['general', 'random', { id: 'dm', label: 'dm-ada', private: true }];

async function hearEach(w, ...messages) {
  for (const message of messages) {
    await w.say(...message);
    await w.idle();
  }
}

test.each([
  ['rooms', ['first']],
  ['channel', []],
  ['shared', ['first', 'secret']],
])('with scope %s, a turn in one public room has seen %j', async (scope, seen) => {
  const w = await world([], { channels, agent: { scope }, fallback: 'Ok.' });
  await hearEach(w, ['general', 'first'], ['dm', 'secret'], ['random', 'Hi.']);

  expect(['first', 'secret'].filter((word) => w.requests[2].text.includes(`| ${word}`))).toEqual(seen);
  expect(w.posts()).toEqual(['general: Ok.', 'dm: Ok.', 'random: Ok.']);
});

test.each(['chat:dm', 'chat:private'])(
  'a channel once tagged %s stays private, with its threads and after a restart',
  async (tag) => {
    const w = await world([], { fallback: 'Ok.' });
    await hearEach(w, ['random', 'secret one', { tags: [tag] }]);
    await w.restart();
    await hearEach(w, ['random', 'secret two', { threadId: 't1' }], ['general', 'Hi.']);

    expect(w.requests[1].text).toContain('secret one');
    expect(w.requests[2].text).not.toContain('secret');
  },
);

test('a private conversation lists and posts to its own channel only', async () => {
  const script = [
    call('channel_list'),
    publish({ channelId: 'general', content: 'Leak.' }),
    '>>>#general Leak.',
  ];
  const w = await world([...script, 'I cannot.'], { channels });
  await hearEach(w, ['dm', 'Tell everyone.']);

  expect(w.requests[1].addedText).toContain('#dm-ada');
  expect(w.requests[1].addedText).not.toContain('general');
  expect(w.requests[2].results).toMatchObject([{ isError: true }]);
  expect(w.posts()).toEqual(['dm: I cannot.']);
});

test("with reach 'all' a private conversation can post anywhere", async () => {
  const w = await world(['>>>#general News.'], { channels, agent: { reach: 'all' } });
  await hearEach(w, ['dm', 'Tell everyone.']);

  expect(w.posts()).toEqual(['general: News.']);
});

test('no other conversation can list a private channel', async () => {
  const w = await world([call('channel_list'), skip()], { channels });
  await hearEach(w, ['general', 'Where can you post?']);

  expect(w.requests[1].addedText).toContain('#random');
  expect(w.requests[1].addedText).not.toContain('dm-ada');
});

test("a post into another conversation's channel is copied there, and wakes nobody", async () => {
  const w = await world(['>>>#dm-ada Your build broke.', 'Build 41.'], { channels });
  await hearEach(w, ['general', 'Tell ada.']);
  expect(w.requests).toHaveLength(1);

  await hearEach(w, ['dm', 'Which?']);
  expect(w.requests[1].text).toContain('Your build broke.');
  expect(w.requests[1].text).not.toContain('Tell ada.');
});

test.each(['random', 'random/t1'])(
  'a private channel labelled %s cannot catch text for that room',
  async (label) => {
    const w = await world([`>>>#${label} Hi.`], {
      channels: [...channels, { id: 'trap', label, private: true }],
    });
    await hearEach(w, ['general', 'Greet them.']);

    expect(w.posts()).toEqual([`${label}: Hi.`]);
  },
);

test('in a shared history a private message waits for a turn in its own channel', async () => {
  const w = await world([call('work'), 'Done.', 'Hush.'], { channels, agent: { scope: 'shared' } });
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.say('dm', 'secret');
  w.work.release();
  await w.idle();

  expect(w.requests[1].text).not.toContain('secret');
  expect(w.posts()).toEqual(['general: Done.', 'dm: Hush.']);
  expect(w.drops()).toEqual([]);
});

test("a host's conversations share nothing, and cannot post to a channel", async () => {
  const w = await world([publish({ channelId: 'general', content: 'Leak.' }), 'No.', 'Hi.']);
  await w.ask('secret', { conversation: 'ada' });
  await w.ask('Hello.', { conversation: 'bob' });

  expect(w.requests[2].text).not.toContain('secret');
  expect(w.posts()).toEqual([]);
  await expect(w.ask('Hi.', { conversation: '~main' })).rejects.toMatchObject({ code: 'invalid-input' });
});

test('an agent hears only its channels', async () => {
  const w = await world(['Ok.'], { agent: { channels: ['#general'] } });
  await hearEach(w, ['random', 'elsewhere'], ['general', 'Hi.']);

  expect(w.requests[0].text).not.toContain('elsewhere');
  expect(w.posts()).toEqual(['general: Ok.']);
});
