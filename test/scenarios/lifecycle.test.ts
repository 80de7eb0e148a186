import { AgentFramework, MembraneError, memoryStore, tool } from 'earshot';
import { Latch, ManualClock, MockChannelServer, MockMembrane } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

const never = () => new Promise(() => {});
const hang = (w) => w.chat.loseNext({ hang: true });

test.each([
  ['a self-wake', skip({ wake_in_seconds: 60 })],
  ['an open stream', { hold: new Latch() }],
  ["a request's back-off", { fail: new MembraneError('overloaded', { retryable: true }) }],
  ["a failed turn's back-off", { fail: new Error('bad request') }],
  ['a tool that ignores its signal', call('stubborn')],
  ["a post's back-off", 'Hi.', (w) => w.chat.refuseNext({ retryAfterMs: 60_000 })],
  ['a post that hangs', 'Hi.', hang],
  ['a send that hangs', publish({ content: 'Hi.' }), hang],
  ['a server that will not stop', 'Hi.', (w) => Object.assign(w.chat, { stop: never })],
])('stop is bounded and leaves no timer, with %s', async (_, round, prepare = (_) => {}) => {
  const w = await world([round], { tools: [tool({ name: 'stubborn', description: '', run: never })] });
  prepare(w);
  await w.say('general', 'Go.');
  await w.settle();
  await Promise.all([w.framework.stop(), w.framework.stop(), w.clock.advance(4000)]);

  expect(w.clock.pending).toBe(0);
});

test('a post that lands while stop waits is not sent again, and is no draft', async () => {
  const w = await world([publish({ content: 'Hi.' }), skip()]);
  const slow = w.chat.delayNext();
  await w.say('general', 'Go.');
  await slow.reached;
  const restarting = w.restart();
  await w.clock.advance(1000);
  slow.release();
  await restarting;
  await w.idle();

  expect(w.requests[1].addedText).toContain('Delivered to #general');
  expect(w.chat.attempts).toHaveLength(1);
});

test('a message that races stop is either refused or answered after the restart', async () => {
  const w = await world(['Hi.']);
  const [early, , late] = await Promise.all([
    w.say('general', 'early'),
    w.framework.stop(),
    w.say('general', 'late'),
  ]);
  await w.restart();
  await w.idle();

  expect([early, late]).toEqual([
    { accepted: true },
    { accepted: false, reason: expect.stringContaining('stop') },
  ]);
  expect(w.requests[0].addedText).toMatch(/\| early$/);
  expect(w.posts()).toEqual(['general: Hi.']);
});

async function created(servers = []) {
  const clock = new ManualClock();
  const agents = [{ name: 'helper', systemPrompt: '' }];
  const membrane = new MockMembrane(['Hi.']);
  const framework = await AgentFramework.create({ store: memoryStore(), clock, membrane, agents, servers });
  return { framework, clock };
}

test('a framework takes nothing before start or after stop, and does not start again', async () => {
  const { framework } = await created();
  await expect(framework.ask('helper', 'Hi.')).rejects.toThrow('Call start()');
  await Promise.all([framework.start(), framework.start()]);
  await framework.stop();

  await expect(framework.ask('helper', 'Hi.')).rejects.toMatchObject({ code: 'not-running' });
  await expect(framework.start()).rejects.toThrow('Create a new one');
});

test.each([never, () => JSON.parse('{')])(
  'a server whose start is %s does not keep the rest down',
  async (start) => {
    const chat = new MockChannelServer();
    const { framework, clock } = await created([{ id: 'bad', start, publish: never }, chat]);
    const errors = [];
    framework.on('error', ({ error }) => errors.push(error.message));
    await Promise.all([framework.start(), chat.say('general', 'Go.'), clock.advance(30_000)]);
    await framework.runUntilIdle();
    await framework.stop();

    expect(errors).toEqual([expect.stringContaining('Server "bad" did not start')]);
    expect(chat.texts()).toEqual(['Hi.']);
  },
);

test('stop ends a start that hangs', async () => {
  const { framework, clock } = await created([{ id: 'slow', start: never, publish: never }]);
  await Promise.all([framework.start(), framework.stop()]);

  expect(clock.pending).toBe(0);
});
