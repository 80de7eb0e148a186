import type { Row } from '../core/records.js';
import type { Store } from '../core/store.js';
import type { Journal } from './journal.js';
import { BRANCH_KIND } from './state.js';
import { Cell, type Stored } from './table.js';
import type { Watermarks } from './watermarks.js';

/** Positions from the first to the last, both included. */
export type Range = readonly [first: number, last: number];

export const inRanges = (ranges: readonly Range[], position: number): boolean =>
  ranges.some(([first, last]) => first <= position && position <= last);

export interface Lineage {
  parent?: string;
  /** The last row that it shares with its parent. */
  forkedAt?: number;
}

interface Extent extends Lineage {
  /** In rising order, with no overlap. */
  closed: readonly Range[];
  /** All rows from this position on are its own too. */
  from: number;
}

const PAGE = 16;

/**
 * The conversation's current branch. All branches append to one sequence of rows, and a branch is the list of
 * ranges of it that are its own, so a fork copies nothing.
 */
export class Branch {
  readonly #extent: Cell<Extent>;
  readonly #watermarks: Watermarks;
  readonly #journal: Journal;
  readonly #store: Store;

  constructor(stored: Stored, store: Store, watermarks: Watermarks) {
    this.#extent = new Cell<Extent>(stored, BRANCH_KIND, { closed: [], from: 1 });
    this.#watermarks = watermarks;
    this.#journal = stored.journal;
    this.#store = store;
  }

  get name(): string {
    return this.#watermarks.branch;
  }

  get lineage(): Lineage {
    const { parent, forkedAt } = this.#extent.value;
    return parent === undefined ? {} : { parent, forkedAt };
  }

  get ranges(): readonly Range[] {
    const { closed, from } = this.#extent.value;
    const { end } = this.#watermarks;
    return from <= end ? [...closed, [from, end]] : closed;
  }

  /** The position of its last row, or 0. */
  get last(): number {
    return this.ranges.at(-1)?.[1] ?? 0;
  }

  contains(position: number): boolean {
    const { closed, from } = this.#extent.value;
    if (position >= from) return position <= this.#watermarks.end;
    return inRanges(closed, position);
  }

  /** Its rows between two positions, oldest first. They are read in pages, since one row can be large. */
  async *rows(from = 1, to = Infinity): AsyncGenerator<Row> {
    await this.#journal.commit();
    for (const [first, last] of clip(this.ranges, from, to)) {
      for (let page = first; page <= last; page += PAGE) {
        yield* await this.#store.rows(this.#journal.scope, page, Math.min(last, page + PAGE - 1));
      }
    }
  }

  /** The same, newest first. */
  async *rowsBackward(from = 1, to = Infinity): AsyncGenerator<Row> {
    await this.#journal.commit();
    for (const [first, last] of clip(this.ranges, from, to).reverse()) {
      for (let page = last; page >= first; page -= PAGE) {
        yield* (
          await this.#store.rows(this.#journal.scope, Math.max(first, page - PAGE + 1), page)
        ).toReversed();
      }
    }
  }

  /** Makes it these ranges, and whatever is appended from now on. */
  become(ranges: readonly Range[], lineage: Lineage): void {
    const next = this.#watermarks.end + 1;
    const last = ranges.at(-1);
    const adjoins = last !== undefined && last[1] + 1 === next;
    this.#extent.set({
      ...lineage,
      closed: adjoins ? ranges.slice(0, -1) : ranges,
      from: adjoins ? last[0] : next,
    });
  }
}

/** The parts of `ranges` between two positions. */
export function clip(ranges: readonly Range[], from: number, to: number): Range[] {
  return ranges
    .map(([first, last]): Range => [Math.max(first, from), Math.min(last, to)])
    .filter(([first, last]) => first <= last);
}

/** `ranges` without the rows at `positions`, which are in rising order. */
export function without(ranges: readonly Range[], positions: readonly number[]): Range[] {
  const kept: Range[] = [];
  let from = 1;
  for (const position of [...positions, Infinity]) {
    if (position > from) kept.push(...clip(ranges, from, position - 1));
    from = position + 1;
  }
  return kept;
}
