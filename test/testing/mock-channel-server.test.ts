import { Latch, ManualClock, MockChannelServer } from 'earshot/testing';
import { expect, test, vi } from 'vitest';

const settle = () => new ManualClock().advance(0);
const post = (text, more) => ({ channelId: 'general', text, key: text, ...more });

function started(options, chat = new MockChannelServer('chat', options)) {
  const heard = [];
  const take = async (write) => ({ accepted: heard.push(write) > 0 });
  const port = { register: vi.fn(), incoming: take, push: take };
  chat.start(port);
  return { chat, port, heard };
}

test('ada addresses the agent unless the test says otherwise', async () => {
  const { chat, heard } = started();
  expect(await chat.say('general', 'hi')).toEqual({ accepted: true });
  await chat.say('general', 'lunch?', { author: 'bob', ambient: true, threadId: 't' });
  await chat.say('general', 'again', { tags: [], messageId: 'm1', context: 7 });
  await chat.push('build failed', { channelId: 'general' });
  expect(heard).toMatchObject([
    { content: 'hi', author: { id: 'ada', name: 'ada' }, tags: ['chat:addressed', 'chat:from-human'] },
    { author: { name: 'bob' }, tags: ['chat:ambient', 'chat:from-human'], threadId: 't' },
    { tags: [], messageId: 'm1', context: 7 },
    { content: 'build failed', channelId: 'general', eventId: expect.any(String) },
  ]);
});

test('two servers share no message id', async () => {
  const [a, b] = [started(), started()];
  await Promise.all([a.chat.say('general', 'hi'), b.chat.say('general', 'hi')]);
  expect(a.heard[0].messageId).not.toBe(b.heard[0].messageId);
});

test('speaking before the start names the fix', async () => {
  await expect(new MockChannelServer().say('general', 'hi')).rejects.toThrow('framework.start()');
});

test('a second framework gets every channel, and the messages from then on', async () => {
  const dm = { id: 'd1', label: 'ada', private: true };
  const first = started({ channels: ['ops'] });
  first.chat.register([dm]);
  expect(first.port.register).toHaveBeenLastCalledWith([dm]);
  first.chat.stop();

  const second = started({}, first.chat);
  await second.chat.say('ops', 'back?');
  expect(second.port.register).toHaveBeenCalledWith([{ id: 'ops', label: 'ops' }, dm]);
  expect([first.heard.length, second.heard.length]).toEqual([0, 1]);
});

test('a delayed post lands on release, behind a later one', async () => {
  const { chat } = started();
  const hold = chat.delayNext();
  const slow = chat.publish(post('slow'));
  await hold.reached;
  await chat.publish(post('quick'));
  await settle();
  expect(chat.texts()).toEqual(['quick']);
  hold.release();
  expect(await slow).toEqual({ delivered: true, messageId: chat.posts[1].messageId });
  expect([chat.texts('general'), chat.texts('ops')]).toEqual([['quick', 'slow'], []]);
});

test('mishaps happen in the order in which they were planned', async () => {
  const { chat } = started();
  const hold = new Latch();
  chat.refuseNext({ reason: 'slow down', retryAfterMs: 50, times: 2, hold });
  chat.loseNext();
  chat.loseNext({ landed: true });
  chat.loseNext({ landed: true, hang: true });
  const outcomes = {};
  for (const text of 'abcdef') {
    const note = (outcome) => Object.assign(outcomes, { [text]: outcome });
    chat.publish(post(text)).then(note, () => note('threw'));
  }
  await settle();
  expect(outcomes).toEqual({ c: 'threw', d: 'threw', f: expect.objectContaining({ delivered: true }) });
  hold.release();
  await settle();
  const refusal = { delivered: false, reason: 'slow down', retryAfterMs: 50 };
  expect(outcomes).toMatchObject({ a: refusal, b: refusal });
  expect(chat.texts().sort()).toEqual(['d', 'e', 'f']);
  expect(chat.attempts).toHaveLength(6);
});

test('a post that is too long, or to no channel, is refused', async () => {
  const { chat } = started({ channels: [{ id: 'general', label: 'general', maxLength: 2 }] });
  expect((await chat.publish(post('long'))).reason).toContain('maxLength');
  expect((await chat.publish(post('hi', { channelId: 'ops' }))).reason).toContain('no channel');
  await chat.publish(post('hi'));
  expect(chat.texts()).toEqual(['hi']);
});

test.each([
  [true, 1],
  [false, 2],
])('with honoursKey %s a repeated post lands %i times', async (honoursKey, count) => {
  const { chat } = started({ honoursKey });
  await chat.publish(post('hi'));
  expect(await chat.publish(post('hi'))).toEqual({ delivered: true, messageId: chat.posts.at(-1).messageId });
  expect(chat.posts).toHaveLength(count);
});

test.each([
  ['before', 1],
  ['after', 0],
])('an echo comes %s publish resolves, with the same id', async (echo, early) => {
  const { chat, heard } = started({ echo });
  const { messageId } = await chat.publish(post('hi', { threadId: 't' }));
  expect(heard).toHaveLength(early);
  await settle();
  expect(heard).toMatchObject([{ channelId: 'general', threadId: 't', content: 'hi', messageId }]);
});
