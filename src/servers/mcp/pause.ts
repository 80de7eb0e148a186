import type { Cancel } from '../../core/cancel.js';
import { after, type Clock } from '../../core/clock.js';

/** Resolves after `ms`, or sooner on cancellation, and leaves no timer behind. */
export async function pause(clock: Clock, ms: number, cancel: Cancel): Promise<void> {
  let undo: (() => void)[] = [];
  await new Promise<void>((resolve) => {
    undo = [after(clock, ms, resolve), cancel.on(() => resolve())];
  });
  for (const each of undo) each();
}
