import type { Database } from 'better-sqlite3';
import type { Row, Write } from '../../core/records.js';
import { searchText, termsOf } from '../../core/search.js';
import type { Hit, Place, SearchQuery } from '../../core/store.js';
import { SLICE, type Source, START, sliceAfter } from '../documents.js';
import type { History } from './history.js';
import { preparing } from './statements.js';

type At = [scope: number, position: number, seq: number];

/** Taking a term out rewrites its page, so a slice of that is smaller than one of indexing. */
const SWEPT_TERMS = 1000;

function prepare(db: Database) {
  const { change, column, tuples } = preparing(db);
  return {
    last: tuples<[scope: number], [id: number, position: number, seq: number]>(
      'SELECT id, position, seq FROM documents WHERE scope = ? ORDER BY position DESC, seq DESC LIMIT 1',
    ),
    first: tuples<[scope: number], [id: number, position: number, seq: number]>(
      `SELECT id, position, seq FROM documents WHERE scope = ? ORDER BY position, seq LIMIT ${SLICE.documents}`,
    ),
    at: column<At, number>('SELECT id FROM documents WHERE scope = ? AND position = ? AND seq = ?'),
    before: column<At, number>(
      'SELECT id FROM documents WHERE scope = ? AND (position, seq) < (?, ?) ORDER BY position DESC, seq DESC LIMIT 1',
    ),
    add: change<At>('INSERT INTO documents (scope, position, seq) VALUES (?, ?, ?)'),
    delete: change<[id: number]>('DELETE FROM documents WHERE id = ?'),
    addTerms: change<[id: number | bigint, terms: string]>('INSERT INTO terms (rowid, text) VALUES (?, ?)'),
    deleteTerms: change<[id: number, terms: string]>(
      "INSERT INTO terms (terms, rowid, text) VALUES ('delete', ?, ?)",
    ),
    // FTS5 seeks only to a bound that is an integer, and the driver binds a number as a float.
    match: tuples<
      [terms: string, above: bigint, through: bigint, limit: number],
      [position: number, seq: number]
    >(`
      SELECT position, seq FROM terms CROSS JOIN documents ON id = terms.rowid
      WHERE terms MATCH ? AND terms.rowid > ? AND terms.rowid <= ? ORDER BY terms.rowid DESC LIMIT ?`),
  };
}

/** A term is only letters, digits and emoji, and begins with a digit here, so FTS5 can read none as syntax. */
function scoped(scope: number, text: string): string[] {
  return Array.from(termsOf(text), (term) => `${scope}x${term}`);
}

/** The full-text index. It lags behind the timeline, and catches up when it is searched or the store is quiet. */
export class SearchIndex {
  /** Indexes one slice of a scope. Returns whether more may follow. */
  readonly advance: (scope: number) => boolean;
  /** Takes one slice of a cleared scope out. Returns whether there was any. */
  readonly sweep: (scope: number) => boolean;
  readonly #sql: ReturnType<typeof prepare>;
  readonly #history: History;
  /** The scopes that may lag by a slice or more. */
  readonly #behind = new Set<number>();

  constructor(db: Database, history: History) {
    this.#sql = prepare(db);
    this.#history = history;
    this.advance = db.transaction((scope: number) => this.#advance(scope));
    this.sweep = db.transaction((scope: number) => this.#sweep(scope));
  }

  noteAppended(scope: number, { kind, position }: Row): void {
    if (kind === 'left-out' || position % SLICE.documents === 0) this.#behind.add(scope);
  }

  /** Returns whether any scope was behind. */
  advanceAny(): boolean {
    const [scope] = this.#behind;
    if (scope !== undefined) this.advance(scope);
    return scope !== undefined;
  }

  search(scope: number, { text, from, before, limit }: SearchQuery): Hit[] {
    const terms = scoped(scope, text).join(' ');
    if (!terms) return [];
    const lastBefore = ({ position, seq }: Place) => BigInt(this.#sql.before.get(scope, position, seq) ?? 0);
    return this.#sql.match
      .all(terms, lastBefore({ position: from, seq: 0 }), lastBefore(before), limit)
      .map(([position, seq]) =>
        seq ? { position, seq, write: this.#history.write(seq) } : { position, seq },
      );
  }

  /** Follows a change of what is at a place, if that is indexed already. */
  change(scope: number, { position, seq }: Place, old: Row | Write, next?: Row): void {
    const id = this.#sql.at.get(scope, position, seq);
    if (id === undefined) return;
    this.#remove(scope, id, old);
    if (next) this.#add(scope, id, searchText(next));
  }

  #advance(scope: number): boolean {
    const source: Source = {
      rows: (from, to) => this.#history.rows(scope, from, to),
      writes: (query) => this.#history.writes(scope, query),
    };
    const last = this.#sql.last.get(scope);
    const { documents, full } = sliceAfter(source, last ? { position: last[1], seq: last[2] } : START);
    for (const { hit, text } of documents)
      this.#add(scope, this.#sql.add.run(scope, hit.position, hit.seq).lastInsertRowid, text);
    if (!full) this.#behind.delete(scope);
    return full;
  }

  #sweep(scope: number): boolean {
    this.#behind.delete(scope);
    const documents = this.#sql.first.all(scope);
    let terms = 0;
    for (const [id, position, seq] of documents) {
      const [old] = seq ? [this.#history.write(seq)] : this.#history.rows(scope, position, position);
      if (old) terms += this.#remove(scope, id, old);
      this.#sql.delete.run(id);
      if (terms >= SWEPT_TERMS) break;
    }
    return documents.length > 0;
  }

  #add(scope: number, id: number | bigint, text: string): void {
    const terms = scoped(scope, text);
    if (terms.length > 0) this.#sql.addTerms.run(id, terms.join(' '));
  }

  /** The index keeps no text, so it must be told the terms that a document had. Returns their number. */
  #remove(scope: number, id: number, old: Row | Write): number {
    const terms = scoped(scope, searchText(old));
    if (terms.length > 0) this.#sql.deleteTerms.run(id, terms.join(' '));
    return terms.length;
  }
}
