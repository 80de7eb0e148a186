import type { Database } from 'better-sqlite3';
import { type Row, senderIdOf, type Write } from '../../core/records.js';
import type {
  Change,
  ConversationsQuery,
  Entry,
  FoundWrite,
  Hit,
  SearchQuery,
  Unread,
  UnreadQuery,
  UnreadWrite,
  WriteStatus,
  WritesQuery,
} from '../../core/store.js';
import { erasedRow } from '../erased.js';
import { makesScope } from '../listing.js';
import { duplicateWrite, notEmpty, notNext, notUnread } from '../refusals.js';
import { takeNewest, takeWeight } from '../weight.js';
import { Entries } from './entries.js';
import { History } from './history.js';
import { Scopes } from './scopes.js';
import { SearchIndex } from './search-index.js';
import { type Json, json, prepareStatements, type Statements } from './statements.js';

/** The reads and changes of a store, on an open database. */
export class Tables {
  readonly #commit: (changes: readonly Change[]) => void;
  readonly #sql: Statements;
  readonly #scopes: Scopes;
  readonly #entries: Entries;
  readonly #history: History;
  readonly #index: SearchIndex;

  constructor(db: Database) {
    this.#sql = prepareStatements(db);
    this.#scopes = new Scopes(db);
    this.#entries = new Entries(db);
    this.#history = new History(this.#sql);
    this.#index = new SearchIndex(db, this.#history);
    this.#commit = db.transaction((changes: readonly Change[]) => {
      for (const change of changes) this.#apply(change);
    });
  }

  commit(changes: readonly Change[]): void {
    try {
      this.#commit(changes);
    } catch (error) {
      this.#scopes.forget();
      this.#entries.forget();
      throw error;
    }
  }

  entries(scope: string, kinds: readonly string[]): Entry[] {
    return this.#entries.list(this.#scopes.idOf(scope), kinds);
  }

  lookup(scope: string, kind: string, keys: readonly string[]): unknown[] {
    return this.#entries.lookup(this.#scopes.idOf(scope), kind, keys);
  }

  due(now: number): { scopes: string[]; next?: number } {
    return this.#entries.due(now);
  }

  conversations(agent: string | undefined, query: ConversationsQuery): string[] {
    return this.#scopes.conversations(agent, query);
  }

  unread(name: string, query: UnreadQuery): Unread {
    const sql = this.#sql;
    const scope = this.#scopes.idOf(name);
    const direct = [];
    const backlog = [];
    let backlogCount = 0;
    for (const lane of query.lanes.map(json)) {
      if (!sql.occupied.get(scope, lane)) continue;
      direct.push(readLane(sql.oldestDirect, scope, lane));
      const count = sql.countBacklog.get({ scope, lane }) ?? 0;
      if (count > 0) backlog.push(readLane(sql.newestBacklog, scope, lane));
      backlogCount += count;
    }
    return {
      direct: takeWeight(direct, query.directWeight).map(({ seq, write }) => ({ seq, write })),
      backlog: takeNewest(backlog, query.backlogWeight).map(({ seq, write }) => ({ seq, write })),
      backlogCount,
    };
  }

  locate(scope: string, ids: readonly string[]): (WriteStatus | undefined)[] {
    return ids.map((id) => {
      const found = this.#sql.status.get(this.#scopes.idOf(scope), json(id));
      if (!found) return undefined;
      const [, position, fate] = found;
      const status: WriteStatus = {};
      if (position !== null) status.position = position;
      if (fate !== null) status.fate = JSON.parse(fate);
      return status;
    });
  }

  rows(scope: string, from: number, to: number): Row[] {
    return [...this.#history.rows(this.#scopes.idOf(scope), from, to)];
  }

  writes(scope: string, query: WritesQuery): UnreadWrite[] {
    return [...this.#history.writes(this.#scopes.idOf(scope), query)];
  }

  find(name: string, by: { id: string } | { messageId: string }): FoundWrite[] {
    const scope = this.#scopes.idOf(name);
    const ids = 'id' in by ? [json(by.id)] : this.#sql.sentAs.all(json(by.messageId), scope);
    const found = ids.flatMap((id) => {
      const [seq, position = null] = this.#sql.status.get(scope, id) ?? [];
      const write = seq !== undefined && this.#history.write(seq);
      if (!write) return [];
      return position === null ? { seq, write } : { seq, write, position };
    });
    return found.sort((a, b) => a.seq - b.seq);
  }

  scopesWith(messageId: string): string[] {
    return this.#sql.scopesWith.all(json(messageId)).map((name) => JSON.parse(name));
  }

  /** Indexes one more slice of the scope, and searches if that was the last. */
  search(name: string, query: SearchQuery): Hit[] | undefined {
    const scope = this.#scopes.idOf(name);
    return this.#index.advance(scope) ? undefined : this.#index.search(scope, query);
  }

  /** Removes one slice of what cleared scopes had. Returns whether there was any. */
  sweep(): boolean {
    const scope = this.#scopes.cleared();
    if (scope === undefined) return false;
    // A document is taken out of the index by its text, so the index goes first.
    if (!this.#index.sweep(scope)) this.#scopes.sweep(scope);
    return true;
  }

  /** Does one slice of the work that commits put off. Returns whether there was any. */
  tidy(): boolean {
    return this.sweep() || this.#index.advanceAny();
  }

  #apply(change: Change): void {
    const sql = this.#sql;
    const scope = makesScope(change) ? this.#scopes.make(change.scope) : this.#scopes.idOf(change.scope);
    switch (change.op) {
      case 'accept': {
        const { id, lane, backlog } = change.write;
        const messageId = senderIdOf(change.write);
        const message = messageId === undefined ? null : json(messageId);
        const seq = sql.addBody.run(json(change.write)).lastInsertRowid;
        const added = sql.addWrite.run(scope, json(id), seq, json(lane), backlog ? 1 : 0, message).changes;
        if (!added) throw duplicateWrite(change.scope, id);
        break;
      }
      case 'withdraw': {
        const seq = this.#unreadSeq(scope, json(change.id));
        if (seq === undefined) break;
        sql.deleteWrite.run(scope, json(change.id));
        sql.clearBody.run(seq);
        break;
      }
      case 'fate':
        sql.setFate.run(json(change.fate), scope, json(change.id));
        break;
      case 'append':
        this.#append(scope, change.scope, change.row);
        break;
      case 'erase':
        this.#erase(scope, json(change.id));
        break;
      case 'replace': {
        const [old] = this.#history.rows(scope, change.row.position, change.row.position);
        if (old?.kind === change.row.kind) this.#replace(scope, old, change.row);
        break;
      }
      case 'clear':
        this.#scopes.clear(scope);
        break;
      case 'move':
        if (sql.hasHistory.get({ scope })) throw notEmpty(change.scope);
        this.#scopes.clear(scope);
        this.#scopes.rename(change.from, change.scope);
        break;
      case 'put':
        this.#entries.put(scope, change.kind, change.key, change.value, change.dueAt ?? null);
        break;
      case 'delete':
        this.#entries.delete(scope, change.kind, change.key);
        break;
    }
  }

  #erase(scope: number, id: Json): void {
    const [seq, position] = this.#sql.status.get(scope, id) ?? [];
    if (seq === undefined) return;
    const [row] = position ? this.#history.rows(scope, position, position) : [];
    const write = this.#history.write(seq);
    if (row?.kind === 'write') this.#replace(scope, row, erasedRow(row));
    else if (row && write) this.#index.change(scope, { position: row.position, seq }, write);
    this.#sql.deleteWrite.run(scope, id);
    this.#sql.clearBody.run(seq);
  }

  #replace(scope: number, old: Row, row: Row): void {
    this.#index.change(scope, { position: row.position, seq: 0 }, old, row);
    this.#sql.replaceRow.run(json(row), scope, row.position);
  }

  #append(scope: number, name: string, row: Row): void {
    const sql = this.#sql;
    const position = (sql.lastPosition.get(scope, scope) ?? 0) + 1;
    if (row.position !== position) throw notNext(name, row.position, position);
    this.#index.noteAppended(scope, row);
    if (row.kind === 'write') {
      const { write, ...rest } = row;
      const seq = this.#unreadSeq(scope, json(write.id));
      if (seq === undefined) throw notUnread(name, write.id);
      sql.setPosition.run(position, scope, json(write.id));
      sql.addRow.run(scope, position, seq, json(rest));
      return;
    }
    if (row.kind === 'left-out') {
      // A range that reached past the newest write would swallow those still to come.
      const through = Math.min(row.through, sql.lastSeq.get() ?? 0);
      for (const lane of row.lanes) sql.leaveOut.run({ scope, lane: json(lane), through, position });
    }
    sql.addRow.run(scope, position, null, json(row));
  }

  #unreadSeq(scope: number, id: Json): number | undefined {
    const [seq, position] = this.#sql.status.get(scope, id) ?? [];
    return position === null ? seq : undefined;
  }
}

/** Lazy, so that lanes can share a statement and no body past the bound is loaded. */
function* readLane(statement: Statements['oldestDirect' | 'newestBacklog'], scope: number, lane: Json) {
  for (const [seq, body] of statement.iterate({ scope, lane })) {
    const write: Write = JSON.parse(body);
    yield { seq, write, weight: write.weight };
  }
}
