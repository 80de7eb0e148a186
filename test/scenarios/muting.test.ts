import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const MINUTE = 60_000;
const agent = { enableTools: ['tune_out', 'channel_open', 'channel_close', 'sleep'] };
const mute = (input) => call('tune_out', { channelId: '#random', ...input });
const puppet = (w, name, input, as = 'helper') =>
  w.framework.executeToolCall(as, name, { channelId: '#random', ...input });

async function after(round, script, options) {
  const w = await world([round, skip(), ...script], { agent, ...options });
  await w.say('general', 'Do something about #random.');
  await w.idle();
  return w;
}

const methods = { setOpen() {} };

/** Returns what the server's `setOpen` is told from now on. */
function listenForOpen(w, answer = () => {}) {
  const told = [];
  w.chat.setOpen = (channelId, open) => told.push([channelId, open]) && answer();
  return told;
}

test('a muted channel is not heard in other turns, and its backlog comes in one turn at the end', async () => {
  const w = await after(mute({ seconds: 60 }), ['Hi.', 'Caught up.']);
  await w.say('random', 'Chatter.', { ambient: true });
  await w.say('random', 'A question?');
  await w.say('general', 'Hello.');
  await w.clock.advance(MINUTE - 1);
  expect(w.requests.at(-1).text).not.toMatch(/Chatter|A question/);
  await w.clock.advance(1);

  expect(w.requests[3].addedText).toMatch(/Chatter.*A question/s);
  expect([w.posts(), w.drops()]).toEqual([['general: Hi.', 'random: Caught up.'], []]);
});

test('a mute with no backlog ends with no turn', async () => {
  const w = await after(mute({ seconds: 60 }), []);
  await w.say('random', 'My own words.', { tags: ['chat:from-self'] });
  await w.clock.advance(10 * MINUTE);

  expect(w.outcomes()).toHaveLength(1);
});

test('a question in a muted thread is answered in that thread', async () => {
  const w = await after(mute({ seconds: 60 }), [skip(), 'Yes.']);
  await w.say('random', 'In here?', { threadId: 't1' }).then(w.idle);
  expect(w.outcomes()).toHaveLength(1);
  await w.clock.advance(MINUTE);

  expect([w.posts(), w.drops()]).toEqual([['random/t1: Yes.'], []]);
});

test.each(['restart', 'crash'])(
  'a mute with no end lasts through a %s, until it is cancelled',
  async (how) => {
    const w = await after(mute(), [mute({ cancel: true }), skip(), 'Caught up.']);
    await w.say('random', 'Chatter.', { ambient: true });
    await w[how]({ downMs: 1000 * MINUTE });
    await w.idle();
    expect(w.outcomes()).toHaveLength(1);
    await w.say('general', 'Listen again.').then(w.idle);

    expect(w.requests.at(-1).addedText).toContain('Chatter.');
    expect([w.posts(), w.drops()]).toEqual([['random: Caught up.'], []]);
  },
);

test('cancelling a mute wakes the conversation that has its backlog', async () => {
  const script = [mute({ cancel: true }), skip(), skip()];
  const w = await after(mute(), script, { agent: { ...agent, scope: 'channel' } });
  await w.say('random', 'Chatter.', { ambient: true });
  await w.say('general', 'Listen again.').then(w.idle);

  expect(w.requests.filter(({ text }) => text.includes('Chatter.'))).toHaveLength(1);
  expect([w.outcomes().length, w.drops()]).toEqual([3, []]);
});

test('the backlog gets its turn even if the turn that cancelled the mute has read it', async () => {
  const w = await world([call('work'), 'Read it.', skip()], { agent });
  await w.say('random', 'Build it.');
  await w.work.reached;
  await puppet(w, 'tune_out');
  await w.say('random', 'Chatter.', { ambient: true });
  await puppet(w, 'tune_out', { cancel: true });
  w.work.release();
  await w.idle();

  expect(w.requests[1].addedText).toContain('Chatter.');
  expect([w.outcomes(), w.drops()]).toEqual([['spoke', 'silent'], []]);
});

test.each([30, 120])('muting again moves the end to %i seconds', async (seconds) => {
  const w = await after(mute({ seconds: 60 }), ['Caught up.']);
  await w.say('random', 'Chatter.', { ambient: true });
  await puppet(w, 'tune_out', { seconds });
  await w.clock.advance(seconds * 1000 - 1);
  expect(w.posts()).toEqual([]);
  await w.clock.advance(1);

  expect([w.posts(), w.drops()]).toEqual([['random: Caught up.'], []]);
});

test('a new mute that comes as the turn for the backlog starts does not lose it', async () => {
  const slow = new Latch();
  const w = await world(['Yes.'], { agent, modules: [{ name: 'slow', gatherContext: () => slow.wait() }] });
  await puppet(w, 'tune_out');
  await w.say('random', 'A question?');
  await puppet(w, 'tune_out', { cancel: true });
  await slow.reached;
  await puppet(w, 'tune_out');
  slow.release();
  await w.idle();

  expect(w.requests[0].text).toContain('A question?');
});

