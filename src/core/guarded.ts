import { Cancel } from './cancel.js';
import { type Clock, TIMED_OUT, within } from './clock.js';

/**
 * Calls the host's code with a time limit. It rejects with what the code throws or on running out of time, and
 * resolves with `undefined` if `outer` is cancelled. In the last two cases the code's signal aborts.
 */
export async function guarded<T>(
  clock: Clock,
  ms: number,
  outer: Cancel,
  work: (signal: AbortSignal) => T | Promise<T>,
): Promise<T | undefined> {
  const cancel = new Cancel();
  const unlisten = cancel.follow(outer);
  try {
    if (cancel.reason) return undefined;
    const result = await within(clock, ms, cancel.race(Promise.resolve(work(cancel.signal))));
    if (result !== TIMED_OUT) return result;
    const late = new Error(`it took over ${ms} ms`);
    cancel.cancel(late);
    throw late;
  } finally {
    unlisten();
  }
}
