import assert from 'node:assert/strict';

/** The whole size with SOAK=1, and a quick one without. */
export const sized = (quick: number, whole: number) => (process.env.SOAK ? whole : quick);

export const MB = 1024 * 1024;

/** The megabytes still reachable, long strings outside the heap included. */
export function liveMb(): number {
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, external } = process.memoryUsage();
  return Math.round(((heapUsed + external) / MB) * 10) / 10;
}

/** Gives a function that checks, and returns, how much more is reachable than now. */
export function growth() {
  const before = liveMb();
  return (mostMb: number) => {
    const grewMb = Math.round((liveMb() - before) * 10) / 10;
    assert.ok(grewMb < mostMb, `memory grew by ${grewMb} MB, and may by ${mostMb}`);
    return grewMb;
  };
}

/** Text with memory of its own, as from a socket. `repeat` alone would share its pieces. */
export const fresh = (bytes: number, words = 'All work and no play. ') =>
  Buffer.alloc(bytes, words).toString();
