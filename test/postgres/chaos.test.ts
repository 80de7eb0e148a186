import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { postgresStore } from 'earshot/postgres';
import { expect, it, onTestFinished, vi } from 'vitest';
import { seeded } from '../bench/random.js';
import { bundled } from '../crash/bundle.js';
import { read } from '../crash/log.js';
import { AUDIT, audited } from './chaos-audit.js';
import { startPostgres } from './server.js';
import { testPool } from './setup-pool.js';

/** Only `keyed` has `honoursKey`. */
const SERVERS = ['plain', 'keyed'];
const ROOMS = 450;
const CONVERSATIONS = 1000;
const INPUTS_PER_FAULT = 700;
const SENDERS = 24;

const { program, newFolder } = bundled(new URL('chaos-child.ts', import.meta.url));
const until = (check) => vi.waitFor(check, { timeout: 90_000, interval: 100 });

/** Input goes round the conversations: one in ten is asked, and the rest are the rooms of the two servers. */
function inputOf(number) {
  const n = number % CONVERSATIONS;
  if (n % 10 === 9) return { number, kind: 'ask', place: `user-${n}` };
  const room = n - Math.floor(n / 10);
  const server = SERVERS[room % 2];
  const kind = number % 13 === 0 ? 'timer' : 'message';
  return { number, kind, server, place: `${server}-${Math.floor(room / 2)}` };
}

/** The processes, and the world that sends them input. */
class Hosts {
  up = new Set();
  inputs = [];
  accepted = 0;
  #random = seeded(1);
  #over = false;

  constructor(url, folder) {
    this.plan = { url, folder, rooms: ROOMS };
    onTestFinished(() => {
      this.#over = true;
    });
  }

