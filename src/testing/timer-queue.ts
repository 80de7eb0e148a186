export interface Timer {
  readonly at: number;
  readonly order: number;
  readonly run: () => void;
  /** Its place in the heap, so that cancelling needs no search. */
  index: number;
}

const before = (a: Timer, b: Timer) => (a.at - b.at || a.order - b.order) < 0;

/** A binary heap of timers: soonest first, and ties in order of arming. */
export class TimerQueue {
  readonly #heap: Timer[] = [];
  #armed = 0;

  get size(): number {
    return this.#heap.length;
  }

  get first(): Timer | undefined {
    return this.#heap[0];
  }

  add(at: number, run: () => void): Timer {
    const timer = { at, run, order: this.#armed++, index: this.#heap.length };
    this.#heap.push(timer);
    this.#sift(timer);
    return timer;
  }

  /** Does nothing for a timer that has left the queue. */
  remove(timer: Timer): void {
    const last = this.#heap.at(-1);
    if (!last || this.#heap[timer.index] !== timer) return;
    this.#swap(timer, last);
    this.#heap.pop();
    if (last !== timer) this.#sift(last);
  }

  #sift(timer: Timer): void {
    for (;;) {
      const parent = timer.index > 0 ? this.#heap[(timer.index - 1) >> 1] : undefined;
      const left = this.#heap[2 * timer.index + 1];
      const right = this.#heap[2 * timer.index + 2];
      const child = left && right && before(right, left) ? right : left;
      if (parent && before(timer, parent)) this.#swap(timer, parent);
      else if (child && before(child, timer)) this.#swap(timer, child);
      else return;
    }
  }

  #swap(a: Timer, b: Timer): void {
    [a.index, b.index] = [b.index, a.index];
    this.#heap[a.index] = a;
    this.#heap[b.index] = b;
  }
}
