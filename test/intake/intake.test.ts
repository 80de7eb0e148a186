import { expect, test } from 'vitest';
import { call, world } from '../harness.js';

const refusal = (why) => ({ accepted: false, reason: expect.stringContaining(why) });

test.each([
  ['content', ['general', 42]],
  ['content', ['general', [{ type: 'tool-call', id: 'a', name: 'work', input: {} }]]],
  ['content', ['general', [null]]],
  ['messageId', ['general', 'Hi.', { messageId: '' }]],
  ['author', ['general', 'Hi.', { author: { name: 'ada' } }]],
  ['tags', ['general', 'Hi.', { tags: 'chat:dm' }]],
  ['context', ['general', 'Hi.', { context: 1n }]],
  ['port.register', ['nowhere', 'Hi.']],
  ['writeBytes', ['general', 'é'.repeat(600_000)]],
])('a bad message is refused with the word %s, and spoils no other', async (why, message) => {
  const w = await world(['Ok.']);
  const receipts = await Promise.all([w.say(...message), w.say('general', 'Good.')]);
  await w.idle();

  expect(receipts).toEqual([refusal(why), { accepted: true }]);
  expect(w.requests[0].messages[0].content).toHaveLength(1);
});

test.each([
  ['unknown-agent', ['nobody', 'Hi.']],
  ['invalid-input', ['helper', ' \n']],
  ['invalid-input', ['helper', undefined]],
  ['invalid-input', ['helper', 'Hi.', { conversation: 7 }]],
  ['invalid-input', ['helper', 'Hi.', { converstion: 'ada' }]],
])('a bad ask rejects with %s', async (code, input) => {
  await expect((await world()).framework.ask(...input)).rejects.toMatchObject({ code });
});

test('a duplicate is accepted and has no effect, in one tick or after a restart', async () => {
  const w = await world(['Once.', 'Another.']);
  const send = (channel) => w.say(channel, 'Hi.', { messageId: 'm1' });
  await Promise.all([send('general'), send('general')]);
  await w.idle();
  await w.restart();

  expect(await Promise.all([send('general'), send('random')])).toEqual(Array(2).fill({ accepted: true }));
  await w.idle();
  expect(w.requests[1].text.match(/\| Hi\./g)).toHaveLength(2);
  expect(w.posts()).toEqual(['general: Once.', 'random: Another.']);
});

test("a host's push is answered once in the channel that it names, and refused for an unknown one", async () => {
  const w = await world(['Seen.']);
  const push = (channelId) => w.framework.push('helper', { eventId: 'e1', channelId, content: 'Deployed.' });

  expect(await push('#nowhere')).toEqual(refusal('#nowhere'));
  await push('#random/t1');
  await w.idle();
  await push('#random/t1');
  await w.idle();
  expect(w.posts()).toEqual(['random/t1: Seen.']);
});

test('a full queue refuses what would wake it, and what it accepted survives a crash', async () => {
  const w = await world([call('work')], { limits: { waitingWakes: 2 }, fallback: 'Ok.' });
  await w.say('general', 'one');
  await w.work.reached;
  const receipts = await Promise.all([
    w.say('general', 'two'),
    w.say('general', 'three'),
    w.say('general', 'four', { ambient: true }),
    w.say('random', 'five'),
  ]);
  await w.crash();
  await w.idle();

  expect(receipts.map(({ accepted }) => accepted)).toEqual([true, false, true, true]);
  expect(w.requests.at(-1).text.match(/(?<=^\| ).*/gm)).toEqual(['one', 'two', 'four', 'five']);
});

test('a message that the store could not take is refused, and can be sent again', async () => {
  const w = await world(['Hi.']);
  w.beforeCommit = () => Promise.reject(new Error('disk full'));
  expect(await w.say('general', 'Go.', { messageId: 'm1' })).toEqual(refusal('disk full'));

  w.beforeCommit = undefined;
  await w.say('general', 'Go.', { messageId: 'm1' });
  await w.clock.advance(1000);
  expect(w.posts()).toEqual(['general: Hi.']);
});