test('a wake that was waiting when the mute began waits for its end', async () => {
  const policies = [{ name: 'calm', match: { channel: 'random' }, behavior: { debounce: 1000 } }];
  const w = await world(['Yes.'], { agent, gate: { policies } });
  await w.say('random', 'A question?');
  await puppet(w, 'tune_out', { seconds: 60 });
  await w.clock.advance(MINUTE - 1);
  expect(w.posts()).toEqual([]);
  await w.clock.advance(1);

  expect([w.posts(), w.drops()]).toEqual([['random: Yes.'], []]);
});

test("a muted message does not cut short another room's debounce", async () => {
  const policies = [{ name: 'calm', match: {}, behavior: { debounce: 1000, key: 'author' } }];
  const w = await world(['Yes.'], { agent, gate: { policies } });
  await puppet(w, 'tune_out');
  await w.say('random', 'Muted.');
  await w.clock.advance(MINUTE);
  await w.say('general', 'A question?');
  await w.framework.wake('helper').then(w.idle);
  expect(w.posts()).toEqual([]);
  await w.clock.advance(1000);

  expect(w.posts()).toEqual(['general: Yes.']);
});

test('a waker in a muted channel does not end a sleep', async () => {
  const w = await world([], { agent });
  await puppet(w, 'tune_out');
  await puppet(w, 'sleep', { seconds: 60, wakeFor: ['ada'] });
  await w.say('random', 'Wake up!').then(w.idle);

  await expect(w.ask('Hello?')).rejects.toMatchObject({ code: 'asleep' });
});

test('what is said in a closed channel never arrives, after a crash too', async () => {
  const w = await after(call('channel_close', { channelId: '#random' }), ['Here.']);
  await w.crash();
  expect(await w.say('random', 'Lost words.')).toEqual({ accepted: true });
  await puppet(w, 'channel_open');
  await w.say('random', 'And now?').then(w.idle);

  expect(w.requests.at(-1).text).not.toContain('Lost words.');
  expect(w.posts()).toEqual(['random: Here.']);
});

test("an agent can open a channel that is not in the host's list", async () => {
  const open = call('channel_open', { channelId: '#random' });
  const w = await after(open, ['Here.'], { agent: { ...agent, channels: ['#general'] } });
  await w.say('random', 'Are you there?').then(w.idle);

  expect(w.posts()).toEqual(['random: Here.']);
});

const agents = ['helper', 'scribe'].map((name) => ({ name, systemPrompt: 'You help.', ...agent }));

test('the server is told when the last agent closes a channel and when the first opens it', async () => {
  const w = await world([], { agents, methods });
  const told = listenForOpen(w);
  await puppet(w, 'channel_close');
  expect(told).toEqual([]);
  await puppet(w, 'channel_close', {}, 'scribe');
  for (const { name } of agents) await puppet(w, 'channel_open', {}, name);

  expect(told.flat()).toEqual(['random', false, 'random', true]);
});

test('a channel that one agent opens while another closes it ends up open', async () => {
  const w = await world([], { agents, methods });
  const slow = new Latch();
  const told = listenForOpen(w, () => slow.wait());
  await puppet(w, 'channel_close', {}, 'scribe');
  const closing = puppet(w, 'channel_close');
  await slow.reached;
  const opening = puppet(w, 'channel_open', {}, 'scribe');
  await w.settle();
  slow.release();
  await Promise.all([closing, opening]);

  expect(told.at(-1)).toEqual(['random', true]);
});

test('after a restart the server is told again what the agents chose', async () => {
  const w = await world([], { agent: { ...agent, channels: ['#general'] } });
  await puppet(w, 'channel_open');
  const told = listenForOpen(w);
  await w.restart();

  expect(told).toEqual([['random', true]]);
});

test('a channel that the server fails to close stays open', async () => {
  const w = await world(['Here.'], { agent, methods });
  listenForOpen(w, () => Promise.reject(new Error('no permission')));
  expect(await puppet(w, 'channel_close')).toMatchObject({ isError: true });
  await w.say('random', 'Are you there?').then(w.idle);

  expect(w.posts()).toEqual(['random: Here.']);
});

test.each([
  [mute({ channelId: '#nowhere' }), 'no channel'],
  [mute({ channelId: 'dm' }), 'does not show'],
  [mute({ seconds: 0 }), 'seconds'],
  [mute({ seconds: 'a while' }), 'seconds'],
  [mute({ cancel: true }), 'not muted'],
  [call('channel_close'), 'channelId'],
  [call('channel_close', { channelId: 'dm' }), 'does not show'],
  [call('channel_open', { channelId: '#nowhere' }), 'no channel'],
])('%j is refused, and every channel is heard as before', async (round, says) => {
  const channels = ['general', 'random', { id: 'dm', label: 'dm', private: true }];
  const w = await after(round, ['Here.', 'Here.', 'Here.'], { channels });
  for (const channel of ['general', 'random', 'dm']) await w.say(channel, 'Are you there?').then(w.idle);

  expect(w.requests[1].results).toMatchObject([{ isError: true }]);
  expect(JSON.stringify(w.requests[1].results)).toContain(says);
  expect(w.posts()).toHaveLength(3);
});
