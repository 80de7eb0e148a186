import type { Database } from 'better-sqlite3';
import { STAGING } from '../../core/scopes.js';
import type { ConversationsQuery } from '../../core/store.js';
import { boundsOf } from '../listing.js';
import { type Json, preparing, rowsOf } from './statements.js';

/** The id of a scope that has never had anything. No table has it. */
const NONE = 0;
const REMEMBERED = 2000;
const SWEPT_AT_ONCE = 1000;

function prepare(db: Database) {
  const { change, column } = preparing(db);
  const some = `LIMIT ${SWEPT_AT_ONCE}`;
  return {
    id: column<[name: Json], number>('SELECT id FROM scopes WHERE name = ?'),
    conversations: column<[ReturnType<typeof boundsOf> & { limit: number }], Json>(`
      SELECT name FROM scopes WHERE name > max(:after, :above) AND name < :below
        AND instr(name, '/') > 0 AND instr(name, '/') <> instr(name, '${STAGING}')
      ORDER BY name LIMIT :limit`),
    add: change<[name: Json]>('INSERT INTO scopes (name) VALUES (?)'),
    setName: change<[name: Json | null, id: number]>('UPDATE scopes SET name = ? WHERE id = ?'),
    untime: change<[id: number]>('UPDATE entries SET due = NULL WHERE scope = ? AND due IS NOT NULL'),
    cleared: column<[], number>('SELECT id FROM scopes WHERE name IS NULL LIMIT 1'),
    sweepWrites: column<[id: number], number>(`DELETE FROM writes WHERE scope = ? RETURNING seq ${some}`),
    /** The last body stays as NULL, so that its `seq` is not used again. */
    deleteBody: change<[seq: number]>(
      'DELETE FROM bodies WHERE seq = ? AND seq < (SELECT max(seq) FROM bodies)',
    ),
    clearBody: change<[seq: number]>('UPDATE bodies SET json = NULL WHERE seq = ?'),
    sweepEntries: column<[id: number], number>(`DELETE FROM entries WHERE scope = ? RETURNING id ${some}`),
    deleteLargeValue: change<[entry: number]>('DELETE FROM large_values WHERE id = ?'),
    sweepRest: [
      `DELETE FROM timeline WHERE ${rowsOf(':id')} ${some}`,
      `DELETE FROM left_out WHERE scope = :id ${some}`,
      'DELETE FROM scopes WHERE id = :id',
    ].map((sql) => change<[{ id: number }]>(sql)),
  };
}

/** The names of scopes. Clearing or moving one changes only its name, so it is atomic and quick at any size. */
export class Scopes {
  /** Deletes one slice of what a cleared scope had, and at last the scope. */
  readonly sweep: (id: number) => void;
  readonly #sql: ReturnType<typeof prepare>;
  readonly #known = new Map<string, number>();

  constructor(db: Database) {
    const sql = prepare(db);
    this.#sql = sql;
    this.sweep = db.transaction((id: number) => {
      const seqs = sql.sweepWrites.all(id);
      for (const seq of seqs) if (!sql.deleteBody.run(seq).changes) sql.clearBody.run(seq);
      if (seqs.length > 0) return;
      const entries = sql.sweepEntries.all(id);
      for (const entry of entries) sql.deleteLargeValue.run(entry);
      if (entries.length === 0) sql.sweepRest.some((statement) => statement.run({ id }).changes > 0);
    });
  }

  idOf(name: string): number {
    const known = this.#known.get(name);
    if (known !== undefined) return known;
    const id = this.#sql.id.get(JSON.stringify(name));
    if (id === undefined) return NONE;
    if (this.#known.size >= REMEMBERED) this.forget();
    this.#known.set(name, id);
    return id;
  }

  conversations(agent: string | undefined, query: ConversationsQuery): string[] {
    const names = this.#sql.conversations.all({ ...boundsOf(agent, query), limit: query.limit });
    return names.map((name) => JSON.parse(name));
  }

  make(name: string): number {
    return this.idOf(name) || Number(this.#sql.add.run(JSON.stringify(name)).lastInsertRowid);
  }

  clear(id: number): void {
    this.#sql.setName.run(null, id);
    this.#sql.untime.run(id);
    this.forget();
  }

  rename(from: string, to: string): void {
    this.#sql.setName.run(JSON.stringify(to), this.idOf(from));
    this.forget();
  }

  /** A scope that waits to be swept. */
  cleared(): number | undefined {
    return this.#sql.cleared.get();
  }

  /** For when a name may have changed, as by a transaction that was rolled back. */
  forget(): void {
    this.#known.clear();
  }
}
