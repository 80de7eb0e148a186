import { AgentFramework, memoryStore, tool } from 'earshot';
import { Latch, ManualClock, MockChannelServer, MockMembrane } from 'earshot/testing';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { asXmlModel } from './xml-model.js';

/** The scenarios run three times: with native tool calls, with a model that has none, and on PostgreSQL. */
export const XML = process.env.TOOL_MODE === 'xml';
export const POSTGRES = process.env.STORE === 'postgres';

// Spelled out, so that a bundler which knows the variable drops the `await`.
export const postgres =
  process.env.STORE === 'postgres' ? await import('./scenarios/on-postgres.js') : undefined;

/** How many worlds a test that tries many cases makes. On PostgreSQL each costs a schema and a connection. */
export const tries = (count) => (POSTGRES ? Math.ceil(count / 6) : count);

export const EVENTS = [
  'turn:started',
  'turn:ended',
  'wake:dropped',
  'request:finished',
  'request:retrying',
  'tool:started',
  'tool:finished',
  'skip:refused',
  'publish:settled',
  'draft:held',
  'speech',
  'context:changed',
  'branch:changed',
  'summary:ready',
  'approval:requested',
  'limit:reached',
  'paused',
  'resumed',
  'error',
];

/** A round that calls one tool, with any other fields of a round. */
export const call = (name, input = {}, more = {}) => ({ calls: [{ name, input }], ...more });
export const skip = (input = {}, more = {}) => call('skip_reply', input, more);
export const publish = (input, more = {}) => call('channel_publish', input, more);

/**
 * A started framework whose agent `helper` plays `script`, in `#general` and `#random`.
 *
 * Options: `agent` (merged into the agent), `channels`, `server` and `methods` (for the mock server), `fallback` and
 * `summary` (for the mock model), `deaf` (events that get no listener), and any option of the framework. The tool `work` waits for
 * the latch `world.work`, and counts its runs in `world.runs`.
 */
export async function world(script = [], given = {}) {
  const {
    channels = ['general', 'random'],
    server,
    methods,
    fallback,
    summary = 'Things were said.',
    deaf = [],
    ...options
  } = given;
  const store = options.store ?? (postgres ? await postgres.emptyStore() : memoryStore());
  const events = [];
  let life = { die() {} };

  const w = {
    store,
    clock: options.clock ?? new ManualClock(),
    // A shared store learns at the start which optional methods a server has.
    chat: Object.assign(new MockChannelServer('chat', { channels, ...server }), methods),
    membrane: new MockMembrane(script, { fallback, summary }),
    work: new Latch(),
    runs: 0,
    logs: [],
    framework: undefined,
    /** Set it to a function of a commit's changes that throws, and that commit fails. */
    beforeCommit: undefined,

    /** All but the requests for summaries. */
    get requests() {
      return w.membrane.requests.filter(({ purpose }) => purpose !== 'summary');
    },
    get summaries() {
      return w.membrane.summaries;
    },
    /** The events of one name so far, across restarts. */
    events: (name) => events.filter((each) => each.name === name).map(({ event }) => event),
    drops: () => w.events('wake:dropped').map(({ reason }) => reason),
    outcomes: () => w.events('turn:ended').map(({ outcome }) => outcome),
    /** Everything that landed, as `channel: text`. */
    posts: () =>
      w.chat.posts.map(
        ({ channelId, threadId, text }) => `${channelId}${threadId ? `/${threadId}` : ''}: ${text}`,
      ),
    say: (...message) => w.chat.say(...message),
    ask: (content, askOptions) => w.framework.ask('helper', content, askOptions),
    idle: () => w.framework.runUntilIdle(),
    /** Lets all happen that can without time passing, even while something is held open. */
    settle: () => w.clock.advance(0),

    /** A clean stop and a new start, `downMs` later, with any options changed. */
    async restart({ downMs = 0, ...changes } = {}) {
      await w.framework.stop();
      await w.clock.advance(downMs);
      await start(changes);
    },

    /** The process dies this instant, even inside `beforeCommit`. Follow it with `crash`. */
    die: () => life.die(),

    /** As `restart`, but the process dies: nothing more is stored, fired or emitted by it, and its lease ends. */
    async crash({ downMs = 0, ...changes } = {}) {
      life.die();
      await store.close();
      await w.clock.advance(downMs);
      await start(changes);
    },
  };

  const work = tool({
    name: 'work',
    description: 'Takes a while.',
    async run(_, { signal }) {
      w.runs++;
      await w.work.wait(signal);
      return 'worked';
    },
  });

  async function start(changes) {
    const { agent, tools = [], ...rest } = Object.assign(options, changes);
    const { agents = [{ name: 'helper', systemPrompt: 'You help.', ...agent }], membrane = w.membrane } =
      rest;
    const mine = mortal(w);
    life = mine;
    w.framework = await AgentFramework.create({
      servers: [w.chat],
      logger: pino({ level: 'debug' }, { write: (line) => w.logs.push(JSON.parse(line)) }),
      ...rest,
      membrane: XML ? asXmlModel(membrane) : membrane,
      agents: XML ? agents.map(inXmlMode) : agents,
      tools: [work, ...tools],
      store: mine.store,
      clock: mine.clock,
    });
    for (const name of EVENTS.filter((each) => !deaf.includes(each))) {
      w.framework.on(name, (event) => mine.alive && events.push({ name, event }));
    }
    await w.framework.start();
  }

  await start({});
  onTestFinished(async () => {
    const stopping = w.framework.stop();
    // Whatever a test left held open runs into the deadline of `stop`.
    for (let step = 0; step < 3; step++) await w.clock.advance(2000);
    await stopping;
  });
  return w;
}

const inXmlMode = ({ membrane, ...agent }) => ({
  ...agent,
  toolMode: 'xml',
  membrane: membrane && asXmlModel(membrane),
});

/** One process's view of the store and the clock, which can be cut off. */
function mortal(w) {
  const never = new Promise(() => {});
  const timers = new Set();
  const cutOff = (target) =>
    new Proxy(target, {
      get(_, name) {
        if (name === 'cluster') return target.cluster && cutOff(target.cluster);
        if (name === 'listen') return (listener) => target.listen(whileAlive(listener));
        if (typeof target[name] !== 'function') return target[name];
        return async (...args) => {
          if (life.alive && name === 'commit') await w.beforeCommit?.(...args);
          return life.alive ? target[name](...args) : never;
        };
      },
    });
  const whileAlive = (listener) =>
    new Proxy(listener, { get: (_, name) => (life.alive ? listener[name] : () => {}) });
  const life = {
    alive: true,
    die() {
      life.alive = false;
      for (const cancel of timers) cancel();
    },
    store: cutOff(w.store),
    clock: {
      now: () => w.clock.now(),
      after(ms, run) {
        if (!life.alive) return () => {};
        const cancel = w.clock.after(ms, run);
        timers.add(cancel);
        return () => timers.delete(cancel) && cancel();
      },
    },
  };
  return life;
}
