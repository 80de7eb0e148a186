import { tool } from 'earshot';
import { MockMembrane } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const BOT = { author: 'robot', tags: ['chat:addressed', 'chat:from-bot'] };

const reached = (w) => w.events('limit:reached').map(({ limit }) => limit);
const turns = (w) => w.events('turn:started').length;

async function repeat(w, times, write) {
  for (let n = 1; n <= times; n++) await write(n).then(w.idle);
}

/** A bot has had its six answers in #general, and its seventh message waits. */
async function pestered(options) {
  const w = await world([], { fallback: 'Noted.', ...options });
  await repeat(w, 7, (n) => w.say('general', `Ping ${n}.`, BOT));
  return w;
}

/** Two agents that answer all they hear, each naming the other. */
const chatterboxes = () =>
  world([], {
    fallback: '@scribe Over to you.',
    server: { echo: 'after' },
    agents: [
      { name: 'helper', systemPrompt: 'You help.' },
      {
        name: 'scribe',
        systemPrompt: 'You note.',
        membrane: new MockMembrane([], { fallback: '@helper No, you.' }),
      },
    ],
  });

test('two agents that always answer each other stop after six turns each', async () => {
  const w = await chatterboxes();
  await w.say('general', 'Discuss.');
  await w.clock.advance(24 * HOUR);

  const by = (name) => w.events('turn:started').filter(({ agent }) => agent === name).length;
  expect([by('helper'), by('scribe')]).toEqual([7, 7]);
  expect(reached(w)).toContain('botTurns');
});

test('a pause stops such a pair with no model call', async () => {
  const w = await chatterboxes();
  await w.framework.pause('helper');
  await w.say('general', 'Discuss.');
  await w.clock.advance(HOUR);
  expect([w.requests.length, w.posts()]).toEqual([0, ['general: @helper No, you.']]);

  await w.framework.resume('helper').then(w.settle);
  expect(w.requests[0].text).toContain('Discuss.');
});

test("a bot's seventh message is held, across a crash too, and the host is told once", async () => {
  const w = await pestered();
  await w.say('general', 'Ping 8.', BOT).then(w.idle);
  expect(reached(w)).toEqual(['botTurns']);
  await w.crash({ downMs: 24 * HOUR }).then(w.idle);
  expect([turns(w), w.drops()]).toEqual([6, []]);

  await w.say('general', 'Carry on.', { ambient: true }).then(w.idle);
  expect(turns(w)).toBe(7);
  expect(w.requests[6].addedText).toMatch(/Ping 7.*Ping 8/s);
});

test.each([
  ['addresses the agent', (w) => w.say('general', 'Hi.')],
  ['writes with no tags', (w) => w.say('general', 'Hi.', { tags: [] })],
  ['is told of by a push', (w) => w.chat.push('Hi.', { channelId: 'general', tags: ['chat:from-human'] })],
])('a person who %s earns bots six more turns', async (_, speak) => {
  const w = await pestered();
  await speak(w).then(w.idle);
  await repeat(w, 7, () => w.say('general', 'Again.', BOT));

  expect([turns(w), reached(w)]).toEqual([13, ['botTurns', 'botTurns']]);
});

test('other channels neither suffer from a streak nor end it, and nor does an event', async () => {
  const w = await pestered();
  await w.say('random', 'Ping.', BOT).then(w.idle);
  await w.say('random', 'Hello.').then(w.idle);
  await w.chat.push('Deployed.', { channelId: 'general', tags: ['chat:ambient'] }).then(w.idle);

  expect([w.chat.texts('general').length, w.chat.texts('random').length]).toEqual([6, 2]);
  expect([reached(w), w.drops()]).toEqual([['botTurns'], []]);
});

test('the 121st turn in an hour that no person woke waits for the hour, across a crash too', async () => {
  const w = await world([], { fallback: skip() });
  await repeat(w, 122, (n) => w.chat.push(`Event ${n}.`));
  expect([turns(w), reached(w)]).toEqual([120, ['unpromptedTurns']]);
  await w.crash();
  await w.clock.advance(HOUR - 1);
  expect([turns(w), w.drops()]).toEqual([120, []]);

  await w.clock.advance(1);
  expect(w.requests[120].addedText).toMatch(/Event 121.*Event 122/s);
});

test('people and API input are neither held by that limit nor counted for it', async () => {
  const modules = [
    {
      name: 'cli',
      onProcess: () => ({ addMessages: [{ participant: 'ada', content: 'Hi.' }], requestInference: true }),
    },
  ];
  const w = await world([], { fallback: 'Yes.', modules, limits: { unpromptedTurns: 1 } });
  const people = async () => {
    await w.say('general', 'Hello?').then(w.idle);
    await w.ask('Hello?');
    await w.framework.pushEvent({ type: 'line', source: 'console' }).then(w.idle);
  };
  await people();
  await w.chat.push('Event.').then(w.idle);
  await people();

  expect([turns(w), reached(w)]).toEqual([7, []]);
});

test("a person's failed turn is tried again while that limit holds", async () => {
  const script = [
    skip(),
    call('channel_publish', { content: 'Looking.' }),
    { fail: new Error('bad') },
    'Found.',
  ];
  const w = await world(script, { limits: { unpromptedTurns: 1 } });
  await w.chat.push('Event.').then(w.idle);
  await w.say('general', 'Hello?');
  await w.clock.advance(1000);

  expect(w.chat.texts()).toEqual(['Looking.', 'Found.']);
});

test('a tool whose completion wakes the agent to call it again is cut off each hour, and the host is told', async () => {
  const job = tool({
    name: 'job',
    description: 'Runs a job.',
    run: () => w.framework.push('helper', { eventId: `job ${w.runs++}`, content: 'The job is done.' }),
  });
  const fallback = { calls: [{ name: 'job' }, { name: 'skip_reply' }] };
  const w = await world([], { tools: [job], fallback, limits: { unpromptedTurns: 5 } });
  await w.framework.schedule('helper', { name: 'hourly', message: 'Run the job.', everyMs: HOUR });
  for (let hour = 1; hour <= 24; hour++) {
    await w.clock.advance(HOUR);
    expect(w.runs).toBe(5 * hour);
  }

  expect(new Set(reached(w))).toEqual(new Set(['unpromptedTurns']));
});
