// The two ends of a move.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { sqliteStore } from 'earshot';
import { temporaryFolder } from '../store/helpers.js';

export const unpack = (name) =>
  gunzipSync(readFileSync(new URL(`../store/fixture/v1.${name}.gz`, import.meta.url)));

/** A copy of the stored-format fixture, which has every kind of record. */
export function fixtureFolder() {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'earshot.db'), unpack('db'));
  return folder;
}

/** A closed SQLite store that has had these commits. */
export async function folderWith(...commits) {
  const folder = temporaryFolder();
  const store = sqliteStore(folder);
  await store.open();
  for (const changes of commits) await store.commit(changes);
  await store.close();
  return folder;
}

export const exists = async (pool, schema) =>
  (await pool.query('SELECT FROM pg_namespace WHERE nspname = $1', [schema])).rowCount > 0;
