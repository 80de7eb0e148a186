import type { Cluster, ClusterChange } from './cluster.js';
import type { Fate, Row, Write } from './records.js';

/**
 * Everything durable. A *scope* is an opaque name for one conversation's inbox, rows and entries; agents and
 * the framework have scopes too, which hold only entries.
 *
 * All values are JSON, and nobody changes one after passing it in or reading it out, so a store need not copy.
 * A read sees every commit that has resolved. Failures are `EarshotError`s with a `store-…` code.
 */
export interface Store {
  /** Present if several processes can have the store open at once. */
  readonly cluster?: Cluster | undefined;

  /** Takes ownership, or in a cluster a lease. Refuses a store that has an owner, is of a newer format or is damaged. */
  open(): Promise<void>;
  /** Gives up ownership and every fence. It can be called twice, and the store can be opened again. */
  close(): Promise<void>;

  /** Makes the caller the only one to run this conversation. Earlier fences for it stop working. See `HeldElsewhere`. */
  claim(scope: string): Promise<Fence>;
  release(fence: Fence): Promise<void>;
  /** Applies all of `changes` in order, or none. With a fence, only if that fence still holds. */
  commit(changes: readonly Change[], fence?: Fence): Promise<void>;

  /** The entries of these kinds. Those of one kind come in the order in which their keys were first put. */
  entries(scope: string, kinds: readonly string[]): Promise<Entry[]>;
  /** The value under each key, or `undefined`. */
  lookup(scope: string, kind: string, keys: readonly string[]): Promise<unknown[]>;
  /** The scopes with an entry due at or before `now`, longest due first, and the first later `dueAt`. */
  due(now: number): Promise<{ scopes: string[]; next?: number }>;
  /**
   * A page of the scopes that are conversations, of one agent or of all, sorted by name as the store compares text.
   * Those of one agent lie together. An import that is still being staged is not among them.
   */
  conversations(agent: string | undefined, query: ConversationsQuery): Promise<string[]>;

  unread(scope: string, query: UnreadQuery): Promise<Unread>;
  /** The status of each write, or `undefined` for one that is gone. */
  locate(scope: string, ids: readonly string[]): Promise<(WriteStatus | undefined)[]>;
  /** The rows from position `from` to position `to`, both included. */
  rows(scope: string, from: number, to: number): Promise<Row[]>;
  /** A page of the writes that have no row of their own. */
  writes(scope: string, query: WritesQuery): Promise<UnreadWrite[]>;
  /** The writes with this id, or this `senderIdOf`, read or not, oldest first. */
  find(scope: string, by: { id: string } | { messageId: string }): Promise<FoundWrite[]>;
  /** The scopes that have a write with this `senderIdOf`, in any order. */
  scopesWith(messageId: string): Promise<string[]>;

  /**
   * The rows and left-out writes whose `searchText` has every term of the query, newest first. It sees every commit
   * that had resolved, and lets other work run while its index catches up. A text with no terms finds nothing.
   */
  search(scope: string, query: SearchQuery): Promise<Hit[]>;
  /** Resolves once nothing that was erased, replaced, cleared or deleted can be read from the store's medium. */
  purge(): Promise<void>;
}

export interface Fence {
  readonly scope: string;
  readonly token: number;
}

export type Change =
  /** Adds to the end of the inbox. An id that the scope already has fails the commit. */
  | { op: 'accept'; scope: string; write: Write }
  /** Deletes a write if it is still unread. */
  | { op: 'withdraw'; scope: string; id: string }
  /** Does nothing for a write that is gone. */
  | { op: 'fate'; scope: string; id: string; fate: Fate }
  /**
   * A `write` row takes its write out of the inbox, and a `left-out` row those that it stands for. A position
   * that is not the next, or a write that is not unread, fails the commit.
   */
  | { op: 'append'; scope: string; row: Row }
  /** Deletes a write, read or not. Its own row, if it has one, becomes a notice that says so. */
  | { op: 'erase'; scope: string; id: string }
  /** Puts `row` in place of the row at its position, if that is of the same kind. */
  | { op: 'replace'; scope: string; row: Exclude<Row, { kind: 'write' | 'left-out' }> }
  /** Deletes all that a scope has. Like `move`, it costs the same with any history. */
  | { op: 'clear'; scope: string }
  /** Gives a scope all that `from` has, in place of its own entries. It fails if the scope has a write or a row. */
  | { op: 'move'; scope: string; from: string }
  | { op: 'put'; scope: string; kind: string; key: string; value: unknown; dueAt?: number }
  | { op: 'delete'; scope: string; kind: string; key: string }
  | ClusterChange;

export interface Entry {
  kind: string;
  key: string;
  value: unknown;
}

export interface ConversationsQuery {
  /** The scope that the page before ended with. */
  after?: string | undefined;
  limit: number;
}

/** Each list ends with the write that brings its total `weight` to the bound. A bound of 0 reads none. */
export interface UnreadQuery {
  lanes: readonly string[];
  directWeight: number;
  backlogWeight: number;
}

export interface Unread {
  /** Writes outside the backlog: lane by lane in the query's order, oldest first in each. */
  direct: UnreadWrite[];
  /** The backlog of all the lanes together, newest first. */
  backlog: UnreadWrite[];
  /** How many writes that backlog has in all. */
  backlogCount: number;
}

export interface UnreadWrite {
  /** A positive integer that rises with the order of arrival in its scope, and is never used twice there. */
  seq: number;
  write: Write;
}

export interface WriteStatus {
  /** Its own row, or the `left-out` row that stands for it. Absent while it is unread. */
  position?: number;
  fate?: Fate;
  /** In a cluster, `unread` has returned this `replaceable` write, so its holder may be placing it. */
  reserved?: true;
}

export interface WritesQuery {
  /** The position of the `left-out` row that stands for them, or the inbox with all its lanes. */
  at: number | 'unread';
  order: 'oldest' | 'newest';
  /** The `seq` that the page before ended with. */
  past?: number | undefined;
  limit: number;
}

export type FoundWrite = UnreadWrite & Pick<WriteStatus, 'position'>;

export interface SearchQuery {
  /** Text, never query syntax. */
  text: string;
  /** The lowest position to look at. */
  from: number;
  /** Only what lies before this, such as the last hit of the page before. */
  before: Place;
  limit: number;
}

/** A row, with a `seq` of 0, or one of the writes that a `left-out` row stands for. They sort by both fields. */
export interface Place {
  position: number;
  seq: number;
}

export interface Hit extends Place {
  /** Present for a write that was left out. */
  write?: Write;
}
