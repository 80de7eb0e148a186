import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { AgentFramework, type Membrane, sqliteStore, tool } from 'earshot';
import { z } from 'zod';
import { type Benchmark, figure, interleave, median, ratio, table, time } from './frame.js';

const ON_DISK = 100_000;
const FEW = 100;
const ACTIVE = 1000;
/** By this many, the conversations that stay loaded and every bounded cache are at their full size. */
const SETTLED = 5000;
const START_ROUNDS = 25;
const TURN_ROUNDS = 10;
/** The lone conversation is replaced this often, so that its history is as short as those of the many. */
const TURNS_ALONE = 10;

const REPLY = 'Build 41 is green, so it can ship today.';

const buildStatus = tool({
  name: 'build_status',
  description: 'The state of a build.',
  input: z.object({ id: z.string() }),
  run: ({ id }) => ({ id, state: 'green' }),
});

/** Calls the tool, then replies if that worked. Unlike a mock it keeps no request, which would count as heap. */
const membrane: Membrane = {
  async *stream({ messages }) {
    const [last] = messages.at(-1)?.content ?? [];
    if (last?.type === 'tool-result') {
      yield { type: 'text', text: last.isError ? 'The tool failed.' : REPLY };
      yield { type: 'finish', reason: 'stop' };
    } else {
      yield { type: 'tool-call', id: `call_${messages.length}`, name: buildStatus.name, input: { id: '41' } };
      yield { type: 'finish', reason: 'tool-calls' };
    }
  },
};

async function using<T>(folder: string, work: (framework: AgentFramework) => Promise<T>): Promise<T> {
  const agents = [{ name: 'helper', systemPrompt: 'You help.' }];
  const framework = await AgentFramework.create({
    store: sqliteStore(folder),
    membrane,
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

/** Runs `count` turns, each in the conversation that `pick` gives, and returns the mean microseconds of one. */
function turns(framework: AgentFramework, count: number, pick: (turn: number) => number): Promise<number> {
  let turn = 0;
  return time(count, async () => {
    const { text } = await framework.ask('helper', 'Is build 41 green?', {
      conversation: `user-${pick(turn++)}`,
    });
    assert.equal(text, REPLY);
    await framework.runUntilIdle();
  });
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
  await turns(framework, SETTLED, (n) => n);
  const before = await heapBytes();
  await turns(framework, count - SETTLED, (n) => SETTLED + n);
  return ((await heapBytes()) - before) / (count - SETTLED);
}

async function startUp(folder: string): Promise<number> {
  const began = performance.now();
  return using(folder, async () => (performance.now() - began) * 1000);
}

/** The active conversations are spread evenly over the store, and take their turns in rotation. */
function compareTurns(alone: AgentFramework, crowded: AgentFramework, count: number): Promise<number[][]> {
  let lone = 0;
  const cases = [
    () => turns(alone, ACTIVE, () => Math.floor(lone++ / TURNS_ALONE)),
    () => turns(crowded, ACTIVE, (n) => Math.floor((n * count) / ACTIVE)),
  ];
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
      await using(few, (framework) => turns(framework, FEW, (n) => n));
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
      const method = `Medians of ${START_ROUNDS} starts, and of ${TURN_ROUNDS} samples of ${figure(ACTIVE)} turns.`;
      return { output: [table(rows), method] };
    } finally {
      rmSync(root, { recursive: true });
    }
  },
} satisfies Benchmark;
