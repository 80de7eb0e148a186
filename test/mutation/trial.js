import { performance } from 'node:perf_hooks';
import { clearInterval, setInterval } from 'node:timers';
import { setImmediate } from 'node:timers/promises';

const OVERRUN = new Error('The test ran on and on.');
const HUNG = new Error('The test waited for something that never came.');

const active = new Uint8Array(100_000);
let steps = 0;
let mostSteps = Infinity;
let interrupt = () => {};

/** Makes an error that nothing caught fail the running test. */
export function catchStrays() {
  for (const event of ['uncaughtException', 'unhandledRejection'])
    process.on(event, (error) => interrupt(error));
}

/** Instrumented code asks this at every step, so it can also end a loop that never yields. */
export function isMutantActive(id) {
  if (++steps <= mostSteps) return active[id] === 1;
  interrupt(OVERRUN);
  throw OVERRUN;
}

/** Turns these mutants on, and all others off. */
export function activate(mutants) {
  active.fill(0);
  for (const { id } of mutants) active[id] = 1;
  [steps, mostSteps] = [0, 1e7];
}

const idleMs = () => performance.eventLoopUtilization().idle;

/** Time spent computing or waiting, but not that which other processes took. */
export function ownMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000 + idleMs();
}

/** Runs one test with `mutants` on. `usual` is what it took with none, which bounds how long it may go on. */
export async function trial(prepare, mutants, usual = { steps: Infinity, idle: 5000 }) {
  const limits = { steps: 50_000 + 20 * usual.steps, idle: 60 + 5 * usual.idle };
  const start = { ms: ownMs(), idle: idleMs() };
  const { run, cleanUp } = prepare();
  activate(mutants);
  const failure = await watch(run, limits);
  const taken = steps;
  if (failure) activate([]);
  const lateFailure = await watch(cleanUp, limits);
  activate([]);
  return {
    failure: failure ?? lateFailure,
    steps: taken,
    ms: ownMs() - start.ms,
    idle: idleMs() - start.idle,
  };
}

/** Resolves with what went wrong, if anything did. */
function watch(step, limits) {
  const interrupted = new Promise((_, reject) => {
    interrupt = reject;
  });
  const idleEnd = idleMs() + limits.idle;
  const timer = setInterval(() => idleMs() > idleEnd && interrupt(HUNG), 20);
  [steps, mostSteps] = [0, limits.steps];
  // One more tick lets an unhandled rejection count against the test that caused it.
  return Promise.race([step().then(() => setImmediate()), interrupted])
    .catch((error) => setImmediate(`Failed: ${String(error).slice(0, 200)}`))
    .finally(() => clearInterval(timer));
}
