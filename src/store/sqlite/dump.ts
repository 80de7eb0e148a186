import type { Database } from 'better-sqlite3';
import type { Dump, Item } from '../dump.js';
import { assertCurrent, assertThere, openAsItIs } from './database.js';
import { loadDriver } from './driver.js';
import { VALUE } from './entries.js';
import { explain } from './errors.js';
import { lockFolder } from './folder.js';
import { History } from './history.js';
import { MIGRATIONS, versionAfter } from './migrations.js';
import { type Json, POSITION, prepareStatements, preparing, rowsOf } from './statements.js';

const UNDONE = 'nothing was moved';

/** Owns the store in `folder` while `work` reads it, and changes nothing in it. */
export async function withDump<T>(folder: string, work: (dump: Dump) => Promise<T>): Promise<T> {
  const Sqlite = await loadDriver();
  let lock: Database | undefined;
  let db: Database | undefined;
  try {
    // Locking would make the folder.
    assertThere(folder, UNDONE);
    lock = lockFolder(Sqlite, folder);
    const found = openAsItIs(Sqlite, folder, versionAfter(MIGRATIONS));
    db = found.db;
    assertCurrent(folder, found.version, UNDONE);
    return await work(dumpOf(db, folder));
  } catch (error) {
    throw db && !(error instanceof Sqlite.SqliteError) ? error : explain(error, folder);
  } finally {
    db?.close();
    lock?.close();
  }
}

/** Each query follows a primary key, so SQLite sorts nothing. A scope with no name was cleared. */
function prepare(db: Database) {
  const { column, tuples } = preparing(db);
  return {
    size: column<[], number>(`
      SELECT coalesce(sum(
        (SELECT count(*) FROM writes WHERE scope = named) + (SELECT count(*) FROM entries WHERE scope = named) +
        (SELECT count(*) FROM timeline WHERE ${rowsOf('named')})
      ), 0) FROM (SELECT id AS named FROM scopes WHERE name IS NOT NULL)`),
    scopes: tuples<[], [id: number, name: Json]>('SELECT id, name FROM scopes WHERE name IS NOT NULL'),
    writes: tuples<
      [scope: number],
      [seq: number, write: Json | null, fate: Json | null, own: number | null, position: number | null]
    >(
      `SELECT seq, json, fate, position, ${POSITION} FROM writes AS w LEFT JOIN bodies USING (seq) WHERE scope = ?`,
    ),
    entries: tuples<
      [scope: number],
      [kind: Json, key: Json, value: Json | null, id: number, due: number | null]
    >(`SELECT kind, key, ${VALUE}, id, due FROM entries WHERE scope = ?`),
  };
}

/** A value that is missing fails as one that is not JSON does. */
const parse = (text: Json | null) => JSON.parse(text ?? '');

function dumpOf(db: Database, folder: string): Dump {
  const sql = prepare(db);
  const statements = prepareStatements(db);
  const history = new History(statements);

  function* contentOf(scope: number): Iterable<Item> {
    for (const [seq, write, fate, own, position] of sql.writes.iterate(scope)) {
      yield {
        type: 'write',
        scope,
        seq,
        write: parse(write),
        fate: fate === null ? undefined : parse(fate),
        position: position ?? undefined,
        leftOut: own !== position,
      };
    }
    for (const row of history.rows(scope, 1, Infinity)) yield { type: 'row', scope, row };
    for (const [kind, key, value, order, due] of sql.entries.iterate(scope)) {
      const entry = { kind: parse(kind), key: parse(key), value: parse(value) };
      yield { type: 'entry', scope, ...entry, order, dueAt: due ?? undefined };
    }
  }

  return {
    size: sql.size.get() ?? 0,
    lastSeq: statements.lastSeq.get() ?? 0,
    *items() {
      try {
        for (const [scope, name] of sql.scopes.iterate()) {
          let empty = true;
          for (const item of contentOf(scope)) {
            empty = false;
            yield item;
          }
          if (!empty) yield { type: 'scope', scope, name: parse(name) };
        }
      } catch (error) {
        throw explain(error, folder);
      }
    },
  };
}
