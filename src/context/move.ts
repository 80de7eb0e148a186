import type { Rendered } from './render.js';

export interface Item extends Rendered {
  position: number;
  joins: boolean;
}

/** Chooses the rows of a window that has to move: a run of the newest, and single older ones that are still needed. */
export class Selection {
  readonly #items: ReadonlyMap<number, Item>;
  /** The rows that the run could still take in, oldest first. */
  readonly #run: Item[];
  readonly #kept = new Map<number, Item>();
  #tokens: number;
  /** The first position of the run. */
  from: number;

  /** `taken` is what the window's head takes. */
  constructor(items: ReadonlyMap<number, Item>, from: number, end: number, taken: number) {
    this.#items = items;
    this.#run = [...items.values()].filter(({ position }) => position >= from);
    this.#tokens = taken;
    this.from = end + 1;
  }

  get items(): Item[] {
    return [...this.#kept.values()];
  }

  /** The position of the newest row that the agent or a tool wrote, or 0. */
  get lastOwn(): number {
    return this.#run.findLast(({ role }) => role !== 'user')?.position ?? 0;
  }

  /** Lengthens the run, while it fits in `limit` and stays above position `above`. */
  extend(limit: number, above: number): void {
    const run = this.#run;
    while (run.length > 0) {
      // Results never go without their calls.
      const step = run.slice(run.at(-1)?.role === 'tool' ? -2 : -1);
      const first = step[0]?.position ?? 0;
      const more = step.reduce((sum, item) => sum + (this.#kept.has(item.position) ? 0 : item.tokens), 0);
      if (first <= above || this.#tokens + more > limit) return;
      for (const item of step) this.#kept.set(item.position, item);
      run.length -= step.length;
      this.#tokens += more;
      this.from = first;
    }
  }

  /** Adds single rows, each if it fits in `limit`. */
  keep(limit: number, positions: Iterable<number>): void {
    for (const position of positions) {
      const item = this.#items.get(position);
      if (!item || this.#kept.has(position) || this.#tokens + item.tokens > limit) continue;
      this.#kept.set(position, item);
      this.#tokens += item.tokens;
    }
  }
}
