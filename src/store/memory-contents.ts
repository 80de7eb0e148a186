import { type Fate, type Row, senderIdOf, type Write } from '../core/records.js';
import { isConversation } from '../core/scopes.js';
import type { Change, ConversationsQuery } from '../core/store.js';
import { erasedRow } from './erased.js';
import { boundsOf, makesScope } from './listing.js';
import {
  countThrough,
  dequeue,
  enqueue,
  type Queue,
  Scope,
  type StoredEntry,
  type StoredWrite,
} from './memory-scope.js';
import { countWhile } from './paging.js';
import { duplicateWrite, notEmpty, notNext, notUnread } from './refusals.js';

/** The contents of a memory store. Only `commit` changes them, wholly or not at all. */
export class MemoryContents {
  readonly #scopes = new Map<string, Scope>();
  /** The entries that have a `dueAt`, with it. */
  readonly #timed = new Map<StoredEntry, number>();
  /** What takes back each step of the commit in progress. */
  #undo: (() => void)[] = [];
  /** The JSON of the conversations' names, sorted. It is made again after a scope has come or gone. */
  #listed: string[] | undefined;
  #lastSeq = 0;
  #lastOrder = 0;

  get(name: string): Scope | undefined {
    return this.#scopes.get(name);
  }

  scopes(): Iterable<Scope> {
    return this.#scopes.values();
  }

  due(now: number): { scopes: string[]; next?: number } {
    const due: [StoredEntry, number][] = [];
    let next: number | undefined;
    for (const [entry, dueAt] of this.#timed) {
      if (dueAt <= now) due.push([entry, dueAt]);
      else if (next === undefined || dueAt < next) next = dueAt;
    }
    due.sort(([a, aDue], [b, bDue]) => aDue - bDue || a.order - b.order);
    const scopes = [...new Set(due.map(([entry]) => entry.scope.name))];
    return next === undefined ? { scopes } : { scopes, next };
  }

