import { channelOf, type Destination, destinationKey, type Locus, locusKey } from '../core/destination.js';
import type { Debounce, Fate, Write } from '../core/records.js';
import type { Author } from '../core/server.js';
import type { Change, Store } from '../core/store.js';
import { jsonLength } from '../core/text.js';
import type { Branch } from './branch.js';
import type { Journal } from './journal.js';
import { WAKE_KIND } from './state.js';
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
  write?: { authors: readonly Author[]; context?: unknown; largeContext?: true };
  /** Present if it is marked. `channel` is where the write came from, never the wake's locus. */
  readsDeferredWrite?: { channel?: Destination; ambient: boolean };
  /** Who is behind it, where that is known. The guards against loops go by this. */
  cause?: 'person' | 'bot';
  debounce?: Debounce;
  /** The channel whose mute holds it. */
  mutedIn?: string;
  /** Present for API input. `id` is the caller's own name for it. */
  ask?: { id?: string; steer?: boolean };
}

/** Where a write is: at a position on the timeline, in the inbox, or nowhere. */
export type Whereabouts = number | 'unread' | 'gone';

/** One that waits for nothing is due whatever the clock says at the next start. */
const loadAt = ({ at, dueAt }: Wake) => (dueAt > at ? dueAt : 0);

/** Stores a wake without claiming its conversation, which then has to `adopt` it. */
export const putWake = (scope: string, wake: Wake): Change => ({
  op: 'put',
  scope,
  kind: WAKE_KIND,
  key: wake.id,
  value: wake,
  dueAt: loadAt(wake),
});

const LARGE_CONTEXT = 1000;

/** Waiting wakes are all in memory, so one that is stored with its write leaves a large context to that. */
export function lighten(wake: Wake, write: Write | undefined): Wake {
  if (!wake.write || wake.id !== write?.id || jsonLength(wake.write.context) <= LARGE_CONTEXT) return wake;
  return { ...wake, write: { authors: wake.write.authors, largeContext: true } };
}

/** Wakes are limited per destination, and all that have none share one limit. */
export function queueOf(locus: Locus | undefined): string {
  const channel = channelOf(locus);
  return channel ? destinationKey(channel) : '';
}

const NOWHERE = 'nowhere';
const DEBOUNCED = 'debounced';

/** The groups that a wake can be looked up by, so that a turn costs the same however many others wait. */
function groupsOf({ locus, ask, debounce }: Wake): string[] {
  const groups = [locus ? locusKey(locus) : NOWHERE, `queue ${queueOf(locus)}`];
  if (ask?.id !== undefined) groups.push(`id ${ask.id}`);
  if (debounce) groups.push(DEBOUNCED);
  return groups;
}

/** A conversation's wakes in order of arrival, and where the write of each is. */
export class Wakes {
  readonly #table: Table<Wake>;
  readonly #journal: Journal;
  readonly #store: Store;
  readonly #branch: Branch;
  readonly #groups = new Map<string, Set<Wake>>();
  readonly #positions = new Map<string, number>();
  readonly #unplaced = new Map<string, 'unread' | 'gone'>();
  readonly #unlocated = new Set<string>();

  constructor(stored: Stored, store: Store, branch: Branch) {
    this.#branch = branch;
    this.#table = new Table<Wake>(stored, WAKE_KIND, loadAt);
    this.#journal = stored.journal;
    this.#store = store;
    for (const wake of this.values()) this.#track(wake, undefined);
  }

  get size(): number {
    return this.#table.size;
  }

  get(id: string): Wake | undefined {
    return this.#table.get(id);
  }

  /** Those of `ids` that are still queued. */
  among(ids: readonly string[]): Wake[] {
    return ids.map((id) => this.get(id)).filter((wake) => wake !== undefined);
  }

  values(): IterableIterator<Wake> {
    return this.#table.values();
  }

  /** Those of one locus, or those that have none. */
  of(locus: Locus | undefined): Iterable<Wake> {
    return this.#groups.get(locus ? locusKey(locus) : NOWHERE) ?? [];
  }

