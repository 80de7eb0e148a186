import type { Database } from 'better-sqlite3';
import type { Entry } from '../../core/store.js';
import { type Json, json, preparing } from './statements.js';

type At = [scope: number, kind: Json, key: Json];
type Put = [...At, id: number, due: number | null, value: Json | null];

/** The longest value that is kept beside its key. A search reads the whole of each entry that it passes. */
const SMALL = 800;
const IDS_AT_ONCE = 1_000_000;

const AT = 'scope = ? AND kind = ? AND key = ?';
export const VALUE =
  'coalesce(entries.json, (SELECT json FROM large_values WHERE large_values.id = entries.id))';
const UPSERT = `INSERT INTO entries (scope, kind, key, id, due, json) VALUES (?, ?, ?, ?, ?, ?)
  ON CONFLICT DO UPDATE SET json = excluded.json`;

function prepare(db: Database) {
  const { change, column, tuples } = preparing(db);
  return {
    reserveIds: column<[], number>(`
      INSERT INTO counters (name, value) VALUES ('entries', ${IDS_AT_ONCE})
      ON CONFLICT DO UPDATE SET value = value + excluded.value RETURNING value`),
    // To set `due`, even to what it is, would write a page of its index.
    putSmall: change<Put>(`${UPSERT} WHERE due IS excluded.due AND json IS NOT NULL`),
    put: change<Put>(`${UPSERT}, due = excluded.due`),
    addLarge: change<[...At, value: Json]>(
      `INSERT INTO large_values (id, json) VALUES ((SELECT id FROM entries WHERE ${AT}), ?)`,
    ),
    deleteLarge: change<At>(`DELETE FROM large_values WHERE id = (SELECT id FROM entries WHERE ${AT})`),
    delete: change<At>(`DELETE FROM entries WHERE ${AT}`),
    list: tuples<[kinds: Json, scope: number], [kind: Json, key: Json, value: Json]>(`
      SELECT kind, entries.key, ${VALUE} FROM json_each(?) AS wanted
      CROSS JOIN entries ON scope = ? AND kind = wanted.value ORDER BY wanted.key, entries.id`),
    lookup: tuples<[keys: Json, scope: number, kind: Json], [index: number, value: Json]>(`
      SELECT wanted.key, ${VALUE} FROM json_each(?) AS wanted
      CROSS JOIN entries ON scope = ? AND kind = ? AND entries.key = wanted.value`),
    dueScopes: column<[now: number], Json>(
      `SELECT name FROM entries INDEXED BY timed CROSS JOIN scopes ON scopes.id = scope
      WHERE due <= ? ORDER BY due, entries.id`,
    ),
    nextDue: column<[now: number], number>(
      'SELECT due FROM entries INDEXED BY timed WHERE due > ? ORDER BY due LIMIT 1',
    ),
  };
}

/** The keyed entries. Those of a scope lie together, so that a commit of several mostly writes one page. */
export class Entries {
  readonly #sql: ReturnType<typeof prepare>;
  /** The ids above `#lastId` and up to `#reserved` are unused, and no later owner will take them. */
  #lastId = 0;
  #reserved = 0;

  constructor(db: Database) {
    this.#sql = prepare(db);
  }

  put(scope: number, kind: string, key: string, value: unknown, due: number | null): void {
    const sql = this.#sql;
    const at: At = [scope, json(kind), json(key)];
    const id = this.#nextId();
    const text = json(value);
    const small = text.length <= SMALL;
    if (small && sql.putSmall.run(...at, id, due, text).changes) return;
    sql.deleteLarge.run(...at);
    sql.put.run(...at, id, due, small ? text : null);
    if (!small) sql.addLarge.run(...at, text);
  }

  delete(scope: number, kind: string, key: string): void {
    const at: At = [scope, json(kind), json(key)];
    this.#sql.deleteLarge.run(...at);
    this.#sql.delete.run(...at);
  }

  list(scope: number, kinds: readonly string[]): Entry[] {
    return this.#sql.list.all(json(kinds.map(json)), scope).map(([kind, key, value]) => ({
      kind: JSON.parse(kind),
      key: JSON.parse(key),
      value: JSON.parse(value),
    }));
  }

  /** One statement for all the keys, since outside a transaction each statement takes and frees a file lock. */
  lookup(scope: number, kind: string, keys: readonly string[]): unknown[] {
    const values: unknown[] = keys.map(() => undefined);
    for (const [index, value] of this.#sql.lookup.all(json(keys.map(json)), scope, json(kind)))
      values[index] = JSON.parse(value);
    return values;
  }

  due(now: number): { scopes: string[]; next?: number } {
    const scopes = [...new Set(this.#sql.dueScopes.all(now))].map((scope): string => JSON.parse(scope));
    const next = this.#sql.nextDue.get(now);
    return next === undefined ? { scopes } : { scopes, next };
  }

  /** For after a transaction that was rolled back, which may have been the one that reserved the ids. */
  forget(): void {
    this.#reserved = this.#lastId;
  }

  #nextId(): number {
    if (this.#lastId === this.#reserved) {
      this.#reserved = Number(this.#sql.reserveIds.get());
      this.#lastId = this.#reserved - IDS_AT_ONCE;
    }
    return ++this.#lastId;
  }
}
