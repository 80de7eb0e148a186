import { describe, expect, it } from 'vitest';
import { trialsOf } from './trial.js';

const timeout = process.env.SOAK ? 900_000 : 120_000;
const run = trialsOf(new URL('child.ts', import.meta.url), timeout);

/** The checks are in the child, which fails with the first that does not hold. */
async function holds(_behaviour: string, trial: string) {
  const { figures, stderr } = await run(trial);
  if (process.env.SOAK) console.log(trial, JSON.stringify(figures));
  expect(stderr).toBe('');
}

describe.concurrent('a host on a real disk', { timeout }, () => {
  it.runIf(process.platform === 'linux').each([
    ['acknowledges only what a full disk took, repeats nothing, and goes on once there is room', 'fullDisk'],
    ['refuses a read-only folder, and answers what waited once it can write', 'readOnlyFolder'],
  ])('%s', holds);

  it.each([
    ['refuses a store cut at any length, and leaves it as it is', 'truncatedStore'],
    ['keeps a second process out until it has stopped', 'secondProcess'],
  ])('%s', holds);
});

describe.concurrent('a clock that jumps', { timeout }, () => {
  it.each([
    ['fires a schedule once for a year skipped, and not again for a time repeated', 'scheduleOverJumps'],
    ['forward delays no timer that is set afterwards', 'timerAfterJumpForward'],
    ['back delays no waiting message', 'wakeOverJumpBack'],
    ['back delays no message that waited over a restart', 'restartOverJumpBack'],
    ['back does not stretch the wait after a failed turn', 'backOffOverJumpBack'],
    ['back does not hide a silent model', 'silenceOverJumpBack'],
    ['back does not stretch the limit on unprompted turns', 'guardOverJumpBack'],
  ])('%s', holds);
});
