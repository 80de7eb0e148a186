import timers from 'node:timers';

export interface Clock {
  now(): number;
  /** Returns a function that cancels. Every timer of the runtime goes through here. */
  after(ms: number, run: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, run) {
    const timer = setTimeout(run, ms);
    return () => clearTimeout(timer);
  },
};

// Taken at load, so that a test runner's fake timers cannot stall it.
const { setImmediate } = timers;

/** Lets the event loop go round once. */
export const nextTick = (): Promise<void> => new Promise((resume) => setImmediate(resume));

/** Node fires a longer timer at once. */
const LONGEST_DELAY = 2 ** 31 - 1;

/** Runs `run` after `ms`, however long that is. Returns a function that cancels. */
export function after(clock: Clock, ms: number, run: () => void): () => void {
  if (ms <= LONGEST_DELAY) return clock.after(Math.max(0, ms), run);
  let cancel = clock.after(LONGEST_DELAY, () => {
    cancel = after(clock, ms - LONGEST_DELAY, run);
  });
  return () => cancel();
}

export const TIMED_OUT = Symbol('timed out');

/** Settles as `work` does, or with `TIMED_OUT` after `ms`. The work itself goes on. */
export function within<T>(clock: Clock, ms: number, work: Promise<T>): Promise<T | typeof TIMED_OUT> {
  return new Promise((resolve, reject) => {
    const cancel = after(clock, ms, () => resolve(TIMED_OUT));
    work.then(
      (value) => {
        cancel();
        resolve(value);
      },
      (error) => {
        cancel();
        reject(error);
      },
    );
  });
}

const LATE_MS = 1000;

/** One timer that can be moved. */
export class Alarm {
  readonly #clock: Clock;
  readonly #run: () => void;
  #at = Infinity;
  #delay = 0;
  #cancel: (() => void) | undefined;

  constructor(clock: Clock, run: () => void) {
    this.#clock = clock;
    this.#run = run;
  }

  get at(): number {
    return this.#at;
  }

  /** `Infinity` turns it off. */
  set(at: number): void {
    const delay = Math.max(0, at - this.#clock.now());
    // A timer takes no notice of a clock that jumps forward, so one that could be late is set anew.
    if (at === this.#at && delay >= this.#delay - LATE_MS) return;
    this.#cancel?.();
    this.#cancel = undefined;
    this.#at = at;
    this.#delay = delay;
    if (at === Infinity) return;
    this.#cancel = after(this.#clock, delay, () => {
      this.#at = Infinity;
      this.#run();
    });
  }

  setNoLaterThan(at: number): void {
    this.set(Math.min(at, this.#at));
  }
}
