import { EarshotError } from './errors.js';
import type { Fence } from './store.js';

/**
 * What a store that several processes share offers besides. Each process has a lease, by the store's clock, and
 * its fences hold only while that does. Processes never speak but through the store.
 */
export interface Cluster {
  /** This process's name, which is new with each lease. */
  readonly self: string;
  /** The other processes whose leases held at the last `receive`, which happens at least at each beat. */
  readonly others: readonly string[];

  /** Call it before `open`. */
  listen(listener: ClusterListener): void;
  /** Resolves once the listener has had every letter that was committed before this call. */
  receive(): Promise<void>;
  /**
   * Claims up to `limit` conversations of these agents that nobody holds and that have an entry due at `now`, longest
   * due first and then in order of arrival. `next` is the first later `dueAt` in any that nobody holds.
   */
  take(now: number, agents: readonly string[], limit: number): Promise<{ fences: Fence[]; next?: number }>;
  count(scope: string, kind: string): Promise<number>;
}

/** None of these throws. */
export interface ClusterListener {
  /** Each letter comes once. Those of commits that followed each other come in that order. */
  letter(letter: Letter, from: string): void;
  /** A conversation that nobody holds may have work. It is only a hint, and can be lost. */
  due(): void;
  /** The lease was renewed, as it is about once a second. `recovered`: the try before had failed. */
  beat(recovered: boolean): void;
  /** The lease had run out, and the process has a new one. Its fences are void, and its letters are lost. */
  lapsed(): void;
}

/** JSON for another process. `topic` says which part of it reads the rest. */
export interface Letter {
  topic: string;
  body: unknown;
}

/** Changes that only a store with a `cluster` is given. */
export type ClusterChange =
  /**
   * Leaves a letter for each other process, for one, or for whichever holds `scope`, this one included. If nobody
   * holds it, all are told that work may be due. A letter to a process that has gone is dropped.
   */
  | { op: 'tell'; scope: string; to: 'others' | 'holder' | { process: string }; letter: Letter }
  /** Fails the commit with `store-locked` unless this fence holds. */
  | { op: 'fenced'; scope: string; token: number }
  /** Fails the commit with a `Conflict` unless the write is unread and not `reserved`. */
  | { op: 'still-unread'; scope: string; id: string }
  /** Fails the commit with a `Conflict` unless the entry has the value `was`, or with none is absent. Then puts `value`. */
  | { op: 'swap'; scope: string; kind: string; key: string; was?: unknown; value: unknown };

/** What `claim` throws while another process holds the scope. */
export class HeldElsewhere extends EarshotError {
  readonly holder: string;

  constructor(scope: string, holder: string) {
    super(
      'store-locked',
      `Another process is running ${JSON.stringify(scope)}. Nothing was changed. Try again.`,
    );
    this.holder = holder;
  }
}

/** Another process changed what a commit was based on. Nothing of it was stored. */
export class Conflict extends EarshotError {
  constructor() {
    super('store-failed', 'Another process changed the same thing first. Nothing was stored.');
  }
}
