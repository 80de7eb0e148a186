import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Benchmark, figure, interleave, median, ratio, table } from '../../frame.js';
import { Child } from '../child-process.js';
import type { Order } from './child.js';

const SIZES = [0, 1000, 10_000];
const ROUNDS = 7;
const SAMPLE_MS = 300;
/** The more code a turn runs, the longer the compiler takes to settle. */
const WARM_UP_MS = 8000;

interface Entrant {
  name: string;
  /** Its file in `contestants/`. */
  file: string;
  sqlite?: boolean;
}

const AI = { name: 'ai', file: 'ai' };
const DURABLE_PEERS = [
  { name: '@earendil-works/pi-durable', file: 'pi-durable' },
  { name: '@langchain/langgraph', file: 'langgraph' },
];

/** `targets` is how many times as fast as the fastest peer earshot is to be, at each size. */
const CONTESTS: { title: string; ours: Entrant; peers: Entrant[]; targets: number[] }[] = [
  {
    title: 'In memory',
    ours: { name: 'earshot', file: 'earshot' },
    peers: [
      { name: '@mariozechner/pi-agent-core', file: 'pi-mariozechner' },
      { name: '@earendil-works/pi-agent-core', file: 'pi-earendil' },
      AI,
      { name: '@openai/agents', file: 'openai-agents' },
      ...DURABLE_PEERS,
    ],
    targets: [1, 1.5, 5],
  },
  {
    title: 'On SQLite',
    ours: { name: 'earshot', file: 'earshot', sqlite: true },
    peers: DURABLE_PEERS.map((peer) => ({ ...peer, sqlite: true })),
    targets: [15, 15, 15],
  },
  {
    title: 'On an AI SDK provider',
    ours: { name: 'earshot with aiSdkMembrane', file: 'earshot-ai-sdk' },
    peers: [AI],
    targets: [5, 5, 5],
  },
];

/** The samples of each entrant at one size, in microseconds. */
type Samples = Map<Entrant, number[]>;

async function measure(entrants: Entrant[]): Promise<Samples[]> {
  const root = mkdtempSync(join(tmpdir(), 'earshot-bench-'));
  const runners = entrants.map((entrant) => ({
    entrant,
    child: new Child<Order, number>(new URL('child.ts', import.meta.url), [entrant.file]),
  }));
  const bySize: Samples[] = [];
  try {
    for (const size of SIZES) {
      for (const { entrant, child } of runners) {
        await child.ask({ size, folder: entrant.sqlite ? mkdtempSync(join(root, 'store-')) : undefined });
        if (size === 0) await child.ask({ sampleMs: WARM_UP_MS });
      }
      const samples = await interleave(runners, ROUNDS, ({ child }) => child.ask({ sampleMs: SAMPLE_MS }));
      bySize.push(new Map(entrants.map((entrant, at) => [entrant, samples[at] ?? []])));
    }
  } finally {
    for (const { child } of runners) await child.stop();
    rmSync(root, { recursive: true });
  }
  return bySize;
}

function tableOf({ title, ours, peers, targets }: (typeof CONTESTS)[number], bySize: Samples[]): string {
  const verdicts = bySize.map((samples, at) => {
    const theirs = peers.map((peer) => samples.get(peer) ?? []);
    const [fastest = []] = theirs.toSorted((a, b) => median(a) - median(b));
    const times = ratio(fastest, samples.get(ours) ?? []);
    const target = targets[at] ?? Number.NaN;
    return `${figure(times, 2)} (at least ${target}: ${times >= target ? 'met' : 'MISSED'})`;
  });
  return table([
    [title, ...SIZES.map((size) => `${figure(size)} messages`)],
    ...[ours, ...peers].map((entrant) => [
      entrant.name,
      ...bySize.map((samples) => `${figure(median(samples.get(entrant) ?? []))} µs`),
    ]),
    ['Fastest peer ÷ earshot', ...verdicts],
  ]);
}

export default {
  title: 'A turn',
  async run() {
    const bySize = await measure([...new Set(CONTESTS.flatMap(({ ours, peers }) => [ours, ...peers]))]);
    const method = `Medians of ${ROUNDS} samples, each the mean of the turns that fit in ${SAMPLE_MS} ms, or of one turn. At 0 messages, each turn includes making its conversation. earshot builds its search index on SQLite between samples, which is not timed.`;
    return { output: [...CONTESTS.map((contest) => tableOf(contest, bySize)), method] };
  },
} satisfies Benchmark;
