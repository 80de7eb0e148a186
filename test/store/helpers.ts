import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { memoryStore, sqliteStore } from 'earshot';
import { postgresStore } from 'earshot/postgres';
import { onTestFinished } from 'vitest';
import { freshSchema } from '../postgres/server.js';
import { testPool } from '../postgres/setup-pool.js';

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'earshot-store-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const onPostgres = process.env.STORE === 'postgres';

/** The store that is compared with the one in memory, and all that this project tests. */
export const durableStore = () =>
  onPostgres ? postgresStore(testPool(), { schema: freshSchema() }) : sqliteStore(temporaryFolder());
export const stores = onPostgres ? { postgres: durableStore } : { memory: memoryStore, sqlite: durableStore };

/** PostgreSQL skips the seqs of a failed commit, so there only their order is compared. */
export function comparable(answers) {
  if (!onPostgres) return answers;
  const seqs = new Set([0]);
  JSON.stringify(answers, (key, value) => (key === 'seq' && seqs.add(value) ? 0 : value));
  const ranks = [...seqs].sort((a, b) => a - b);
  return JSON.parse(JSON.stringify(answers), (key, value) =>
    key === 'seq' ? ranks.indexOf(value) : key === 'through' ? 0 : value,
  );
}

export async function opened(store) {
  onTestFinished(() => store.close());
  await store.open();
  return store;
}

export const write = (id, fields = {}) => ({
  id,
  source: 'message',
  at: 1,
  content: [{ type: 'text', text: `text of ${id}` }],
  lane: '',
  backlog: false,
  weight: 10,
  ...fields,
});

export const row = (position, body = { kind: 'notice', text: 'note' }) => ({
  ...body,
  position,
  turn: 't',
  at: 2,
});

export const accept = (id, fields) => ({ op: 'accept', scope: 's', write: write(id, fields) });
export const append = (position, body) => ({ op: 'append', scope: 's', row: row(position, body) });
export const place = (position, id, fields) => append(position, { kind: 'write', write: write(id, fields) });
export const leaveOut = (position, lanes, through) =>
  append(position, { kind: 'left-out', lanes, through, count: 1 });
export const withdraw = (id) => ({ op: 'withdraw', scope: 's', id });
export const put = (key, value, fields) => ({ op: 'put', scope: 's', kind: 'k', key, value, ...fields });
export const remove = (key) => ({ op: 'delete', scope: 's', kind: 'k', key });

export const dropped = { kind: 'dropped', reason: 'heard', at: 3 };
export const setFate = (id) => ({ op: 'fate', scope: 's', id, fate: dropped });

export const everything = { lanes: ['', 'a', 'b'], directWeight: Infinity, backlogWeight: Infinity };