  debounced(): Iterable<Wake> {
    return this.#groups.get(DEBOUNCED) ?? [];
  }

  /** The wake of the unanswered `ask` that its caller named `id`. */
  askedAs(id: string): Wake | undefined {
    const [wake] = this.#groups.get(`id ${id}`) ?? [];
    return wake;
  }

  waitingIn(queue: string): number {
    return this.#groups.get(`queue ${queue}`)?.size ?? 0;
  }

  /** The position of each write that is on the timeline, by the id of its wake. */
  get placed(): ReadonlyMap<string, number> {
    return this.#positions;
  }

  add(wake: Wake): void {
    this.#track(wake, this.get(wake.id));
    this.#table.set(wake.id, wake);
  }

  /** Follows what is in the store already. Storing a removal again could undo a later change from outside. */
  adopt(id: string, wake: Wake | undefined): void {
    if (wake) this.#track(wake, this.get(id));
    else this.#untrack(id);
    this.#table.adopt(id, wake);
  }

  remove({ id }: Wake, fate?: Fate): void {
    const wake = this.get(id);
    if (!wake) return;
    this.#untrack(id);
    this.#table.delete(id);
    if (!fate || !wake.write) return;
    this.#journal.stage({
      op: 'fate',
      scope: this.#journal.scope,
      id,
      fate: { ...fate, end: this.#branch.last },
    });
  }

  /** `undefined` for a wake that has no write, or that came after the last `locate`. */
  whereIs({ id }: Wake): Whereabouts | undefined {
    return this.#positions.get(id) ?? this.#unplaced.get(id);
  }

  /** Notes where a write is, if a wake stands for it. */
  found(id: string, where: Whereabouts): void {
    if (!this.get(id)) return;
    this.#forget(id);
    if (typeof where === 'number') this.#positions.set(id, where);
    else this.#unplaced.set(id, where);
  }

  /** For when writes left the inbox unseen, as those do that a notice stands for. */
  forgetUnread(): void {
    for (const [id, where] of this.#unplaced) if (where === 'unread') this.#unlocated.add(id);
  }

  /** For when somebody else has replaced a wake's write. */
  relocate(id: string): void {
    if (!this.get(id)?.write) return;
    this.#forget(id);
    this.#unlocated.add(id);
  }

  /** For when rows may have left the timeline, or come back to it. */
  forgetPlaced(): void {
    for (const id of [...this.#positions.keys(), ...this.#unplaced.keys()]) {
      this.#forget(id);
      this.#unlocated.add(id);
    }
  }

  /** Asks the store about the writes whose whereabouts are not known. */
  async locate(): Promise<void> {
    if (this.#unlocated.size === 0) return;
    const ids = [...this.#unlocated];
    await this.#journal.commit();
    const statuses = await this.#store.locate(this.#journal.scope, ids);
    for (const [index, id] of ids.entries()) {
      const status = statuses[index];
      const elsewhere = status?.position !== undefined && !this.#branch.contains(status.position);
      this.found(id, status && !elsewhere ? (status.position ?? 'unread') : 'gone');
    }
  }

  #track(wake: Wake, replaced: Wake | undefined): void {
    if (replaced) this.#ungroup(replaced);
    else if (wake.write) this.#unlocated.add(wake.id);
    for (const group of groupsOf(wake)) this.#groups.getOrInsertComputed(group, () => new Set()).add(wake);
  }

  #untrack(id: string): void {
    const wake = this.get(id);
    if (wake) this.#ungroup(wake);
    this.#forget(id);
  }

  #ungroup(wake: Wake): void {
    for (const group of groupsOf(wake)) {
      const members = this.#groups.get(group);
      if (members?.delete(wake) && members.size === 0) this.#groups.delete(group);
    }
  }

  #forget(id: string): void {
    this.#positions.delete(id);
    this.#unplaced.delete(id);
    this.#unlocated.delete(id);
  }
}
