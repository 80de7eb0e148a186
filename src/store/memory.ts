import { setImmediate as breathe } from 'node:timers/promises';
import { EarshotError } from '../core/errors.js';
import type { Row } from '../core/records.js';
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
import { Fences } from './fences.js';
import { MemoryContents } from './memory-contents.js';
import { MemoryIndex } from './memory-index.js';
import { newestFirst, type Queue, type Scope, type StoredWrite } from './memory-scope.js';
import { notOpen } from './refusals.js';
import { takeNewest, takeWeight } from './weight.js';

/** A store that lasts as long as this object does, through any number of closes and opens. */
export function memoryStore(): Store {
  return new MemoryStore();
}

class MemoryStore implements Store {
  readonly #contents = new MemoryContents();
  readonly #fences = new Fences();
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
    this.#contents.commit(changes);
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
    return this.#contents.due(now);
  }

  async conversations(agent: string | undefined, query: ConversationsQuery): Promise<string[]> {
    this.#checkOpen();
    return this.#contents.conversations(agent, query);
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
    return [...this.#contents.scopes()]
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
    return this.#contents.get(scope);
  }
}
