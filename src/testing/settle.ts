import { setImmediate } from 'node:timers';

/** Taken at load, since fake timers replace the one in `node:timers` too. */
export const realImmediate = setImmediate;

/** Something that polls with `setImmediate` for ever must not stop the clock. */
const MOST_HOPS = 1000;

/** Shared, so that two clocks do not take each other's waiting for work. */
let settling: Promise<void> | undefined;

/** Resolves once no promise callback and no immediate is left to run. It does not wait for I/O. */
export function settle(): Promise<void> {
  settling ??= new Promise((resolve) => {
    const check = (hops: number) => {
      if (hops < MOST_HOPS && process.getActiveResourcesInfo().includes('Immediate')) {
        realImmediate(check, hops + 1);
      } else {
        settling = undefined;
        resolve();
      }
    };
    realImmediate(check, 0);
  });
  return settling;
}
