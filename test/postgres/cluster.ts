import { AgentFramework, tool } from 'earshot';
import { postgresStore } from 'earshot/postgres';
import { Latch, ManualClock, MockChannelServer, MockMembrane } from 'earshot/testing';
import { pino } from 'pino';
import { onTestFinished, vi } from 'vitest';
import { freshSchema } from './server.js';
import { testPool } from './setup-pool.js';

const EVENTS = [
  'turn:started',
  'turn:ended',
  'wake:dropped',
  'speech',
  'approval:requested',
  'limit:reached',
  'paused',
  'resumed',
  'error',
];

/** The store's routines after which there may be more to happen. */
const CHANGING = ['apply', 'taken', 'claim', 'release', 'revoke_tickets', 'release_tickets'];

/** A store option: only notifications move work, so what passes with it did not wait for a beat. */
export const NO_BEAT = { beatMs: 600_000 };

/** Resolves once `check` no longer throws. */
export const until = (check) => vi.waitFor(check, { timeout: 10_000, interval: 5 });

/**
 * Started frameworks `a`, `b`, … on one fresh schema, each with its own pool and its own mock server `chat`. They
 * share the clock, the model that plays `script`, and the tool `work`, which waits for the latch `work`.
 *
 * Options: `processes` (2), `store` (for `postgresStore`), `agent`, `channels`, `server`, `render`, `fallback`, and any option
 * of the framework. `join(options)` adds a process. No lease runs out until the test says so.
 */
export async function cluster(script = [], { processes = 2, fallback, ...common } = {}) {
  const c = {
    schema: freshSchema(),
    pool: testPool(),
    clock: new ManualClock(),
    membrane: new MockMembrane(script, { fallback, summary: 'Things were said.' }),
    work: new Latch(),
    /** The process of each run of `work`, and of each request. */
    runs: [],
    askers: [],
    all: [],
    log: [],
    landed: [],
    changes: 0,

    get requests() {
      return c.membrane.requests.filter(({ purpose }) => purpose !== 'summary');
    },
    /** The events of one name so far, each with its `process`. */
    events: (name) => c.log.filter((each) => each.name === name).map(({ event }) => event),
    drops: () => c.events('wake:dropped').map(({ reason }) => reason),
    outcomes: () => c.events('turn:ended').map(({ outcome }) => outcome),
    errors: () => c.events('error').map(({ error }) => error.message),
    posts: () => c.landed.map(({ channelId, text }) => `${channelId}: ${text}`),

    async join(options) {
      const name = String.fromCharCode(97 + c.all.length);
      c[name] = await member(c, name, { ...common, ...options });
      return c[name];
    },

    /** Starts a turn in `#general`, and resolves once it has come to `latch` in whichever process took it. */
    async busy(latch = c.work) {
      await c.a.say('general', 'Start.');
      await latch.reached;
      const holder = c[c.askers.at(-1)];
      return { holder, other: c.all.find((p) => p !== holder) };
    },

    /** Lets all happen that can without time passing, even while something is held open. It needs beats. */
    async settle() {
      for (let before = -1; before !== c.changes;) {
        before = c.changes;
        for (let round = 0; round < 2; round++) await Promise.all(c.all.map((p) => p.rest()));
      }
    },
    async advance(ms) {
      await c.settle();
      await c.clock.advance(ms);
      await c.settle();
    },
  };
  for (let n = 0; n < processes; n++) await c.join();
  return c;
}

