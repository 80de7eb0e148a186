import { setImmediate as breathe } from 'node:timers/promises';
import { EarshotError } from '../core/errors.js';
import { type Fate, type Row, senderIdOf, type Write } from '../core/records.js';
import { isConversation } from '../core/scopes.js';
import type {
  Change,
  ConversationsQuery,
  Entry,
  Fence,
  FoundWrite,
  Hit,
  SearchQuery,
  Store,
  Unread,
  UnreadQuery,
  UnreadWrite,
  WriteStatus,
  WritesQuery,
} from '../core/store.js';
import { erasedRow } from './erased.js';
import { Fences } from './fences.js';
import { boundsOf, makesScope } from './listing.js';
import { MemoryIndex } from './memory-index.js';
import { countWhile, pageOf } from './paging.js';
import { duplicateWrite, notEmpty, notNext, notOpen, notUnread } from './refusals.js';
import { takeNewest, takeWeight } from './weight.js';

/** A store that lasts as long as this object does, through any number of closes and opens. */
export function memoryStore(): Store {
  return new MemoryStore();
}

interface StoredWrite {
  readonly seq: number;
  readonly weight: number;
  readonly write: Write;
  position: number | undefined;
  fate: Fate | undefined;
}

interface StoredEntry {
  readonly scope: Scope;
  /** Rises with the order in which keys were first put. A map's own order would not survive an undo. */
  readonly order: number;
  readonly value: unknown;
  readonly dueAt: number | undefined;
}

/** One lane's unread writes, by rising `seq`. */
type Queue = StoredWrite[];

class Scope {
  name: string;
  readonly writes = new Map<string, StoredWrite>();
  /** The ids of the writes that have had each sender's id. Some may be gone. */
  readonly sent = new Map<string, readonly string[]>();
  readonly direct = new Map<string, Queue>();
  readonly backlog = new Map<string, Queue>();
  readonly rows: Row[] = [];
  readonly kinds = new Map<string, Map<string, StoredEntry>>();
  /** What each `left-out` row stands for, by its position. */
  readonly leftOut = new Map<number, Queue>();
  /** Made by the first search, and again after an erasure. */
  index: MemoryIndex | undefined;

  constructor(name: string) {
    this.name = name;
  }

  sentAs(messageId: string): StoredWrite[] {
    const writes = (this.sent.get(messageId) ?? []).flatMap((id) => this.writes.get(id) ?? []);
    return writes.filter(({ write }) => senderIdOf(write) === messageId);
  }

  *page({ at, ...query }: WritesQuery): Iterable<UnreadWrite> {
    const queues =
      at === 'unread' ? [...this.direct.values(), ...this.backlog.values()] : [this.leftOut.get(at) ?? []];
    const { order, past, limit } = query;
    const candidates = queues.flatMap((queue) => {
      if (order === 'newest') {
        const end = countThrough(queue, (past ?? Infinity) - 1);
        return queue.slice(Math.max(0, end - limit), end);
      }
      const start = countThrough(queue, past ?? 0);
      return queue.slice(start, start + limit);
    });
    for (const { seq, write } of pageOf(candidates, query)) yield { seq, write };
  }
}

class MemoryStore implements Store {
  readonly #scopes = new Map<string, Scope>();
  /** The entries that have a `dueAt`, with it. */
  readonly #timed = new Map<StoredEntry, number>();
  readonly #fences = new Fences();
  /** What takes back each step of the commit in progress. */
  #undo: (() => void)[] = [];
  /** The JSON of the conversations' names, sorted. It is made again after a scope has come or gone. */
  #listed: string[] | undefined;
  #lastSeq = 0;
  #lastOrder = 0;
  #isOpen = false;

  async open(): Promise<void> {
    if (this.#isOpen) {
      throw new EarshotError(
        'store-locked',
        'This memory store already has an owner, so it was not opened again. ' +
          'Stop the framework that uses it, or give each framework its own memoryStore().',
      );
    }
    this.#isOpen = true;
  }

  async close(): Promise<void> {
    this.#isOpen = false;
    this.#fences.releaseAll();
  }

  async claim(scope: string): Promise<Fence> {
    this.#checkOpen();
    return this.#fences.claim(scope);
  }

  async release(fence: Fence): Promise<void> {
    this.#fences.release(fence);
  }

