import { MembraneError } from 'earshot';
import { Latch, MockMembrane } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const HOUR = 60 * 60_000;
const DAY = 24 * HOUR;
/** The manual clock starts at 09:00 UTC. */
const UNTIL_MIDNIGHT = 15 * HOUR;

const costs = (tokens) => ({ usage: { inputTokens: tokens - 1, outputTokens: 1 } });
const reached = (w) => w.events('limit:reached').map(({ limit }) => limit);
const codeOf = (promise) =>
  promise.then(
    () => 'resolved',
    ({ code }) => code,
  );

/** A world with a server that makes requests of its own, through `w.infer`. */
async function inferring(script, options) {
  const ports = [];
  const server = {
    id: 'hub',
    start: (port) => void ports.push(port),
    publish: async () => ({ delivered: false }),
  };
  const w = await world(script, { servers: [server], ...options });
  const messages = [{ role: 'user', content: [{ type: 'text', text: 'Sum this up.' }] }];
  return Object.assign(w, { infer: (more) => ports.at(-1).infer({ messages, ...more }) });
}

describe('a daily budget', () => {
  const limits = { tokensPerDay: 1000 };

  test('holds twelve days of heartbeats to its tokens, through a crash', async () => {
    const perDay = new Map();
    const fallback = () => {
      const day = Math.floor(w.clock.now() / DAY);
      perDay.set(day, (perDay.get(day) ?? 0) + 1);
      return skip({}, costs(250));
    };
    const w = await world([], { fallback, limits });
    await w.framework.schedule('helper', { name: 'beat', message: 'Look around.', everyMs: HOUR / 2 });
    await w.clock.advance(5 * DAY);
    await w.crash();
    await w.framework.schedule('helper', { name: 'beat', message: 'Look around.', everyMs: HOUR / 2 });
    await w.clock.advance(7 * DAY);

    expect([...perDay.values()]).toEqual(Array(13).fill(4));
    expect(reached(w)).toEqual(Array(13).fill('tokensPerDay'));
  });

  test('leaves a dead key to the hourly try, and the host is told of that once', async () => {
    const w = await world([], {
      limits,
      fallback: { fail: new MembraneError('no credit', { permanent: true }) },
    });
    await w.framework.schedule('helper', { name: 'beat', message: 'Look around.', everyMs: HOUR / 2 });
    await w.clock.advance(DAY);

    expect([w.requests.length, w.events('paused').length, w.events('error').length]).toEqual([24, 1, 1]);
    expect(reached(w)).toEqual([]);
  });

  test('ends a turn between rounds, which goes on in its channel the next day', async () => {
    const w = await world([call('channel_publish', { content: 'Looking.' }, costs(1000)), 'Found.'], {
      limits,
    });
    await w.say('random', 'Find it.');
    await w.clock.advance(UNTIL_MIDNIGHT - 1);
    expect([w.requests.length, w.outcomes(), w.events('error')]).toEqual([1, ['limit'], []]);

    await w.clock.advance(1);
    expect(w.posts()).toEqual(['random: Looking.', 'random: Found.']);
  });

  test('is shared by conversations and not by agents, and a refused ask leaves no wake', async () => {
    const agents = ['helper', 'scribe'].map((name) => ({ name, systemPrompt: 'You help.' }));
    const w = await world([{ text: 'One.', ...costs(1000) }, 'Two.'], { agents, limits });
    await w.ask('One?', { conversation: 'ada' });

    expect(await codeOf(w.ask('Two?', { conversation: 'bob' }))).toBe('over-budget');
    expect(await w.framework.ask('scribe', 'Two?')).toEqual({ text: 'Two.' });
    await w.clock.advance(2 * DAY);
    expect(w.requests).toHaveLength(2);
  });

  test('stops a request that was waiting for its slot', async () => {
    const hold = new Latch();
    const w = await world([{ text: 'One.', hold, ...costs(1000) }], {
      fallback: 'Two.',
      limits: { ...limits, requestsInFlight: 1 },
    });
    const asks = ['ada', 'bob'].map((conversation) => codeOf(w.ask('Go.', { conversation })));
    await w.settle();
    hold.release();

    expect((await Promise.all(asks)).sort()).toEqual(['over-budget', 'resolved']);
  });

  test.each([undefined, { inputTokens: 0, outputTokens: 0 }, { inputTokens: 5, outputTokens: Number.NaN }])(
    'goes by an estimate when the usage is %j',
    async (usage) => {
      const w = await world([{ text: 'word '.repeat(5000), usage }], { limits: { tokensPerDay: 5000 } });
      await w.ask('Go.');

      expect(await codeOf(w.ask('More.'))).toBe('over-budget');
    },
  );

  test('counts a response whose caller left before its end', async () => {
    const hold = new Latch();
    const w = await world([{ text: 'word '.repeat(2000), hold }], { fallback: 'Free.', limits });
    const leaving = new AbortController();
    const asking = codeOf(w.ask('Go.', { signal: leaving.signal }));
    await hold.reached.then(w.settle);
    leaving.abort();
    await asking.then(w.idle);
    await w.crash();

    expect(await codeOf(w.ask('More.'))).toBe('over-budget');
  });

  test('counts a response that broke off, even if the host dies before the retry', async () => {
    const fail = new MembraneError('overloaded', { retryable: true });
    const w = await world([{ text: 'word '.repeat(2000), fail }], { fallback: 'Free.', limits });
    await w.say('general', 'Go.').then(w.settle);
    await w.crash().then(w.idle);

    expect([w.requests.length, w.outcomes()]).toEqual([1, ['limit']]);
  });

  const outside = [
    ['a summary', (w) => w.framework.compact('helper'), 'compaction-failed'],
    ["a server's request", (w) => w.infer(), 'over-budget'],
    ['a one-off agent', (w) => w.framework.runEphemeral('helper', 'Go.'), 'over-budget'],
  ];

  test.each(outside)('counts %s, and keeps the count', async (_, request) => {
    const w = await inferring(
      [
        { text: 'Hi.', ...costs(500) },
        { text: 'Done.', ...costs(500) },
      ],
      { limits, summary: { text: 'Short.', ...costs(500) } },
    );
    await w.ask('Hello.');
    await request(w);
    await w.crash();

    expect([await codeOf(w.ask('More.')), reached(w)]).toEqual(['over-budget', ['tokensPerDay']]);
  });

  test.each(outside)('refuses %s once it is spent', async (_, request, code) => {
    const w = await inferring([{ text: 'Hi.', ...costs(1000) }], { limits });
    await w.ask('Hello.');

    expect([await codeOf(request(w)), w.requests.length]).toEqual([code, 1]);
  });

  test('stops a one-off agent between its rounds', async () => {
    const w = await world([call('channel_list', {}, costs(1000))], { fallback: 'Free.', limits });

    await expect(w.framework.runEphemeral('helper', 'Go.')).rejects.toThrow('tokensPerDay');
  });

  test("counts a server's request that the server gives up after reading its text", async () => {
    const w = await inferring([{ text: 'word '.repeat(2000) }], { fallback: 'Free.', limits });
    const leaving = new AbortController();
    await codeOf(w.infer({ signal: leaving.signal, onText: () => leaving.abort() }));

    expect(await codeOf(w.infer())).toBe('over-budget');
  });
});

