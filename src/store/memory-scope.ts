import { type Fate, type Row, senderIdOf, type Write } from '../core/records.js';
import type { UnreadWrite, WritesQuery } from '../core/store.js';
import type { MemoryIndex } from './memory-index.js';
import { countWhile, pageOf } from './paging.js';

export interface StoredWrite {
  readonly seq: number;
  readonly weight: number;
  readonly write: Write;
  position: number | undefined;
  fate: Fate | undefined;
}

export interface StoredEntry {
  readonly scope: Scope;
  /** Rises with the order in which keys were first put. A map's own order would not survive an undo. */
  readonly order: number;
  readonly value: unknown;
  readonly dueAt: number | undefined;
}

/** One lane's unread writes, by rising `seq`. */
export type Queue = StoredWrite[];

/** All that a memory store has of one scope. */
export class Scope {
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

export function enqueue(scope: Scope, stored: StoredWrite): void {
  const lanes = stored.write.backlog ? scope.backlog : scope.direct;
  const queue = lanes.get(stored.write.lane);
  if (queue) queue.splice(countThrough(queue, stored.seq), 0, stored);
  else lanes.set(stored.write.lane, [stored]);
}

/** An emptied lane is forgotten, since every `ask` has a lane of its own. */
export function dequeue(scope: Scope, stored: StoredWrite): void {
  const lanes = stored.write.backlog ? scope.backlog : scope.direct;
  const queue = lanes.get(stored.write.lane);
  if (queue && queue.length > 1) queue.splice(countThrough(queue, stored.seq) - 1, 1);
  else lanes.delete(stored.write.lane);
}

/** How many writes of the queue have a `seq` of at most `through`. */
export function countThrough(queue: Queue, through: number): number {
  return countWhile(queue, ({ seq }) => seq <= through);
}

export function* newestFirst(queue: Queue): Iterable<StoredWrite> {
  for (let index = queue.length - 1; index >= 0; index--) {
    const stored = queue[index];
    if (stored) yield stored;
  }
}
