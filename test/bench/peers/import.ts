import { execFileSync } from 'node:child_process';
import { type Benchmark, figure, interleave, median, ratio, table } from '../frame.js';

const ROUNDS = 9;
const PACKAGES = [
  'earshot',
  'ai',
  '@mariozechner/pi-agent-core',
  '@earendil-works/pi-agent-core',
  '@earendil-works/pi-durable',
  '@openai/agents',
  '@langchain/langgraph',
];
const MEASURES = ['Time, ms', 'Resident memory, MB', 'Heap, MB'];

/** The `MEASURES` of a new process that has imported the package, or nothing. */
async function sample(name: string | undefined): Promise<number[]> {
  const program = `
    ${name ? `import '${name}';` : ''}
    const ms = performance.now();
    gc();
    const { rss, heapUsed } = process.memoryUsage();
    console.log(JSON.stringify([ms, rss / 1e6, heapUsed / 1e6]));`;
  const flags = ['--expose-gc', '--input-type=module', '--eval', program];
  return JSON.parse(execFileSync(process.execPath, flags, { cwd: import.meta.dirname, encoding: 'utf8' }));
}

export default {
  title: 'Importing the package',
  async run() {
    const [bare = [], ...loaded] = await interleave([undefined, ...PACKAGES], ROUNDS, sample);
    const column = (samples: number[][], at: number) => samples.map((measures) => measures[at] ?? Number.NaN);
    const overBare = loaded.map((samples) =>
      MEASURES.map((_, at) => column(samples, at).map((value) => value - median(column(bare, at)))),
    );
    const [ours = [], ai = []] = overBare;
    const verdicts = ours.map((samples, at) => {
      const share = ratio(samples, ai[at] ?? []);
      return `${figure(share, 2)} (at most 1: ${share <= 1 ? 'met' : 'MISSED'})`;
    });
    const rows = PACKAGES.map((name, at) => [
      name,
      ...(overBare[at] ?? []).map((samples) => figure(median(samples), 1)),
    ]);
    return {
      output: [
        table([['Over bare Node', ...MEASURES], ...rows, ['earshot ÷ ai', ...verdicts]]),
        `Medians of ${ROUNDS} new processes. Memory is read after a full garbage collection. earshot loads its SQLite driver and its logger later, as a framework is created, which is not counted.`,
      ],
    };
  },
} satisfies Benchmark;
