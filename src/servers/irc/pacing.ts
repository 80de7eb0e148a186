import { Alarm, type Clock } from '../../core/clock.js';
import { backOff } from '../../core/limits.js';
import type { Settings } from './options.js';

/** Keeps a connection under the server's flood limit. */
export class Pacer {
  readonly #clock: Clock;
  readonly #flood: Settings['flood'];
  /** When the server will have forgotten every line so far. */
  #clearAt = 0;

  constructor(clock: Clock, flood: Settings['flood']) {
    this.#clock = clock;
    this.#flood = flood;
  }

  /** Books one line, and returns how long it must wait. */
  book(): number {
    const { burst, intervalMs } = this.#flood;
    const now = this.#clock.now();
    this.#clearAt = Math.max(this.#clearAt, now) + intervalMs;
    return Math.max(0, this.#clearAt - now - burst * intervalMs);
  }
}

/** An attempt counts as a success only once it has held this long, so that being thrown out at once backs off too. */
const STEADY_MS = 2 * 60_000;

/** Tries something again for ever, each time after a longer wait. */
export class Retry {
  readonly #clock: Clock;
  readonly #alarm: Alarm;
  #failures = 0;
  #dueAt = -Infinity;

  constructor(clock: Clock, attempt: () => void) {
    this.#clock = clock;
    this.#alarm = new Alarm(clock, attempt);
  }

  get waitMs(): number {
    return Math.max(0, this.#dueAt - this.#clock.now());
  }

  /** Does nothing if an attempt is already waiting. */
  later(): void {
    if (this.waitMs > 0) return;
    const now = this.#clock.now();
    if (now - this.#dueAt > STEADY_MS) this.#failures = 0;
    this.#dueAt = now + backOff(++this.#failures);
    this.#alarm.set(this.#dueAt);
  }

  cancel(): void {
    this.#alarm.set(Infinity);
  }
}

/** Lets one job at a time talk to the server, in order of asking. */
export class Turns {
  #last: Promise<unknown> = Promise.resolve();
  /** Jobs that are running or waiting. */
  size = 0;

  take<T>(job: () => Promise<T>): Promise<T> {
    this.size++;
    const done = this.#last.then(job).finally(() => this.size--);
    this.#last = done.catch(() => {});
    return done;
  }
}
