import assert from 'node:assert/strict';
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sqliteStore } from 'earshot';
import { moveToPostgres, postgresStore } from 'earshot/postgres';
import pg from 'pg';
import { binaries, freshSchema, startPostgres } from '../postgres/server.js';
import { type Benchmark, figure, interleave, median, table, time } from './frame.js';
import { Fleet, ROOMS, rate } from './postgres/fleet.js';
import { transactions } from './postgres/transactions.js';
import { TurnRig } from './turn-rig.js';

const MODEL_MS = 200;
const IN_FLIGHT = 8;
const TARGET = 2.5;
/** For each process, enough to keep its slots full. */
const CALLERS = 3 * IN_FLIGHT;
const SIZES = [0, 1000, 10_000];
const ROUNDS = 9;
const TURNS_PER_SAMPLE = 4;

/** Nearly every turn is in a conversation that has to be claimed and loaded first. */
async function scaling(url: string): Promise<string[]> {
  const rates = { channel: [] as number[], ask: [] as number[] };
  for (const size of [1, 3]) {
    await using fleet = new Fleet(url, MODEL_MS, IN_FLIGHT);
    await fleet.grow(size);
    let turns = 0;
    rates.channel.push(await rate(CALLERS * size, () => fleet.turn(0, 'channel', turns++ % ROOMS)));
    rates.ask.push(await rate(CALLERS * size, (caller) => fleet.turn(caller % size, 'ask', turns++)));
  }
  const row = (input: string, [one = 0, three = 0]: number[]) => [
    input,
    figure(one, 1),
    figure(three, 1),
    `${figure(three / one, 2)} (${three / one >= TARGET ? 'met' : 'MISSED'})`,
  ];
  return [
    table([
      ['Input', 'One process', 'Three', `Three / one (at least ${TARGET})`],
      row('Messages, all given to one process', rates.channel),
      row('Asks, spread evenly', rates.ask),
    ]),
    `Turns a second, with a model that takes ${MODEL_MS} ms and at most ${IN_FLIGHT} requests in flight per process.`,
  ];
}

async function ceiling(url: string): Promise<string> {
  await using fleet = new Fleet(url, 0, 64);
  await fleet.grow(3);
  const most = async (through: 'channel' | 'ask') =>
    figure(await rate(48, (caller) => fleet.turn(caller % 3, through, caller)));
  return `With a model that takes no time, three processes and the database on this one machine complete ${await most('channel')} turns a second for messages, and ${await most('ask')} for local asks.`;
}

/** A history is built on SQLite and moved, which is many times quicker. */
async function rigWith(size: number, pool: pg.Pool): Promise<TurnRig> {
  using folder = mkdtempDisposableSync(join(tmpdir(), 'earshot-bench-'));
  const builder = await TurnRig.start(sqliteStore(folder.path));
  while ((await builder.rows()) < size) await builder.ask();
  await builder.stop();
  const schema = freshSchema();
  await moveToPostgres(folder.path, pool, { schema });
  const rig = await TurnRig.start(postgresStore(pool, { schema }));
  assert.ok((await rig.rows()) >= size, 'The history was not moved.');
  return rig;
}

async function histories(pool: pg.Pool): Promise<string[]> {
  await using stack = new AsyncDisposableStack();
  const rigs: TurnRig[] = [];
  for (const size of SIZES) rigs.push(stack.adopt(await rigWith(size, pool), (rig) => rig.stop()));
  const rows = [['Through', ...SIZES.map((size) => `${figure(size)} rows`)]];
  for (const through of ['ask', 'channel'] as const) {
    const samples = await interleave(rigs, ROUNDS, async (rig) => {
      const before = rig.replies;
      const micros = await time(TURNS_PER_SAMPLE, rig[through]);
      assert.equal(rig.replies - before, TURNS_PER_SAMPLE, `A turn through ${through} gave no reply.`);
      return micros;
    });
    rows.push([through, ...samples.map((micros) => `${figure(median(micros) / 1000, 1)} ms`)]);
  }
  return [
    table(rows),
    `A turn of one tool call and one reply. Medians of ${ROUNDS} samples of ${TURNS_PER_SAMPLE} turns, during which each history grew by ${figure((await rigs[0]?.rows()) ?? 0)} rows.`,
  ];
}

export default {
  title: 'Several processes on PostgreSQL',
  async run() {
    if (!binaries) return { output: ['Skipped: PostgreSQL is not installed.'] };
    await using stack = new AsyncDisposableStack();
    const { url } = stack.adopt(
      await startPostgres({ fsync: 'on', shared_preload_libraries: 'pg_stat_statements' }),
      (server) => server.remove(),
    );
    const pool = stack.adopt(new pg.Pool({ connectionString: url }), (made) => made.end());
    await pool.query('CREATE EXTENSION pg_stat_statements');
    const [{ server_version }] = (await pool.query('SHOW server_version')).rows;
    return {
      output: [
        `PostgreSQL ${server_version} on loopback, with fsync on.`,
        ...(await transactions(pool, url)),
        ...(await scaling(url)),
        await ceiling(url),
        ...(await histories(pool)),
      ],
    };
  },
} satisfies Benchmark;
