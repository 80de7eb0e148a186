// What the harness needs to play a scenario on PostgreSQL, where a call to the store takes real time.
import { postgresStore } from 'earshot/postgres';
import pg from 'pg';
import { afterAll, inject, onTestFinished } from 'vitest';

/** Beats come in real time, so they are further apart than any test is long. */
export const NO_BEATS = { leaseMs: 3_600_000, beatMs: 1_200_000 };
const TABLES = ['processes', 'letters', 'scopes', 'cleared', 'writes', 'timeline', 'entries', 'documents'];

const pool = new pg.Pool({ connectionString: inject('postgresUrl'), max: 30 });
afterAll(() => pool.end());

const inUse = new Set<string>();
const schemas = new WeakMap();
const calls = new Set<Promise<unknown>>();
/** The stores that may have a notification on its way. */
const notified = new Set();

/** A store on one of this worker's schemas, which are emptied since that is quicker than making one. */
export async function emptyStore() {
  const schema = `worker_${process.env.VITEST_POOL_ID}_${inUse.size}`;
  inUse.add(schema);
  await pool.query(`DO $$ BEGIN IF to_regnamespace('${schema}') IS NOT NULL THEN
    ${TABLES.map((table) => `DELETE FROM ${schema}.${table};`).join(' ')}
  END IF; END $$`);
  const store = watched(postgresStore(pool, { schema, ...NO_BEATS }));
  schemas.set(store, schema);
  onTestFinished(async () => {
    inUse.delete(schema);
    await store.close();
  });
  return store;
}

/** A store whose calls a manual clock waits for. */
export function watched(store) {
  const watch = (target) =>
    new Proxy(target, {
      get(_, name) {
        const member = target[name];
        if (name === 'cluster') return watch(member);
        if (typeof member !== 'function') return member;
        return (...args) => {
          const call = member.apply(target, args);
          const done = () => {
            calls.delete(call);
            if (notifies(name, args)) notified.add(store);
          };
          if (call) calls.add(call);
          call?.then(done, done);
          return call;
        };
      },
    });
  return watch(store);
}

const notifies = (method, [changes]) =>
  method === 'release' ||
  method === 'take' ||
  (method === 'commit' && changes.some(({ op }) => op === 'tell'));

/** Waits for the calls in flight and the notifications on their way. Resolves with whether there were any. */
export async function awaitStores() {
  // A connection gets its notifications before the answer to a later query. A closed store gets none.
  for (const store of notified) watched(store).cluster.receive();
  notified.clear();
  return (await Promise.allSettled(calls)).length > 0;
}

/** Whether any table of the store has this text. */
export async function holds(store, text) {
  const rows = TABLES.map((table) => `SELECT t::text FROM ${schemas.get(store)}.${table} t`).join(
    ' UNION ALL ',
  );
  return (
    (await pool.query(`SELECT FROM (${rows}) AS found (row) WHERE strpos(row, $1) > 0`, [text])).rowCount > 0
  );
}
