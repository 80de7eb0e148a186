import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  AgentFramework,
  type Membrane,
  type Module,
  memoryStore,
  type Store,
  sqliteStore,
  tool,
} from 'earshot';
import { ManualClock } from 'earshot/testing';
import { z } from 'zod';
import { type Benchmark, figure, interleave, median, ratio, table, time } from './frame.js';

const ROUNDS = 15;
const PER_SAMPLE = 40;
const WARM_UP = 5;
const MINUTE = 60_000;
const REPLY = 'Build 41 is green, so it can ship today.';
const XML_CALL =
  '<function_calls>\n<invoke name="status_0">\n<parameter name="id">41</parameter>\n</invoke>\n</function_calls>';

const TOOLS = Array.from({ length: 1000 }, (_, index) =>
  tool({
    name: `status_${index}`,
    description: 'The state of a build.',
    input: z.object({ id: z.string() }),
    run: ({ id }) => ({ id, state: 'green' }),
  }),
);

const relay: Module = {
  name: 'ci',
  onProcess: ({ type }) => ({
    addMessages: [{ participant: 'ci', content: 'Build 41 has finished.' }],
    requestInference: type === 'waking',
  }),
};

/** Calls a tool and replies in turn, with no latency. Offered no native tools, it writes the call as XML. */
function instantModel(): Membrane {
  let requests = 0;
  return {
    async *stream({ tools }) {
      const calling = requests++ % 2 === 0;
      const native = calling && tools.length > 0;
      yield native
        ? { type: 'tool-call', id: `call_${requests}`, name: 'status_0', input: { id: '41' } }
        : { type: 'text', text: calling ? XML_CALL : REPLY };
      yield { type: 'finish', reason: native ? 'tool-calls' : 'stop' };
    },
  };
}

interface Case {
  name: string;
  tools?: number;
  toolMode?: 'xml';
  /** Whether each step runs a turn. */
  turns: boolean;
  prepare?(framework: AgentFramework): Promise<unknown>;
  step(framework: AgentFramework, clock: ManualClock): Promise<unknown>;
}

const ask: Case['step'] = (framework) => framework.ask('helper', 'Is build 41 green?');

const pushing = (type: string) => async (framework: AgentFramework) =>
  assert.ok((await framework.pushEvent({ type })).accepted);

const firing = (timing: { everyMs: number } | { cron: string; timeZone: string }, check?: string) => ({
  turns: check === undefined,
  prepare: (framework: AgentFramework) =>
    framework.schedule('helper', { name: 'beat', message: 'Look at build 41.', check, ...timing }),
  step: (_: AgentFramework, clock: ManualClock) => clock.advance(MINUTE),
});

const CASES: Case[] = [
  { name: 'A native turn, 10 tools', turns: true, step: ask },
  { name: 'An XML turn, 10 tools', toolMode: 'xml', turns: true, step: ask },
  { name: 'A native turn, 1,000 tools', tools: 1000, turns: true, step: ask },
  { name: 'An XML turn, 1,000 tools', tools: 1000, toolMode: 'xml', turns: true, step: ask },
  { name: 'A module event, stored', turns: false, step: pushing('quiet') },
  { name: 'A module event and its turn', turns: true, step: pushing('waking') },
  { name: 'An interval whose check finds nothing', ...firing({ everyMs: MINUTE }, 'nothing') },
  {
    name: 'A cron whose check finds nothing',
    ...firing({ cron: '* * * * *', timeZone: 'Europe/Paris' }, 'nothing'),
  },
  { name: 'An interval and its turn', ...firing({ everyMs: MINUTE }) },
];

async function sample(store: Store, { name, tools = 10, toolMode, turns, prepare, step }: Case) {
  const clock = new ManualClock();
  const seen = { turns: 0, results: 0, checks: 0 };
  const framework = await AgentFramework.create({
    store,
    clock,
    membrane: instantModel(),
    agents: [{ name: 'helper', systemPrompt: 'You help.', toolMode, contextTokens: 200_000 }],
    tools: TOOLS.slice(0, tools),
    modules: [relay],
    checks: { nothing: () => void seen.checks++ },
  });
  framework.on('turn:ended', () => seen.turns++);
  framework.on('tool:finished', ({ isError }) => isError || seen.results++);
  framework.on('speech', () => {});
  try {
    await framework.start();
    await prepare?.(framework);
    const work = () => step(framework, clock).then(() => framework.runUntilIdle());
    await time(WARM_UP, work);
    const micros = await time(PER_SAMPLE, work);
    const each = (happens: unknown) => (happens ? WARM_UP + PER_SAMPLE : 0);
    assert.deepEqual(
      seen,
      { turns: each(turns), results: each(turns), checks: each(prepare && !turns) },
      name,
    );
    return micros;
  } finally {
    await framework.stop();
  }
}

export default {
  title: 'Modules, tools and schedules',
  async run() {
    const folder = mkdtempSync(join(tmpdir(), 'earshot-bench-'));
    const stores = [memoryStore, () => sqliteStore(mkdtempSync(join(folder, 'store-')))];
    const rows = CASES.map(({ name }) => [name]);
    try {
      for (const newStore of stores) {
        const samples = await interleave(CASES, ROUNDS, (of) => sample(newStore(), of));
        for (const [index, micros] of samples.entries())
          rows[index]?.push(`${figure(median(micros))} µs`, figure(ratio(micros, samples[0] ?? []), 2));
      }
    } finally {
      rmSync(folder, { recursive: true });
    }
    const head = ['Case', 'Memory', 'To the first', 'SQLite', 'To the first'];
    const method = `Medians of ${ROUNDS} samples of ${PER_SAMPLE} steps, each in a new store after ${WARM_UP} untimed steps. A turn is one tool call and one reply. A firing includes the settling of the manual clock.`;
    return { output: [table([head, ...rows]), method] };
  },
} satisfies Benchmark;
