import type { Database } from 'better-sqlite3';
import type { Row, Write } from '../../core/records.js';
import type { Change, Entry, Unread, UnreadQuery, WriteStatus } from '../../core/store.js';
import { duplicateWrite, notNext, notUnread } from '../refusals.js';
import { takeNewest, takeWeight } from '../weight.js';
import { type Json, prepareStatements, type Statements } from './statements.js';

const json = (value: unknown): Json => JSON.stringify(value);

/** The reads and changes of a store, on an open database. */
export class Tables {
  readonly commit: (changes: readonly Change[]) => void;
  readonly #sql: Statements;

  constructor(db: Database) {
    this.#sql = prepareStatements(db);
    this.commit = db.transaction((changes: readonly Change[]) => {
      for (const change of changes) this.#apply(change);
    });
  }

  entries(scope: string, kinds: readonly string[]): Entry[] {
    return kinds.flatMap((kind) =>
      this.#sql.entries
        .all(json(scope), json(kind))
        .map(([key, value]) => ({ kind, key: JSON.parse(key), value: JSON.parse(value) })),
    );
  }

  lookup(scope: string, kind: string, keys: readonly string[]): unknown[] {
    return keys.map((key) => {
      const value = this.#sql.value.get(json(scope), json(kind), json(key));
      return value === undefined ? undefined : JSON.parse(value);
    });
  }

  due(now: number): { scopes: string[]; next?: number } {
    const scopes = [...new Set(this.#sql.dueScopes.all(now))].map((scope): string => JSON.parse(scope));
    const next = this.#sql.nextDue.get(now);
    return next === undefined ? { scopes } : { scopes, next };
  }

  unread(name: string, query: UnreadQuery): Unread {
    const sql = this.#sql;
    const scope = json(name);
    const direct = [];
    const backlog = [];
    let backlogCount = 0;
    const occupied = sql.occupied.all({ scope, lanes: json(query.lanes.map(json)) });
    for (const [lane, hasDirect, hasBacklog] of occupied) {
      if (hasDirect) direct.push(readLane(sql.oldestDirect, scope, lane));
      if (!hasBacklog) continue;
      backlog.push(readLane(sql.newestBacklog, scope, lane));
      backlogCount += sql.countBacklog.get({ scope, lane }) ?? 0;
    }
    return {
      direct: takeWeight(direct, query.directWeight).map(({ seq, write }) => ({ seq, write })),
      backlog: takeNewest(backlog, query.backlogWeight).map(({ seq, write }) => ({ seq, write })),
      backlogCount,
    };
  }

  locate(scope: string, ids: readonly string[]): (WriteStatus | undefined)[] {
    return ids.map((id) => {
      const found = this.#sql.status.get(json(scope), json(id));
      if (!found) return undefined;
      const [, position, fate] = found;
      const status: WriteStatus = {};
      if (position !== null) status.position = position;
      if (fate !== null) status.fate = JSON.parse(fate);
      return status;
    });
  }

  rows(scope: string, from: number, to: number): Row[] {
    return this.#sql.rows
      .all(json(scope), from, to)
      .map(([row, write]) =>
        write === null ? JSON.parse(row) : { ...JSON.parse(row), write: JSON.parse(write) },
      );
  }

  #apply(change: Change): void {
    const sql = this.#sql;
    const scope = json(change.scope);
    switch (change.op) {
      case 'accept': {
        const { id, lane, backlog } = change.write;
        const seq = sql.addBody.run(json(change.write)).lastInsertRowid;
        const added = sql.addWrite.run(scope, json(id), seq, json(lane), backlog ? 1 : 0).changes;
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
        this.#append(change.scope, change.row);
        break;
      case 'put':
        sql.put.run(scope, json(change.kind), json(change.key), change.dueAt ?? null, json(change.value));
        break;
      case 'delete':
        sql.deleteEntry.run(scope, json(change.kind), json(change.key));
        break;
    }
  }

  #append(name: string, row: Row): void {
    const sql = this.#sql;
    const scope = json(name);
    const position = (sql.lastPosition.get(scope) ?? 0) + 1;
    if (row.position !== position) throw notNext(name, row.position, position);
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

  #unreadSeq(scope: Json, id: Json): number | undefined {
    const [seq, position] = this.#sql.status.get(scope, id) ?? [];
    return position === null ? seq : undefined;
  }
}

/** Lazy, so that lanes can share a statement and no body past the bound is loaded. */
function* readLane(statement: Statements['oldestDirect' | 'newestBacklog'], scope: Json, lane: Json) {
  for (const [seq, body] of statement.iterate({ scope, lane })) {
    const write: Write = JSON.parse(body);
    yield { seq, write, weight: write.weight };
  }
}
