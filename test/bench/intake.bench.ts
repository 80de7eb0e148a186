import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { AgentFramework, type ChannelPort, sqliteStore } from 'earshot';
import { MockMembrane } from 'earshot/testing';
import { type Benchmark, figure, interleave, median, ratio, table, time } from './frame.js';

const IN_FLIGHT = 100;
const BATCHES_PER_SAMPLE = 100;
const ROUNDS = 15;
const TARGET = 0.5;
const MESSAGES = (ROUNDS + 1) * BATCHES_PER_SAMPLE * IN_FLIGHT;

/** The ids rise, as a chat service's do. */
const message = (n: number) => ({
  channelId: 'general',
  messageId: `${1_000_000_000 + n}`,
  author: { id: `user-${n % 20}`, name: `User ${n % 20}` },
  content: `Build ${n} has finished, and I am looking at its logs before we decide anything.`,
  tags: ['chat:ambient', 'chat:from-human'],
});

interface Taker {
  name: string;
  take(messages: ReturnType<typeof message>[]): unknown;
  /** Stops, and returns how many messages it has stored. */
  finish(): Promise<number>;
}

function bareLoop(folder: string): Taker {
  const db = new Database(join(folder, 'bare.db'));
  for (const pragma of [
    'journal_mode = WAL',
    'synchronous = NORMAL',
    'wal_autocheckpoint = 4000',
    'secure_delete = ON',
  ])
    db.pragma(pragma);
  db.exec('CREATE TABLE messages (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, json TEXT NOT NULL)');
  const insert = db.prepare('INSERT INTO messages (id, json) VALUES (?, ?)');
  return {
    name: 'A bare loop of batched inserts',
    take: db.transaction((messages) => {
      for (const each of messages) insert.run(each.messageId, JSON.stringify(each));
    }),
    async finish() {
      const count = db.prepare('SELECT count(*) FROM messages').pluck().get();
      db.close();
      return Number(count);
    },
  };
}

async function channelPort(folder: string): Promise<Taker> {
  const store = sqliteStore(join(folder, 'store'));
  let port: ChannelPort;
  const framework = await AgentFramework.create({
    store,
    membrane: new MockMembrane([]),
    agents: [{ name: 'helper', systemPrompt: 'You help in the team chat.' }],
    servers: [
      {
        id: 'chat',
        start(given) {
          port = given;
          port.register([{ id: 'general', label: 'general' }]);
        },
        publish: () => assert.fail('An ambient message was answered.'),
      },
    ],
  });
  await framework.start();
  return {
    name: 'earshot, through a channel port',
    take: (messages) => Promise.all(messages.map((each) => port.incoming(each))),
    async finish() {
      const unread = await store.unread('helper/~main', { lanes: [''], directWeight: 0, backlogWeight: 0 });
      await framework.stop();
      return unread.backlogCount;
    },
  };
}

export default {
  title: 'Taking in ambient messages on SQLite',
  async run() {
    const folder = mkdtempSync(join(tmpdir(), 'earshot-bench-'));
    try {
      const takers = [bareLoop(folder), await channelPort(folder)].map((taker) => ({ ...taker, sent: 0 }));
      const samples = await interleave(takers, ROUNDS, (taker) => {
        const batches = Array.from({ length: BATCHES_PER_SAMPLE }, () =>
          Array.from({ length: IN_FLIGHT }, () => message(taker.sent++)),
        );
        return time(BATCHES_PER_SAMPLE, () => taker.take(batches.shift() ?? []));
      });
      const violations = [];
      for (const { name, finish } of takers) {
        const stored = await finish();
        if (stored !== MESSAGES) violations.push(`${name} stored ${stored} of ${MESSAGES} messages.`);
      }
      const [bare = [], ours = []] = samples;
      const share = ratio(bare, ours);
      const rows = takers.map(({ name }, at) => {
        const each = median(samples[at] ?? []) / IN_FLIGHT;
        const verdict = `${figure(share, 2)} (${share >= TARGET ? 'met' : 'MISSED'})`;
        return [name, figure(1e6 / each), `${figure(each, 1)} µs`, at ? verdict : ''];
      });
      const head = ['Taker', 'Messages a second', 'Each', `Share of the bare rate (at least ${TARGET})`];
      const method = `Medians of ${ROUNDS} samples of ${BATCHES_PER_SAMPLE} batches of ${IN_FLIGHT}. Each database grew to ${figure(MESSAGES)} messages.`;
      return { output: [table([head, ...rows]), method], violations };
    } finally {
      rmSync(folder, { recursive: true });
    }
  },
} satisfies Benchmark;
