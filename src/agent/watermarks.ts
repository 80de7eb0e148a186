import type { Reading } from '../core/records.js';
import { WATERMARKS_KIND } from './state.js';
import { Cell, type Stored, Table } from './table.js';

interface Positions {
  branch: string;
  /** The last row of any branch. */
  end: number;
  /** The last row handed to a request. `consumed <= end`. */
  consumed: number;
  /** The last row carried by a request that came back. `answered <= consumed`. */
  answered: number;
}

/** Each thread is a destination, so without a bound a long life would collect them all. */
const DESTINATIONS = 1000;

/** How far a conversation has read. On one branch no position ever falls. */
export class Watermarks {
  readonly #positions: Cell<Positions>;
  /** Per destination, the newest reading of anything delivered there. Each is at most `answered`. */
  readonly #published: Table<Pick<Reading, 'branch' | 'position'>>;

  constructor(stored: Stored) {
    this.#positions = new Cell(stored, WATERMARKS_KIND, { branch: 'main', end: 0, consumed: 0, answered: 0 });
    this.#published = new Table(stored, 'published');
  }

  get branch(): string {
    return this.#positions.value.branch;
  }

  get end(): number {
    return this.#positions.value.end;
  }

  get consumed(): number {
    return this.#positions.value.consumed;
  }

  get answered(): number {
    return this.#positions.value.answered;
  }

  /** The published watermarks of the current branch, each with the key of its destination. */
  get published(): { key: string; position: number }[] {
    return [...this.#published.keys()].flatMap((key) => {
      const mark = this.#published.get(key);
      return mark?.branch === this.branch ? { key, position: mark.position } : [];
    });
  }

  enter(branch: string, { consumed, answered }: Pick<Positions, 'consumed' | 'answered'>): void {
    this.#positions.update({ branch, consumed, answered });
  }

  /** Gives out the position of a new row. */
  extend(): number {
    this.#positions.set({ ...this.#positions.value, end: this.end + 1 });
    return this.end;
  }

  /** Hands the whole timeline to a request of `turn`. */
  consume(turn: string): Reading {
    const { branch, end } = this.#positions.value;
    this.#positions.set({ ...this.#positions.value, consumed: end });
    return { branch, position: end, turn };
  }

  markAnswered(reading: Reading): void {
    this.#positions.set({ ...this.#positions.value, answered: reading.position });
  }

  notePublished(destinationKey: string, { branch, position }: Reading): void {
    const known = this.#published.get(destinationKey);
    if (known?.branch !== branch || known.position < position) {
      this.#published.set(destinationKey, { branch, position });
    }
  }

  /** Once there are twice too many, forgets the destinations longest unspoken in, but for those `needed`. */
  prunePublished(needed: (destinationKey: string) => boolean): void {
    if (this.#published.size < 2 * DESTINATIONS) return;
    const position = (key: string) => this.#published.get(key)?.position ?? 0;
    const keys = [...this.#published.keys()].sort((a, b) => position(a) - position(b));
    for (const key of keys.slice(0, -DESTINATIONS)) if (!needed(key)) this.#published.delete(key);
  }

  /** Whether words with this reading were written after reading the row at `position`. */
  covers(reading: Pick<Reading, 'branch' | 'position'> | undefined, position: number): boolean {
    return reading?.branch === this.#positions.value.branch && reading.position >= position;
  }

  publishedAfterReading(destinationKey: string, position: number): boolean {
    return this.covers(this.#published.get(destinationKey), position);
  }
}
