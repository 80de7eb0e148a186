import { always } from './always.js';
import { nextTick } from './clock.js';

/** Counts the work under way, so that `runUntilIdle` and `stop` know when there is none. */
export class Activity {
  #busy = 0;
  #waiting: (() => void)[] = [];

  begin(): void {
    this.#busy++;
  }

  end(): void {
    if (--this.#busy <= 0) for (const resume of this.#waiting.splice(0)) resume();
  }

  during<T>(work: Promise<T>): Promise<T> {
    this.begin();
    return always(work, () => this.end());
  }

  /** For counted work that only waits: for a timer, or for other work that counts itself. */
  except<T>(wait: Promise<T>): Promise<T> {
    this.end();
    return always(wait, () => this.begin());
  }

  async idle(): Promise<void> {
    do {
      if (this.#busy > 0) await new Promise<void>((resume) => this.#waiting.push(resume));
      // One piece of work hands over to the next within a tick, so a zero counts only if it outlasts the tick.
      await nextTick();
    } while (this.#busy > 0);
  }
}
