import { AgentFramework, MembraneError, memoryStore } from 'earshot';
import { Latch, MockMembrane } from 'earshot/testing';
import { describe, expect, test, vi } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

const refusal = (code, message) => ({ code, message: expect.stringMatching(message) });

describe('an agent', () => {
  test('with no model is refused by name', async () => {
    const options = { store: memoryStore(), agents: [{ name: 'helper', systemPrompt: '' }] };

    await expect(AgentFramework.create(options)).rejects.toMatchObject(
      refusal('invalid-option', /"helper" has no model/),
    );
  });

  test('that does not exist is refused with the names of those that do', async () => {
    const w = await world([], { agents: ['ada', 'bob'].map((name) => ({ name, systemPrompt: '' })) });

    await expect(w.ask('Hello?')).rejects.toMatchObject(refusal('unknown-agent', /"helper".*ada, bob/));
  });

  test('in XML tool mode offers its tools in the prompt', async () => {
    const w = await world(['Hi.'], { agent: { toolMode: 'xml' } });
    await w.ask('Hello?');

    expect([w.requests[0].tools, w.requests[0].system]).toEqual([
      [],
      expect.stringContaining('Takes a while'),
    ]);
  });

  test("has its own limits before the framework's", async () => {
    const agents = [
      { name: 'helper', systemPrompt: '', limits: { roundsPerTurn: 2 } },
      { name: 'scribe', systemPrompt: '' },
    ];
    const w = await world([], { agents, limits: { roundsPerTurn: 3 }, fallback: call('channel_list') });
    for (const { name } of agents) await w.framework.ask(name, 'Go.');

    expect(w.events('turn:ended').map(({ rounds }) => rounds)).toEqual([2, 3]);
  });

  test('that the host removed finds its timer waiting when it returns', async () => {
    const w = await world([skip({ wake_in_seconds: 60 }), 'Back.']);
    await w.say('general', 'Later.').then(w.idle);
    await w.restart({ agents: [{ name: 'scribe', systemPrompt: '' }], downMs: 60_000 });
    await w.settle();
    expect([w.posts(), w.events('error')]).toEqual([[], []]);
    await w.restart({ agents: undefined });
    await w.idle();

    expect(w.posts()).toEqual(['general: Back.']);
  });
});

