import { channelOf, type Destination, destinationKey, type Locus } from '../core/destination.js';
import type { Fate } from '../core/records.js';
import type { Author } from '../core/server.js';
import type { Change, Store } from '../core/store.js';
import type { Journal } from './journal.js';
import { type Stored, Table } from './table.js';

/** A queued reason to run. */
export interface Wake {
  /** The id of its write, if it has one. */
  id: string;
  /** Completes "This turn started because of …". */
  reason: string;
  at: number;
  dueAt: number;
  locus?: Locus;
  /** Present if it stands for a write: what the tools of its turn are told of that write. */
  write?: { author?: Author; context?: unknown };
  /** Present if it is marked. `channel` is where the write came from, never the wake's locus. */
  readsDeferredWrite?: { channel?: Destination; ambient: boolean };
  /** Present for API input. `id` is the caller's own name for it. */
  ask?: { id?: string; steer?: boolean };
}

/** Where a write is: at a position on the timeline, in the inbox, or nowhere. */
export type Whereabouts = number | 'unread' | 'gone';

/** Stores a wake without claiming its conversation, which then has to `adopt` it. */
export const putWake = (scope: string, wake: Wake): Change => ({
  op: 'put',
  scope,
  kind: 'wake',
  key: wake.id,
  value: wake,
  dueAt: wake.dueAt,
});

/** Wakes are limited per destination, and all that have none share one limit. */
export function queueOf(locus: Locus | undefined): string {
  const channel = channelOf(locus);
  return channel ? destinationKey(channel) : '';
}

/** A conversation's wakes in order of arrival, and where the write of each is. */
export class Wakes {
  readonly #table: Table<Wake>;
  readonly #journal: Journal;
  readonly #store: Store;
  readonly #counts = new Map<string, number>();
  readonly #whereabouts = new Map<string, Whereabouts>();
  readonly #unlocated = new Set<string>();

  constructor(stored: Stored, store: Store) {
    this.#table = new Table<Wake>(stored, 'wake', (wake) => wake.dueAt);
    this.#journal = stored.journal;
    this.#store = store;
    for (const wake of this.values()) this.#track(wake);
  }

  get size(): number {
    return this.#table.size;
  }

  get(id: string): Wake | undefined {
    return this.#table.get(id);
  }

  values(): IterableIterator<Wake> {
    return this.#table.values();
  }

  waitingIn(queue: string): number {
    return this.#counts.get(queue) ?? 0;
  }

  add(wake: Wake): void {
    if (!this.get(wake.id)) this.#track(wake);
    this.#table.set(wake.id, wake);
  }

  adopt(wake: Wake): void {
    this.#track(wake);
    this.#table.adopt(wake.id, wake);
  }

  remove(wake: Wake, fate?: Fate): void {
    if (!this.get(wake.id)) return;
    this.#table.delete(wake.id);
    this.#whereabouts.delete(wake.id);
    this.#unlocated.delete(wake.id);
    this.#count(wake, -1);
    if (fate && wake.write)
      this.#journal.stage({ op: 'fate', scope: this.#journal.scope, id: wake.id, fate });
  }

  /** `undefined` for a wake that has no write, or that came after the last `locate`. */
  whereIs(wake: Wake): Whereabouts | undefined {
    return this.#whereabouts.get(wake.id);
  }

  /** Notes where a write is, if a wake stands for it. */
  found(id: string, where: Whereabouts): void {
    if (!this.get(id)) return;
    this.#whereabouts.set(id, where);
    this.#unlocated.delete(id);
  }

  /** For when writes left the inbox unseen, as those do that a notice stands for. */
  forgetUnread(): void {
    for (const [id, where] of this.#whereabouts) if (where === 'unread') this.#unlocated.add(id);
  }

  /** Asks the store about the writes whose whereabouts are not known. */
  async locate(): Promise<void> {
    if (this.#unlocated.size === 0) return;
    const ids = [...this.#unlocated];
    await this.#journal.commit();
    const statuses = await this.#store.locate(this.#journal.scope, ids);
    for (const [index, id] of ids.entries()) {
      const status = statuses[index];
      this.found(id, status ? (status.position ?? 'unread') : 'gone');
    }
  }

  #track(wake: Wake): void {
    this.#count(wake, 1);
    if (wake.write) this.#unlocated.add(wake.id);
  }

  #count(wake: Wake, change: number): void {
    const queue = queueOf(wake.locus);
    const count = this.waitingIn(queue) + change;
    if (count > 0) this.#counts.set(queue, count);
    else this.#counts.delete(queue);
  }
}