  async start(name, servers) {
    const child = fork(program(), [JSON.stringify({ ...this.plan, name, servers })], { execArgv: [] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const exit = once(child, 'exit');
    const waiting = new Map();
    child.on('message', ({ id, accepted }) => waiting.get(id)?.(accepted));
    const answer = (id) =>
      Promise.race([new Promise((resolve) => waiting.set(id, resolve)), exit.then(() => false)]);
    const host = {
      name,
      servers,
      child,
      exit,
      call(message) {
        const id = randomUUID();
        child.send({ id, ...message }, () => {});
        return answer(id);
      },
      /** Resolves as the signal strikes, in the middle of a request and of posts. Its callers then give up on it. */
      strike: async (signal) => {
        await host.call({ signal });
        this.up.delete(host);
        for (const resolve of waiting.values()) resolve(false);
      },
    };
    expect(await answer('started'), `${name} did not start`).not.toBe(false);
    this.up.add(host);
    return host;
  }

  /** Sends the next inputs, and sets off `fault` once a fifth of them are accepted. */
  async during(fault) {
    const end = this.inputs.length + INPUTS_PER_FAULT;
    const due = Promise.withResolvers();
    const sender = async () => {
      while (this.inputs.length < end) {
        const input = { ...inputOf(this.inputs.length), at: Date.now() + 1500 };
        this.inputs.push(input);
        await this.#send(input);
        if (++this.accepted % INPUTS_PER_FAULT === INPUTS_PER_FAULT / 5) due.resolve();
      }
    };
    await Promise.all([due.promise.then(fault), ...Array.from({ length: SENDERS }, sender)]);
  }

  /** Like a real sender, it tries again with the same id, at any process, until one accepts. */
  async #send(input) {
    while (!this.#over) {
      const able = [...this.up].filter(
        ({ servers }) => input.kind !== 'message' || servers.includes(input.server),
      );
      if (await able[Math.floor(this.#random() * able.length)]?.call({ input })) return;
      await setTimeout(100);
    }
  }
}

const answersIn = (text) => [...text.matchAll(/\(A(\d+)\)/g)].map(([, number]) => Number(number));
const repeated = (items) => [...Map.groupBy(items, (item) => item)].flatMap(([, same]) => same.slice(1));
const distinct = (items, by) => [...new Map(items.map((item) => [by(item), item])).values()];

it('loses and repeats nothing in 1,000 conversations through a kill, a freeze and a restart', async () => {
  const database = await startPostgres();
  onTestFinished(() => database.remove());
  const pool = testPool({ connectionString: database.url });
  const count = async (rows) => Number((await pool.query(`SELECT count(*) FROM ${rows}`)).rows[0].count);
  const store = postgresStore(pool);
  await store.open();
  await store.close();
  await pool.query(AUDIT);

  const folder = newFolder();
  const hosts = new Hosts(database.url, folder);
  const [a, b] = await Promise.all([
    hosts.start('a', SERVERS),
    hosts.start('b', SERVERS),
    // Its posts travel to the others.
    hosts.start('c', []),
  ]);
  const takenOver = ({ name }) =>
    until(async () =>
      expect(await count(`earshot.processes JOIN leases ON lease = name AND process = '${name}'`)).toBe(0),
    );

  await hosts.during(async () => {
    await a.strike('SIGKILL');
    await Promise.all([takenOver(a), hosts.start('d', SERVERS)]);
  });
  await hosts.during(async () => {
    await b.strike('SIGSTOP');
    await takenOver(b);
    b.child.kill('SIGCONT');
    hosts.up.add(b);
  });
  await hosts.during(async () => {
    const before = read(folder, 'refusal').length;
    await database.stop({ crash: true });
    await until(() => expect(read(folder, 'refusal').length).toBeGreaterThan(before));
    await database.start();
  });

  // Every wake, timer, cut turn and unsettled post has a due time. What is left of them is reported below.
  const unfinished = () => count('earshot.entries WHERE due IS NOT NULL');
  await until(async () => expect(await unfinished()).toBe(0)).catch(() => {});
  for (const { child } of hosts.up) child.disconnect();
  for (const { exit } of hosts.up) expect(await exit).toEqual([0, null]);

  const { inputs } = hosts;
  const changes = await audited(pool);
  const scopes = [...new Set(changes.map(({ scope }) => scope))];
  const drafts = [];
  await store.open();
  for (const scope of scopes)
    for (const { value } of await store.entries(scope, ['draft'])) drafts.push({ scope, ...value });
  await store.close();

  const requests = read(folder, 'request');
  const replies = distinct(read(folder, 'reply'), ({ number, text }) => `${number} ${text}`);
  const handed = read(folder, 'post');
  // A server with `honoursKey` lands the same key once. The other lands all that it is handed.
  const posts = distinct(handed, (post) => (post.server === 'keyed' ? post.key + post.text : post));
  const answers = [
    ...posts.flatMap(({ room, text }) => answersIn(text).map((number) => ({ number, place: room }))),
    ...replies.flatMap(({ number, text }) =>
      answersIn(text).includes(number) ? { number, place: inputs[number].place } : [],
    ),
  ];
  const answered = new Set(answers.map(({ number }) => number));
  // Without `honoursKey`, a post that was cut on its way is not sent again, whether or not it landed.
  const held = drafts.filter(({ reason, scope }) => reason === 'unknown' && scope.includes('plain-'));
  const inDrafts = new Set(held.flatMap(({ text }) => answersIn(text)));
  const wasTold = ({ scope, id }) =>
    requests.some(({ conversation, bounced }) => scope === `helper/${conversation}` && bounced.includes(id));
  // An ask that rejects is withdrawn. If the model had read it, its repeat is a second question.
  const refused = new Set(read(folder, 'refusal').map(({ number }) => number));
  const wasAskedAnew = ({ kind, number }) => kind === 'ask' && refused.has(number);

  const faults = {
    commitsWithoutHolding: changes.filter(({ writer, holder }) => writer !== holder),
    unanswered: inputs.filter(({ number }) => !answered.has(number) && !inDrafts.has(number)),
    answeredTwice: repeated(answers.map(({ number }) => number)).map((number) => inputs[number]),
    heardTwice: requests
      .flatMap(({ questions }) => repeated(questions).map((number) => inputs[number]))
      .filter((input) => !wasAskedAnew(input)),
    misdirected: answers.filter(({ number, place }) => inputs[number].place !== place),
    otherDrafts: drafts.filter((draft) => !held.includes(draft)),
    draftsWithNoBounce: held.filter((draft) => !wasTold(draft)),
    invalidRequests: read(folder, 'problem'),
    otherErrors: read(folder, 'error').filter(({ code }) => !code?.startsWith('store-')),
  };
  expect(Object.entries(faults).filter(([, found]) => found.length > 0)).toEqual([]);
  expect(await unfinished()).toBe(0);

  // The faults met work in flight, so none of the above holds only for want of a chance to fail.
  expect(scopes).toHaveLength(CONVERSATIONS);
  expect(new Set(changes.map(({ writer }) => writer))).toEqual(new Set(['a', 'b', 'c', 'd']));
  expect(changes.some(({ writer, scope }) => writer === 'c' && scope.includes('plain-'))).toBe(true);
  expect(read(folder, 'resumed').length).toBeGreaterThanOrEqual(2);
  expect(handed.length).toBeGreaterThan(posts.length);
  expect(new Set([...inDrafts].map((number) => answered.has(number)))).toEqual(new Set([true, false]));
}, 300_000);
