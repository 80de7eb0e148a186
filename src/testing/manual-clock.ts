import type { Clock } from '../core/clock.js';
import { settle } from './settle.js';
import { TimerQueue } from './timer-queue.js';

/** A clock that moves only when the test says so. */
export class ManualClock implements Clock {
  readonly #timers = new TimerQueue();
  #now: number;
  #advancing: Promise<unknown> = Promise.resolve();

  constructor(start: number | string | Date = '2027-01-04T09:00:00Z') {
    this.#now = new Date(start).getTime();
    if (Number.isNaN(this.#now)) {
      throw new RangeError(`A clock cannot start at ${start}. Pass a Date, an ISO date or milliseconds.`);
    }
  }

  /** How many timers are armed. */
  get pending(): number {
    return this.#timers.size;
  }

  now(): number {
    return this.#now;
  }

  after(ms: number, run: () => void): () => void {
    if (!(ms < 2 ** 31)) {
      throw new RangeError(
        `No timer was armed: setTimeout would fire a delay of ${ms} ms at once. Use a number up to 2^31 - 1.`,
      );
    }
    const timer = this.#timers.add(this.#now + Math.max(0, ms), run);
    return () => this.#timers.remove(timer);
  }

  /**
   * Fires every timer due in the next `ms`, those armed meanwhile too, and lets the work settle before, between
   * and after them. Calls that overlap run one after the other.
   */
  advance(ms: number): Promise<void> {
    const advanced = this.#advancing.then(() => this.#advance(ms));
    this.#advancing = advanced.catch(() => {});
    return advanced;
  }

  async #advance(ms: number): Promise<void> {
    if (!Number.isFinite(ms) || ms < 0) {
      throw new RangeError(`The clock cannot advance by ${ms} ms. Use a finite number, 0 or more.`);
    }
    const end = this.#now + ms;
    await settle();
    for (let timer = this.#timers.first; timer && timer.at <= end; timer = this.#timers.first) {
      this.#timers.remove(timer);
      this.#now = timer.at;
      timer.run();
      await settle();
    }
    this.#now = end;
  }
}