describe('requests in flight', () => {
  const limits = { requestsInFlight: 1 };

  test('are 64 at most, and the host is told when a line begins', async () => {
    const hold = new Latch();
    const w = await world([], { fallback: { text: 'Done.', hold } });
    const asks = Array.from({ length: 70 }, (_, n) => w.ask('Go.', { conversation: `user ${n}` }));
    await w.settle();
    expect([w.requests.length, reached(w)]).toEqual([64, ['requestsInFlight']]);

    hold.release();
    expect(await Promise.all(asks)).toEqual(Array(70).fill({ text: 'Done.' }));
  });

  test('go to each agent in turn, however many conversations one has', async () => {
    const hold = new Latch();
    const agents = ['helper', 'scribe'].map((name) => ({ name, systemPrompt: 'You help.' }));
    const w = await world([], { agents, limits, fallback: { text: 'Done.', hold } });
    for (const agent of ['helper', 'scribe']) {
      for (const conversation of 'abc') await w.settle(w.framework.ask(agent, 'Go.', { conversation }));
    }
    hold.release();
    await w.idle();

    expect(w.requests.map(({ agent, conversation }) => agent[0] + conversation).join(' ')).toBe(
      'ha hb sa hc sb sc',
    );
  });

  test("go to a conversation before the rest of a server's flood", async () => {
    const hold = new Latch();
    const w = await inferring([], { limits, fallback: { text: 'Done.', hold } });
    const all = [w.infer(), w.infer(), w.infer(), w.infer(), w.ask('Go.')];
    await w.settle();
    hold.release();
    await Promise.all(all);

    expect(w.requests.map(({ purpose }) => purpose)).toEqual([
      'server',
      'server',
      'turn',
      'server',
      'server',
    ]);
  });

  const never = () => new Promise(() => {});
  const overloaded = { fail: new MembraneError('overloaded', { retryable: true, retryAfterMs: HOUR }) };

  test.each([
    ['fails', { fail: new Error('bad') }],
    ['waits for a retry', overloaded],
    ['is waiting for its tool', call('work')],
  ])('do not count a turn that %s', async (_, round) => {
    const w = await world([round, 'Mine.'], { limits });
    void codeOf(w.ask('Go.', { conversation: 'ada' }));
    await w.settle();

    expect(await w.ask('Go.', { conversation: 'bob' })).toEqual({ text: 'Mine.' });
  });

  test.each([
    ['a turn', (w, signal) => w.ask('Go.', { conversation: 'ada', signal })],
    ["a server's request", (w, signal) => w.infer({ signal })],
    ['a one-off agent', (w, signal) => w.framework.runEphemeral('helper', 'Go.', { signal })],
  ])(
    'lose and gain no slot when %s is given up, in line or with a model that never ends',
    async (_, start) => {
      const mock = new MockMembrane([{ text: 'Mine.', hold: new Latch() }]);
      let calls = 0;
      const stuck = { [Symbol.asyncIterator]: () => ({ next: never }) };
      const membrane = { stream: (request) => (calls++ === 0 ? stuck : mock.stream(request)) };
      const w = await inferring([], { limits, membrane });
      const [flying, waiting] = [new AbortController(), new AbortController()];
      for (const { signal } of [flying, waiting]) await w.settle(void codeOf(start(w, signal)));
      for (const controller of [waiting, flying]) await w.settle(controller.abort());
      for (const conversation of ['bob', 'eve']) await w.settle(codeOf(w.ask('Go.', { conversation })));

      expect(mock.requests.map(({ conversation }) => conversation)).toEqual(['bob']);
    },
  );
});