describe('a restart keeps', () => {
  test("the numbering of drafts, and a turn's receipt", async () => {
    const w = await world([
      publish({ content: '42' }, { text: 'One.' }),
      { hold: new Latch() },
      'Two.',
      skip(),
    ]);
    await w.say('general', 'Go.').then(w.settle);
    await w.restart();
    await w.idle();
    await w.say('general', 'Well?').then(w.idle);

    expect(w.requests.at(-1).addedText).toMatch(/\[delivered\] to #general; held draft d1 .*, draft d2 /);
  });

  test('a post that waits for its retry, though nothing else is left to do', async () => {
    const w = await world(['Hi.']);
    w.chat.refuseNext({ retryAfterMs: 5000 });
    await w.say('general', 'Hello?').then(w.settle);
    await w.restart();
    await w.clock.advance(4999);
    expect(w.posts()).toEqual([]);
    await w.clock.advance(1);

    expect(w.posts()).toEqual(['general: Hi.']);
  });

  test('the back-off after a failed turn', async () => {
    const w = await world([{ fail: new Error('down') }, 'Hi.']);
    await w.say('general', 'Hello?').then(w.idle);
    await w.restart();
    await w.clock.advance(999);
    expect(w.posts()).toEqual([]);
    await w.clock.advance(1);

    expect(w.posts()).toEqual(['general: Hi.']);
  });

  test('pinned notes', async () => {
    const w = await world();
    await w.framework.pin('helper', 'door', 'It sticks.');
    await w.restart();

    expect(await w.framework.unpin('helper', 'door')).toBe(true);
  });

  test("an agent's pause, which gets one try and is not announced again", async () => {
    const w = await world([], { fallback: { fail: new MembraneError('bad key', { permanent: true }) } });
    await w.say('general', 'Hello?').then(w.idle);
    await w.restart();
    await w.clock.advance(3_599_999);

    expect([w.requests.length, w.events('paused').length]).toEqual([2, 1]);
  });

  test('the watermarks', async () => {
    const w = await world(['Hi.', { fail: new Error('down') }]);
    const marks = async () => {
      const agent = await w.framework.getAgent('helper');
      return [agent.getAnsweredWatermark(), agent.getConsumedWatermark()];
    };
    expect(await marks()).toEqual([0, 0]);
    await w.ask('One?');
    await w.ask('Two?').catch(() => {});
    await w.restart();

    expect(await marks()).toEqual([1, 3]);
  });
});

describe('an ask', () => {
  test('that is answered is not emitted as speech too', async () => {
    const w = await world(['Hi.']);
    await w.ask('Hello?');

    expect(w.events('speech')).toEqual([]);
  });

  test('whose caller died and whose turn said nothing emits nothing', async () => {
    const w = await world([call('work'), skip()]);
    void w.ask('Hello?');
    await w.work.reached;
    await w.crash();
    await w.idle();

    expect([w.outcomes(), w.events('speech')]).toEqual([['silent'], []]);
  });

  test('that is given up while it waits does not disturb the running turn', async () => {
    const w = await world([call('work'), 'Done.']);
    const caller = new AbortController();
    const asks = Promise.allSettled([w.ask('First?'), w.ask('Second?', { signal: caller.signal })]);
    await w.work.reached;
    caller.abort();
    w.work.release();

    expect(await asks).toMatchObject([{ value: { text: 'Done.' } }, { status: 'rejected' }]);
  });

  test('that is given up tells the model why its request was aborted', async () => {
    const w = await world([{ hold: new Latch() }]);
    const caller = new AbortController();
    const asked = w.ask('Hello?', { signal: caller.signal }).catch(() => {});
    await w.settle();
    caller.abort();
    await asked;

    expect(w.requests[0].signal.reason).toMatchObject(refusal('aborted', /caller/));
  });

  test('that a stop cuts short rejects at once, and says why', async () => {
    const w = await world([call('work')]);
    const asked = w.ask('Hello?').catch((error) => error);
    await w.work.reached;
    await w.framework.stop();

    expect(await asked).toMatchObject(refusal('not-running', /stopping/));
  });

  /** Holds the commit that carries the answer, and stops the framework meanwhile. */
  async function stoppedWhileStoring() {
    const commit = new Latch();
    const w = await world([
      () => {
        w.beforeCommit = () => commit.wait();
        return 'Hi.';
      },
    ]);
    const asked = w.ask('Hello?');
    await commit.reached;
    return { w, commit, asked, stopping: w.framework.stop() };
  }

  test.each([0, 2000])('whose answer is stored %i ms after a stop still gets it', async (ms) => {
    const { w, commit, asked, stopping } = await stoppedWhileStoring();
    await w.clock.advance(ms);
    commit.release();
    await stopping;

    expect(await asked).toEqual({ text: 'Hi.' });
  });
});

describe('unloading', () => {
  /** The conversations whose claims were released, in order. */
  async function watched(limits, script = []) {
    const w = await world(script, { limits, fallback: 'Fine.' });
    const release = vi.spyOn(w.store, 'release');
    const visit = async (...keys) => {
      for (const conversation of keys) await w.ask('Hello?', { conversation }).then(w.settle);
    };
    return { w, visit, unloaded: () => release.mock.calls.map(([{ scope }]) => scope.split('/')[1]) };
  }

  test('takes the one that has been idle longest, once there are too many', async () => {
    const { visit, unloaded } = await watched({ idleConversations: 2 });
    await visit('a', 'b', 'a');
    expect(unloaded()).toEqual([]);
    await visit('c');

    expect(unloaded()).toEqual(['b']);
  });

  test('spares the one that was used last', async () => {
    const { visit, unloaded } = await watched({ idleConversations: 0 });
    await visit('a', 'a', 'b');

    expect(unloaded()).toEqual(['a']);
  });

  test.each([
    ['a post to try again', ['Hi.'], (w) => w.chat.refuseNext({ retryAfterMs: 5000 })],
    ['a wake that waits', [{ fail: new Error('down') }, 'Hi.'], () => {}],
    ['a turn', [{ fail: new MembraneError('busy', { retryable: true }) }, 'Hi.'], () => {}],
  ])('spares one that was idle and now has %s', async (_, script, prepare) => {
    const { w, unloaded } = await watched({ idleConversations: 1 }, script);
    await w.framework.getAgent('helper');
    prepare(w);
    await w.say('general', 'Hello?').then(w.settle);
    for (const key of ['a', 'b']) await w.framework.getAgent('helper', key).then(w.settle);
    await w.clock.advance(5000);

    expect([unloaded()[0], w.posts()]).toEqual(['a', ['general: Hi.']]);
  });

  test('leaves every view of it current', async () => {
    const { w, visit } = await watched({ idleConversations: 0 });
    const views = [await w.framework.getAgent('helper', 'a'), await w.framework.getAgent('helper', 'a')];
    await visit('b', 'a');

    expect(views.map((view) => view.getAnsweredWatermark())).toEqual([1, 1]);
  });

  test('leaves no timer of it behind after a stop', async () => {
    const { w, visit } = await watched({ idleConversations: 0 }, [skip({ wake_in_seconds: 60 })]);
    await visit('a', 'b');
    await w.framework.stop();

    expect(w.clock.pending).toBe(0);
  });
});

test('what is due in a conversation that was looked at before the start waits for the start', async () => {
  const w = await world([skip({ wake_in_seconds: 60 })]);
  await w.ask('Later.');
  await w.framework.stop();
  await w.clock.advance(60_000);
  const membrane = new MockMembrane([skip()]);
  const agents = [{ name: 'helper', systemPrompt: 'You help.' }];
  const framework = await AgentFramework.create({ store: w.store, clock: w.clock, membrane, agents });
  await framework.getAgent('helper');
  await w.settle();
  expect(membrane.requests).toEqual([]);
  await framework.start();
  await framework.runUntilIdle();
  await framework.stop();

  expect(membrane.requests).toHaveLength(1);
});

test('a stopped framework loads no conversation', async () => {
  const w = await world();
  await w.framework.stop();

  await expect(w.framework.getAgent('helper')).rejects.toMatchObject(refusal('not-running', /stopped/));
});

describe('timers', () => {
  const reminder = (w, name, seconds) =>
    w.framework.schedule('helper', { name, at: new Date(w.clock.now() + seconds * 1000), message: name });

  test('that came due while the host was down fire in the order of their times', async () => {
    const w = await world([skip()]);
    for (const seconds of [20, 30, 10]) await reminder(w, `after-${seconds}`, seconds);
    await w.restart({ downMs: 60_000 });
    await w.idle();

    expect(w.requests[0].text).toMatch(/after-10.*after-20.*after-30/s);
  });

  test('fire on time after an earlier one is cancelled, and the last leaves no alarm', async () => {
    const w = await world([skip()]);
    for (const seconds of [10, 20, 30]) await reminder(w, `after-${seconds}`, seconds);
    await w.framework.unschedule('helper', 'after-10');
    await w.clock.advance(20_000);
    await w.framework.unschedule('helper', 'after-30');

    expect([w.requests.length, w.clock.pending]).toEqual([1, 0]);
  });
});

test('each change of branch has a name of its own, and tells the host that the context changed', async () => {
  const w = await world(['Hi.']);
  await w.ask('Hello?');
  const fork = async () => (await w.framework.branches.fork('helper')).name;

  expect([await fork(), await fork()]).toEqual(['~1', '~2']);
  expect(w.events('context:changed')).toMatchObject([{ reason: 'branch' }, { reason: 'branch' }]);
});

test('forks at the newest row, one after another, store no more as they go on', async () => {
  const w = await world([], { fallback: 'Hi.' });
  const sizes = new Set();
  for (let round = 0; round < 3; round++) {
    await w.ask('Hello?');
    await w.framework.branches.fork('helper', { name: `b${round}` });
    const [{ value }] = await w.store.entries('helper/~main', ['branch']);
    sizes.add(JSON.stringify({ ...value, parent: undefined }).length);
  }

  expect(sizes.size).toBe(1);
});

test('an ask that is given up before its turn leaves nothing in the inbox', async () => {
  const w = await world([call('work'), 'Done.']);
  const caller = new AbortController();
  const first = w.ask('First?');
  await w.work.reached;
  const second = w.ask('Never mind.', { signal: caller.signal, steer: true }).catch(() => {});
  await w.settle();
  caller.abort();
  w.work.release();
  await Promise.all([first, second]);

  expect(w.requests[1].text).not.toContain('Never mind.');
});

test('an ask whose answer the store lost during a stop rejects', async () => {
  const commit = new Latch();
  const w = await world([
    () => {
      w.beforeCommit = () => commit.wait().then(() => Promise.reject(new Error('disk full')));
      return 'Hi.';
    },
  ]);
  const asked = w.ask('Hello?').catch((error) => error);
  await commit.reached;
  const stopping = w.framework.stop();
  await w.clock.advance(2000);
  commit.release();
  await stopping;

  expect(await asked).toMatchObject(refusal('not-running', /before the answer was stored/));
});

test('a conversation commits nothing empty', async () => {
  const w = await world([publish({ content: 'Hi.' }), skip()]);
  w.beforeCommit = vi.fn();
  await w.say('general', 'Go.').then(w.idle);

  expect(Math.min(...w.beforeCommit.mock.calls.map(([changes]) => changes.length))).toBeGreaterThan(0);
});
