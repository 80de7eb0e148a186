import { tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { call, skip, world } from '../harness.js';

const send = (to, more) => call('send_message', { to, text: 'Hi.' }, more);

/** A world whose server has a send tool, which lists what it sent in `w.sent`. */
async function sending(script, { channel = ({ to }) => to, run, ...options } = {}) {
  const sent = [];
  const sendMessage = tool({
    name: 'send_message',
    description: 'Sends a message.',
    input: z.object({ to: z.string(), text: z.string() }),
    sends: { text: ({ text }) => text, channel },
    run({ to }, ctx) {
      sent.push(to);
      return run ? run(ctx) : 'sent';
    },
  });
  const w = await world(script, { server: { tools: [sendMessage] }, fallback: skip(), ...options });
  return Object.assign(w, { sent });
}

/** Starts a turn in #general, which hears a question from #random during its `work`. */
async function interrupt(w) {
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.say('random', 'Any news?');
  w.work.release();
}

const fails = () => Promise.reject(new Error('down'));
const dm = { id: 'dm', label: 'dm', private: true };

test.each([
  ['its input', {}],
  ['its result', { run: () => ({ room: 'random' }), channel: (_, result) => result.room }],
  ['an empty thread id', { channel: ({ to }) => ({ channelId: to, threadId: '' }) }],
  ['a null thread id', { channel: ({ to }) => ({ channelId: to, threadId: null }) }],
])('a send answers the channel that is known from %s, and silences nothing elsewhere', async (_, options) => {
  const w = await sending([call('work'), send('random', { text: 'Telling them.' }), 'Told.'], options);
  await interrupt(w);
  await w.idle();

  expect(w.posts()).toEqual(['general: Telling them.', 'general: Told.']);
  expect(w.drops()).toEqual(['answered']);
  expect(w.outcomes()).toHaveLength(1);
});

test.each([
  ['fails', { run: fails }],
  ['goes to an unknown channel', { channel: () => 'nowhere' }],
  ['goes to a thread', { channel: ({ to }) => ({ channelId: to, threadId: 't1' }) }],
  ['has a resolver that fails', { channel: fails }],
])('a send that %s reaches its server and answers nothing', async (_, options) => {
  const w = await sending([call('work'), send('random')], options);
  await interrupt(w);
  await w.idle();

  expect(w.sent).toEqual(['random']);
  expect(w.drops()).toEqual([]);
  expect(w.outcomes()).toHaveLength(2);
});

test('a send does not answer what came while its channel was being looked up', async () => {
  const lookup = new Latch();
  const w = await sending([send('random')], { channel: ({ to }) => lookup.wait().then(() => to) });
  await w.say('general', 'Go.');
  await lookup.reached;
  await w.say('random', 'Any news?');
  lookup.release();
  await w.idle();

  expect(w.drops()).toEqual([]);
  expect(w.outcomes()).toHaveLength(2);
});

test('a channel that is found after the result was given still gets the credit', async () => {
  const [lookup, hold] = [new Latch(), new Latch()];
  const channel = ({ to }) => lookup.wait().then(() => to);
  const w = await sending([call('work'), send('random'), skip({}, { hold })], { channel });
  await interrupt(w);
  await w.clock.advance(30_000);
  await hold.reached;
  lookup.release();
  await w.settle();
  hold.release();
  await w.idle();

  expect(w.drops()).toEqual(['answered']);
  expect(w.outcomes()).toHaveLength(1);
});

test.each([
  ['to the locus', 'general', {}, []],
  ['to a channel that cannot be resolved', 'nowhere', {}, []],
  ['to the locus that fails', 'general', { run: fails }, ['general: After.']],
  ['with wrong arguments', undefined, {}, ['general: After.']],
])('a send %s holds the prose beside it', async (_, to, options, posts) => {
  const w = await sending([send(to, { text: 'Beside.' }), 'After.'], options);
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.events('draft:held')[0]).toMatchObject({ text: 'Beside.', reason: 'silenced' });
  expect(w.requests[1].addedText).toContain('not posted');
  expect(w.posts()).toEqual(posts);
});

test('a new message in the locus lifts the silence', async () => {
  const w = await sending([send('general'), call('work'), 'You too.']);
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.say('general', 'Thanks.');
  w.work.release();
  await w.idle();

  expect(w.posts()).toEqual(['general: You too.']);
  expect(w.drops()).toEqual(['answered']);
});

test('a send that a crash cut is not made again, and the prose beside it is held', async () => {
  const flight = new Latch();
  const w = await sending([send('general', { text: 'Hi.' })], { run: () => flight.wait() });
  await w.say('general', 'Go.');
  await flight.reached;
  await w.crash();
  await w.idle();

  expect(w.sent).toEqual(['general']);
  expect(w.requests[1].addedText).toContain('may have taken effect');
  expect(w.events('draft:held')).toMatchObject([{ text: 'Hi.' }]);
  expect(w.posts()).toEqual([]);
});

test('a send that finished before a crash still silences its turn', async () => {
  const w = await sending([{ calls: [...send('general').calls, { name: 'work' }] }, 'Hi.']);
  await w.say('general', 'Go.');
  await w.settle();
  await w.crash();
  await w.idle();

  expect(w.sent).toEqual(['general']);
  expect(w.events('draft:held')).toMatchObject([{ text: 'Hi.', reason: 'silenced' }]);
});

test.each([
  ['own', []],
  ['all', ['general']],
])('a private conversation with reach %s sends to %j', async (reach, sent) => {
  const w = await sending([send('general')], { channels: ['general', dm], agent: { reach } });
  await w.say('dm', 'Tell them.');
  await w.idle();

  expect(w.sent).toEqual(sent);
});

test("a send into another conversation's channel is copied there, and wakes nobody", async () => {
  const w = await sending([send('dm')], { channels: ['general', dm] });
  await w.say('general', 'Tell ada.');
  await w.idle();
  expect(w.outcomes()).toHaveLength(1);
  await w.say('dm', 'What?');
  await w.idle();

  expect(w.requests[2].text).toContain('Hi.');
  expect(w.requests[2].text).not.toContain('Tell ada.');
});

test("an operator's send answers nothing and silences nothing", async () => {
  const hold = new Latch();
  const w = await sending([call('work'), { text: 'Done.', hold }]);
  await interrupt(w);
  await hold.reached;
  for (const to of ['general', 'random'])
    await w.framework.executeToolCall('helper', 'send_message', { to, text: 'Hi.' });
  hold.release();
  await w.idle();

  expect(w.posts()).toEqual(['general: Done.']);
  expect(w.drops()).toEqual([]);
  expect(w.outcomes()).toHaveLength(2);
});