async function member(c, name, given) {
  const {
    channels = ['general', 'random'],
    server,
    render,
    agent,
    tools = [],
    store: settings,
    ...options
  } = given;
  const pool = testPool({ max: 5 });
  const store = postgresStore(pool, { schema: c.schema, beatMs: 20, leaseMs: 1_800_000, ...settings });
  const chat = Object.assign(new MockChannelServer('chat', { channels, ...server }), {
    posts: c.landed,
    render,
  });
  const traps = [];
  let state = 'up';
  let frozen = null;
  let busy = 0;
  let beats = 0;

  const p = {
    name,
    store,
    chat,
    framework: undefined,
    /** While it is set, no notification reaches the process. */
    deaf: false,
    say: (...message) => chat.say(...message),
    ask: (content, askOptions) => p.framework.ask('helper', content, askOptions),

    /** Its lease runs out this instant. */
    expire: () =>
      c.pool.query(`UPDATE ${c.schema}.processes SET expires = clock_timestamp() WHERE name = $1`, [
        store.cluster.self,
      ]),
    /** Nothing more is stored, fired or emitted by it, and its lease runs out. */
    async crash() {
      state = 'dead';
      await p.expire();
    },
    /** Its timers and its calls of the database stand still until `thaw`, and its lease runs out. */
    async freeze() {
      frozen = new Latch();
      await p.expire();
    },
    thaw() {
      frozen?.release();
      frozen = null;
    },
    /** Each of its calls of the database fails until `reconnect`. */
    disconnect() {
      state = 'away';
    },
    reconnect() {
      state = 'up';
    },
    async stop() {
      state = 'stopped';
      await p.framework.stop();
    },
    /** Holds its next call of a routine whose arguments have `text`, `before` it is sent or `after` it has run. */
    hold(when, routine, text = '') {
      const latch = new Latch();
      traps.push({ when, routine, text, latch });
      return latch;
    },

    /** Resolves after its next beat, once it has no call under way. */
    async rest() {
      const before = beats;
      while (state === 'up' && !frozen && (beats === before || busy > 0)) await c.pool.query('SELECT');
    },
  };

  const { listen } = store.cluster;
  store.cluster.listen = (listener) =>
    listen({
      ...listener,
      beat(recovered) {
        listener.beat(recovered);
        beats++;
      },
    });

  const { connect } = pool;
  // Making a connection takes longer than a beat, so it counts from when it is asked for.
  pool.connect = () => {
    busy++;
    return connect.call(pool).catch((error) => {
      busy--;
      throw error;
    });
  };
  pool.on('release', () => busy--);
  // The lease keeps one connection.
  busy--;
  pool.on('connect', (client) => {
    const { query, emit } = client;
    client.emit = (event, ...rest) =>
      event === 'notification' && p.deaf ? false : emit.call(client, event, ...rest);
    client.query = async (call) => {
      const routine = /\.(\w+)\(/.exec(call.text)?.[1];
      const pass = async (when) => {
        const at = traps.findIndex(
          (trap) => trap.when === when && trap.routine === routine && String(call.values).includes(trap.text),
        );
        busy--;
        if (at >= 0) await traps.splice(at, 1)[0].latch.wait();
        busy++;
        await frozen?.wait();
        if (state === 'dead' || state === 'away') throw new Error('Connection terminated unexpectedly');
      };
      await pass('before');
      if (CHANGING.includes(routine)) c.changes++;
      const result = await query.call(client, call);
      if (CHANGING.includes(routine)) c.changes++;
      await pass('after');
      return result;
    };
  });

  const work = tool({
    name: 'work',
    description: 'Takes a while.',
    async run(_, { signal }) {
      c.runs.push(name);
      await c.work.wait(signal);
      return 'worked';
    },
  });
  p.framework = await AgentFramework.create({
    agents: [{ name: 'helper', systemPrompt: 'You help.', ...agent }],
    servers: [chat],
    logger: pino({ level: 'silent' }),
    membrane: {
      stream(request) {
        if (request.purpose !== 'summary') c.askers.push(name);
        return c.membrane.stream(request);
      },
    },
    ...options,
    tools: [work, ...tools],
    store,
    clock: {
      now: () => c.clock.now(),
      after(ms, run) {
        let cancelled = false;
        const fire = () => cancelled || state === 'dead' || run();
        const cancel = c.clock.after(ms, () => (frozen ? frozen.wait().then(fire) : fire()));
        return () => {
          cancelled = true;
          cancel();
        };
      },
    },
  });
  for (const each of EVENTS) {
    p.framework.on(each, (event) => {
      if (state !== 'dead') c.log.push({ name: each, event: { ...event, process: name } });
    });
  }
  c.all.push(p);
  onTestFinished(async () => {
    state = 'dead';
    p.thaw();
    await p.framework.stop();
  });
  await p.framework.start();
  return p;
}
