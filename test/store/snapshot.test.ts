import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'earshot';
import { postgresStore } from 'earshot/postgres';
import { expect, test } from 'vitest';
import { PostgresSnapshot } from '../../src/store/postgres/snapshot.js';
import { SqliteSnapshot } from '../../src/store/sqlite/snapshot.js';
import { freshSchema } from '../postgres/server.js';
import { testPool } from '../postgres/setup-pool.js';
import { accept, onPostgres, opened, place, put, temporaryFolder } from './helpers.js';

function onSqlite() {
  const folder = temporaryFolder();
  return {
    store: sqliteStore(folder),
    snapshot: () => new SqliteSnapshot(folder),
    setFormat: (version) =>
      new Sqlite(join(folder, 'earshot.db')).exec(`PRAGMA user_version = ${version}`).close(),
  };
}

function inSchema() {
  const [pool, schema] = [testPool(), freshSchema()];
  return {
    store: postgresStore(pool, { schema }),
    snapshot: () => new PostgresSnapshot(pool, { schema }, new AbortController().signal),
    setFormat: (version) => pool.query(`UPDATE ${schema}.earshot_format SET version = ${version}`),
    leases: async () => (await pool.query(`SELECT FROM ${schema}.processes`)).rowCount,
  };
}

const somewhere = onPostgres ? inSchema : onSqlite;

test('a snapshot stays as the store was, while its owner goes on and restarts', async () => {
  const { store, snapshot } = somewhere();
  await (await opened(store)).commit([accept('x'), put('k', 1)]);
  const then = await opened(snapshot());
  await store.commit([place(1, 'x'), put('k', 2)]);
  await store.close();
  await store.open();
  await store.commit([put('k', 3)]);

  const seen = (reader) => Promise.all([reader.locate('s', ['x']), reader.lookup('s', 'k', ['k'])]);
  expect(await seen(then)).toEqual([[{}], [1]]);
  expect(await seen(await opened(snapshot()))).toEqual([[{ position: 1 }], [3]]);
});

test('it changes nothing, and holds no lease', async () => {
  const { store, snapshot, leases } = somewhere();
  await (await opened(store)).close();
  const reader = await opened(snapshot());
  for (const change of [reader.commit([put('k', 1)]), reader.claim('s'), reader.purge()])
    await expect(change).rejects.toThrow('opened only to be read');
  if (leases) expect(await leases()).toBe(0);
});

test('it refuses a newer format', async () => {
  const { store, snapshot, setFormat } = somewhere();
  await (await opened(store)).close();
  await setFormat(99);
  await expect(snapshot().open()).rejects.toMatchObject({ code: 'store-newer' });
});
