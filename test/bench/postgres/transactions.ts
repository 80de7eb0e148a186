import { setTimeout } from 'node:timers/promises';
import type { Pool } from 'pg';
import { figure, table } from '../frame.js';
import { Fleet } from './fleet.js';

const TURNS = 50;
const IDLE_MS = 3000;
/** Long enough for what follows an answer, such as the commit that settles its post. */
const REST_MS = 20;

/**
 * Each call of the store is one statement and one transaction, and only one that writes takes a transaction id.
 * `pg_stat_database` would not do: a connection reports there up to ten seconds late.
 */
async function counters(pool: Pool) {
  const { rows } = await pool.query(`SELECT pg_snapshot_xmax(pg_current_snapshot())::text::float8 AS writes,
    (SELECT sum(calls)::float8 FROM pg_stat_statements WHERE query LIKE 'SELECT * FROM "%') AS calls`);
  return { writes: rows[0].writes, reads: rows[0].calls - rows[0].writes, seconds: performance.now() / 1000 };
}

async function during(pool: Pool, work: () => Promise<unknown>) {
  const before = await counters(pool);
  await work();
  const { writes, reads, seconds } = await counters(pool);
  return { writes: writes - before.writes, reads: reads - before.reads, seconds: seconds - before.seconds };
}

/** What one turn costs the database when it has no other to share a commit with. */
export async function transactions(pool: Pool, url: string): Promise<string[]> {
  await using fleet = new Fleet(url, 0, 8);
  // The first process holds both conversations before there is a second.
  await fleet.grow(1);
  await fleet.turn(0, 'channel', 0);
  await fleet.turn(0, 'ask', 0);
  await fleet.grow(2);
  const idle = await during(pool, () => setTimeout(IDLE_MS));

  const cases = {
    'A message, in the process that holds its conversation': () => fleet.turn(0, 'channel', 0),
    'A message, in another process': () => fleet.turn(1, 'channel', 0),
    'A message, in a conversation that nobody holds': (n: number) => fleet.turn(0, 'channel', n + 1),
    'A local ask': () => fleet.turn(0, 'ask', 0),
    'A forwarded ask': () => fleet.turn(1, 'ask', 0),
  };
  const rows = [['Turn', 'Writes', 'Reads', 'Transactions']];
  for (const [name, turn] of Object.entries(cases)) {
    const used = await during(pool, async () => {
      for (let n = 0; n < TURNS; n++) await turn(n).then(() => setTimeout(REST_MS));
    });
    const each = (of: 'writes' | 'reads') => (used[of] - (idle[of] * used.seconds) / idle.seconds) / TURNS;
    const [writes, reads] = [each('writes'), each('reads')];
    rows.push([name, ...[writes, reads, writes + reads].map((value) => figure(value, 1))]);
  }
  const [writes, reads] = [idle.writes, idle.reads].map((count) => figure(count / idle.seconds / 2, 1));
  return [
    table(rows),
    `Means of ${TURNS} turns of one request, one at a time, with two processes up. What an idle process does is taken off: ${writes} writes and ${reads} reads a second.`,
  ];
}