  conversations(agent: string | undefined, query: ConversationsQuery): string[] {
    this.#listed ??= [...this.#scopes.keys()]
      .filter(isConversation)
      .map((name) => JSON.stringify(name))
      .sort();
    const { after, above, below } = boundsOf(agent, query);
    const start = countWhile(this.#listed, (name) => name <= after || name <= above);
    const page = this.#listed.slice(start, start + query.limit);
    return page.filter((name) => name < below).map((name) => JSON.parse(name));
  }

  commit(changes: readonly Change[]): void {
    try {
      for (const change of changes) this.#apply(change);
    } catch (error) {
      for (const undo of this.#undo.reverse()) undo();
      throw error;
    } finally {
      this.#undo = [];
    }
  }

  #make(name: string): Scope {
    return this.#scopes.getOrInsertComputed(name, () => {
      this.#listed = undefined;
      this.#undo.push(() => this.#scopes.delete(name));
      return new Scope(name);
    });
  }

  #apply(change: Change): void {
    if (!this.#scopes.has(change.scope) && !makesScope(change)) return;
    const scope = this.#make(change.scope);
    switch (change.op) {
      case 'accept':
        if (scope.writes.has(change.write.id)) throw duplicateWrite(change.scope, change.write.id);
        this.#accept(scope, change.write);
        break;
      case 'withdraw':
        this.#withdraw(scope, change.id);
        break;
      case 'fate':
        this.#setFate(scope, change.id, change.fate);
        break;
      case 'append':
        this.#append(scope, change.scope, change.row);
        break;
      case 'erase':
        this.#erase(scope, change.id);
        break;
      case 'replace':
        if (scope.rows[change.row.position - 1]?.kind === change.row.kind) this.#replace(scope, change.row);
        break;
      case 'clear':
        this.#clear(scope);
        break;
      case 'move':
        if (scope.writes.size + scope.rows.length > 0) throw notEmpty(change.scope);
        this.#clear(scope);
        this.#rename(this.#make(change.from), change.scope);
        break;
      case 'put':
      case 'delete':
        this.#changeEntry(scope, change);
        break;
    }
  }

  #accept(scope: Scope, write: Write): void {
    const stored = {
      seq: ++this.#lastSeq,
      weight: write.weight,
      write,
      position: undefined,
      fate: undefined,
    };
    scope.writes.set(write.id, stored);
    const sentAs = senderIdOf(write);
    if (sentAs !== undefined) {
      const ids = scope.sent.get(sentAs) ?? [];
      if (!ids.includes(write.id)) scope.sent.set(sentAs, ids.concat(write.id));
    }
    enqueue(scope, stored);
    this.#undo.push(() => {
      dequeue(scope, stored);
      scope.writes.delete(write.id);
      this.#lastSeq--;
    });
  }

  #withdraw(scope: Scope, id: string): void {
    const stored = scope.writes.get(id);
    if (!stored || stored.position !== undefined) return;
    dequeue(scope, stored);
    scope.writes.delete(id);
    this.#undo.push(() => {
      scope.writes.set(id, stored);
      enqueue(scope, stored);
    });
  }

  #erase(scope: Scope, id: string): void {
    this.#withdraw(scope, id);
    const stored = scope.writes.get(id);
    const row = stored?.position && scope.rows[stored.position - 1];
    if (!row) return;
    scope.writes.delete(id);
    this.#undo.push(() => scope.writes.set(id, stored));
    const others = scope.leftOut.get(row.position);
    if (!others) {
      this.#replace(scope, erasedRow(row));
      return;
    }
    scope.index = undefined;
    scope.leftOut.set(row.position, others.toSpliced(others.indexOf(stored), 1));
    this.#undo.push(() => scope.leftOut.set(row.position, others));
  }

  #replace(scope: Scope, row: Row): void {
    const old = scope.rows.splice(row.position - 1, 1, row);
    scope.index = undefined;
    this.#undo.push(() => scope.rows.splice(row.position - 1, 1, ...old));
  }

  #clear(scope: Scope): void {
    const timed = [...this.#timed].filter(([entry]) => entry.scope === scope);
    for (const [entry] of timed) this.#timed.delete(entry);
    this.#scopes.delete(scope.name);
    this.#listed = undefined;
    this.#undo.push(() => {
      this.#scopes.set(scope.name, scope);
      for (const [entry, dueAt] of timed) this.#timed.set(entry, dueAt);
    });
  }

  #rename(scope: Scope, name: string): void {
    const old = scope.name;
    const call = (next: string) => {
      this.#scopes.delete(scope.name);
      scope.name = next;
      this.#scopes.set(next, scope);
    };
    call(name);
    this.#undo.push(() => call(old));
  }

  #setFate(scope: Scope, id: string, fate: Fate): void {
    const stored = scope.writes.get(id);
    if (!stored) return;
    const before = stored.fate;
    stored.fate = fate;
    this.#undo.push(() => {
      stored.fate = before;
    });
  }

  #append(scope: Scope, name: string, row: Row): void {
    const next = scope.rows.length + 1;
    if (row.position !== next) throw notNext(name, row.position, next);
    if (row.kind === 'write') {
      const stored = scope.writes.get(row.write.id);
      if (!stored || stored.position !== undefined) throw notUnread(name, row.write.id);
      this.#place(scope, stored, next);
    } else if (row.kind === 'left-out') {
      const writes = row.lanes.flatMap((lane) => this.#leaveOut(scope, lane, row.through, next));
      scope.leftOut.set(
        next,
        writes.sort((a, b) => a.seq - b.seq),
      );
      this.#undo.push(() => scope.leftOut.delete(next));
    }
    scope.rows.push(row);
    this.#undo.push(() => scope.rows.pop());
  }

  #place(scope: Scope, stored: StoredWrite, position: number): void {
    dequeue(scope, stored);
    stored.position = position;
    this.#undo.push(() => {
      stored.position = undefined;
      enqueue(scope, stored);
    });
  }

  #leaveOut(scope: Scope, lane: string, through: number, position: number): Queue {
    const queue = scope.backlog.get(lane);
    if (!queue) return [];
    const leftOut = queue.splice(0, countThrough(queue, through));
    if (queue.length === 0) scope.backlog.delete(lane);
    for (const stored of leftOut) stored.position = position;
    this.#undo.push(() => {
      for (const stored of leftOut) stored.position = undefined;
      scope.backlog.set(lane, leftOut.concat(scope.backlog.get(lane) ?? []));
    });
    return leftOut;
  }

  #changeEntry(scope: Scope, change: Extract<Change, { op: 'put' | 'delete' }>): void {
    const { kind, key } = change;
    const entries = scope.kinds.getOrInsertComputed(kind, () => new Map());
    const before = entries.get(key);
    const order = before?.order ?? ++this.#lastOrder;
    const after =
      change.op === 'put' ? { scope, order, value: change.value, dueAt: change.dueAt } : undefined;
    this.#replaceEntry(entries, key, before, after);
    this.#undo.push(() => this.#replaceEntry(entries, key, after, before));
  }

  #replaceEntry(entries: Map<string, StoredEntry>, key: string, from?: StoredEntry, to?: StoredEntry): void {
    if (from?.dueAt !== undefined) this.#timed.delete(from);
    if (to?.dueAt !== undefined) this.#timed.set(to, to.dueAt);
    if (to) entries.set(key, to);
    else entries.delete(key);
  }
}
