import type { Fate, Row, Write } from '../core/records.js';

/** One record of a store. `scope` is a positive number that stands for its scope. */
export type Item = { scope: number } & (
  | { type: 'write'; seq: number; write: Write; fate?: Fate; position?: number; leftOut: boolean }
  | { type: 'row'; row: Row }
  /** `order` rises with the time at which the key was first put, across all scopes. */
  | { type: 'entry'; kind: string; key: string; value: unknown; order: number; dueAt?: number }
  /** Follows all that the scope has. */
  | { type: 'scope'; name: string }
);

/** All of a store, read as it is asked for. Seqs are kept, since rows and the cursors of hosts hold them. */
export interface Dump {
  /** How many writes, rows and entries there are. */
  readonly size: number;
  /** The highest seq that was ever used. */
  readonly lastSeq: number;
  items(): Iterable<Item>;
}

/** How many of each were moved. */
export interface Moved {
  conversations: number;
  writes: number;
  rows: number;
  entries: number;
}
