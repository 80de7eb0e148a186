import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { AgentFramework, sqliteStore } from 'earshot';
import { type Benchmark, figure, interleave, mean, median, ratio, table, time } from './frame.js';
import { buildStatus, instantModel, QUESTION, REPLY } from './turn-rig.js';

const ON_DISK = 100_000;
const FEW = 100;
const ACTIVE = 1000;
/** By this many, the conversations that stay loaded and every bounded cache are at their full size. */
const SETTLED = 5000;
/** Filling the store is not timed, and is quicker with many turns at once. This is within `requestsInFlight`. */
const MADE_AT_ONCE = 50;
const START_ROUNDS = 25;
const TURN_ROUNDS = 10;
/** The lone conversation is replaced this often, so that its history is as short as those of the many. */
const TURNS_ALONE = 10;

async function using<T>(folder: string, work: (framework: AgentFramework) => Promise<T>): Promise<T> {
  const agents = [{ name: 'helper', systemPrompt: 'You help.' }];
  const framework = await AgentFramework.create({
    store: sqliteStore(folder),
    membrane: instantModel,
    agents,
    tools: [buildStatus],
  });
  try {
    await framework.start();
    return await work(framework);
  } finally {
    await framework.stop();
  }
}

async function ask(framework: AgentFramework, user: number): Promise<void> {
  const { text } = await framework.ask('helper', QUESTION, { conversation: `user-${user}` });
  assert.equal(text, REPLY);
}

/** Runs `count` turns, each in the conversation that `pick` gives, and returns the mean microseconds of one. */
function turns(framework: AgentFramework, count: number, pick: (turn: number) => number): Promise<number> {
  let turn = 0;
  return time(count, async () => {
    await ask(framework, pick(turn++));
    await framework.runUntilIdle();
  });
}

async function makeConversations(framework: AgentFramework, from: number, to: number): Promise<void> {
  for (let first = from; first < to; first += MADE_AT_ONCE) {
    const length = Math.min(MADE_AT_ONCE, to - first);
    await Promise.all(Array.from({ length }, (_, at) => ask(framework, first + at)));
    await framework.runUntilIdle();
  }
}

async function heapBytes(): Promise<number> {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  // What a finalizer or a weak reference lets go is freed only by a later collection.
  for (let pass = 0; pass < 3; pass++) {
    await breathe();
    collect();
  }
  return process.memoryUsage().heapUsed;
}

/** Gives each conversation a turn, and returns the heap that each one leaves behind in the process that ran it. */
async function fill(framework: AgentFramework, count: number): Promise<number> {
  await makeConversations(framework, 0, SETTLED);
  const before = await heapBytes();
  await makeConversations(framework, SETTLED, count);
  return ((await heapBytes()) - before) / (count - SETTLED);
}

async function startUp(folder: string): Promise<number> {
  const began = performance.now();
  return using(folder, async () => (performance.now() - began) * 1000);
}

/** The active conversations are spread evenly over the store, and take their turns in rotation. */
function compareTurns(alone: AgentFramework, crowded: AgentFramework, count: number): Promise<number[][]> {
  let lone = 0;
  async function byItself(): Promise<number> {
    const means = [];
    for (let done = 0; done < ACTIVE; done += TURNS_ALONE, lone++) {
      // The turn that makes a conversation is not timed, since the many are already made and loaded.
      await turns(alone, 1, () => lone);
      means.push(await turns(alone, TURNS_ALONE, () => lone));
    }
    return mean(means);
  }
  const cases = [byItself, () => turns(crowded, ACTIVE, (n) => Math.floor((n * count) / ACTIVE))];
  return interleave(cases, TURN_ROUNDS, (sample) => sample());
}

const verdict = (value: number, most: number, digits: number) =>
  `${figure(value, digits)} (${value <= most ? 'met' : 'MISSED'})`;

const compared = ([small = [], large = []]: number[][], most: number) => [
  `${figure(median(small))} µs`,
  `${figure(median(large))} µs`,
  verdict(ratio(large, small), most, 2),
  `${most} times`,
];

export default {
  title: 'Many conversations on SQLite',
  options: ['conversations'],
  async run({ conversations }) {
    const count = Number(conversations ?? ON_DISK);
    assert(
      Number.isInteger(count) && count > SETTLED,
      `--conversations takes a whole number above ${SETTLED}.`,
    );
    const root = mkdtempSync(join(tmpdir(), 'earshot-bench-'));
    const [one, few, many] = [join(root, 'one'), join(root, 'few'), join(root, 'many')];
    try {
      await using(few, (framework) => makeConversations(framework, 0, FEW));
      const heap = await using(many, (framework) => fill(framework, count));
      const starts = await interleave([few, many], START_ROUNDS, startUp);
      const costs = await using(one, (alone) =>
        using(many, (crowded) => compareTurns(alone, crowded, count)),
      );
      const rows = [
        ['Measure', 'With few', `With ${figure(count)}`, 'Result', 'At most'],
        [`Start-up, against ${FEW} on disk`, ...compared(starts, 2)],
        ['Heap for each idle one', '', '', verdict(heap, 100, 1), '100 bytes'],
        [`A turn with ${figure(ACTIVE)} active, against one`, ...compared(costs, 1.5)],
      ];
      const method = `Medians of ${START_ROUNDS} starts, and of ${TURN_ROUNDS} samples of ${figure(ACTIVE)} turns. The active conversations all stay loaded.`;
      return { output: [table(rows), method] };
    } finally {
      rmSync(root, { recursive: true });
    }
  },
} satisfies Benchmark;