  async commit(changes: readonly Change[], fence?: Fence): Promise<void> {
    this.#checkOpen();
    this.#fences.check(fence);
    try {
      for (const change of changes) this.#apply(change);
    } catch (error) {
      for (const undo of this.#undo.reverse()) undo();
      throw error;
    } finally {
      this.#undo = [];
    }
  }

  async entries(scope: string, kinds: readonly string[]): Promise<Entry[]> {
    const found = this.#read(scope);
    return kinds.flatMap((kind) =>
      [...(found?.kinds.get(kind) ?? [])]
        .sort(([, a], [, b]) => a.order - b.order)
        .map(([key, { value }]) => ({ kind, key, value })),
    );
  }

  async lookup(scope: string, kind: string, keys: readonly string[]): Promise<unknown[]> {
    const entries = this.#read(scope)?.kinds.get(kind);
    return keys.map((key) => entries?.get(key)?.value);
  }

  async due(now: number): Promise<{ scopes: string[]; next?: number }> {
    this.#checkOpen();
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

  async conversations(agent: string | undefined, query: ConversationsQuery): Promise<string[]> {
    this.#checkOpen();
    this.#listed ??= [...this.#scopes.keys()]
      .filter(isConversation)
      .map((name) => JSON.stringify(name))
      .sort();
    const { after, above, below } = boundsOf(agent, query);
    const start = countWhile(this.#listed, (name) => name <= after || name <= above);
    const page = this.#listed.slice(start, start + query.limit);
    return page.filter((name) => name < below).map((name) => JSON.parse(name));
  }

  async unread(scope: string, query: UnreadQuery): Promise<Unread> {
    const found = this.#read(scope);
    const direct: Queue[] = [];
    const backlog: Iterable<StoredWrite>[] = [];
    let backlogCount = 0;
    for (const lane of query.lanes) {
      const waiting = found?.direct.get(lane);
      if (waiting) direct.push(waiting);
      const ambient = found?.backlog.get(lane);
      if (ambient) backlog.push(newestFirst(ambient));
      backlogCount += ambient?.length ?? 0;
    }
    return {
      direct: takeWeight(direct, query.directWeight).map(({ seq, write }) => ({ seq, write })),
      backlog: takeNewest(backlog, query.backlogWeight).map(({ seq, write }) => ({ seq, write })),
      backlogCount,
    };
  }

  async locate(scope: string, ids: readonly string[]): Promise<(WriteStatus | undefined)[]> {
    const writes = this.#read(scope)?.writes;
    return ids.map((id) => {
      const stored = writes?.get(id);
      if (!stored) return undefined;
      const status: WriteStatus = {};
      if (stored.position !== undefined) status.position = stored.position;
      if (stored.fate) status.fate = stored.fate;
      return status;
    });
  }

  async rows(scope: string, from: number, to: number): Promise<Row[]> {
    return this.#read(scope)?.rows.slice(Math.max(from - 1, 0), Math.max(to, 0)) ?? [];
  }

  async writes(scope: string, query: WritesQuery): Promise<UnreadWrite[]> {
    return [...(this.#read(scope)?.page(query) ?? [])];
  }

  async find(scope: string, by: { id: string } | { messageId: string }): Promise<FoundWrite[]> {
    const within = this.#read(scope);
    const found =
      'id' in by ? [within?.writes.get(by.id) ?? []].flat() : (within?.sentAs(by.messageId) ?? []);
    return found
      .sort((a, b) => a.seq - b.seq)
      .map(({ seq, write, position }) =>
        position === undefined ? { seq, write } : { seq, write, position },
      );
  }

  async scopesWith(messageId: string): Promise<string[]> {
    this.#checkOpen();
    return [...this.#scopes.values()]
      .filter((scope) => scope.sentAs(messageId).length > 0)
      .map(({ name }) => name);
  }

  async search(name: string, query: SearchQuery): Promise<Hit[]> {
    for (; ; await breathe()) {
      const scope = this.#read(name);
      if (!scope) return [];
      scope.index ??= new MemoryIndex({
        rows: (from, to) => scope.rows.slice(from - 1, to),
        writes: (page) => scope.page(page),
      });
      if (!scope.index.advance()) return scope.index.search(query);
    }
  }

  async purge(): Promise<void> {
    this.#checkOpen();
  }

  #checkOpen(): void {
    if (!this.#isOpen) throw notOpen();
  }

  #read(scope: string): Scope | undefined {
    this.#checkOpen();
    return this.#scopes.get(scope);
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

function enqueue(scope: Scope, stored: StoredWrite): void {
  const lanes = stored.write.backlog ? scope.backlog : scope.direct;
  const queue = lanes.get(stored.write.lane);
  if (queue) queue.splice(countThrough(queue, stored.seq), 0, stored);
  else lanes.set(stored.write.lane, [stored]);
}

/** An emptied lane is forgotten, since every `ask` has a lane of its own. */
function dequeue(scope: Scope, stored: StoredWrite): void {
  const lanes = stored.write.backlog ? scope.backlog : scope.direct;
  const queue = lanes.get(stored.write.lane);
  if (queue && queue.length > 1) queue.splice(countThrough(queue, stored.seq) - 1, 1);
  else lanes.delete(stored.write.lane);
}

/** How many writes of the queue have a `seq` of at most `through`. */
function countThrough(queue: Queue, through: number): number {
  return countWhile(queue, ({ seq }) => seq <= through);
}

function* newestFirst(queue: Queue): Iterable<StoredWrite> {
  for (let index = queue.length - 1; index >= 0; index--) {
    const stored = queue[index];
    if (stored) yield stored;
  }
}
