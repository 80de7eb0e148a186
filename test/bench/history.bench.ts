import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { AgentFramework, type Membrane } from 'earshot';
import { type Benchmark, figure, interleave, median, ratio, table, time } from './frame.js';

const ROUNDS = 9;
const SMALL = 10_000;
const RARE_ROWS = 5;
const OTHERS = 2000;
const TARGET = 3;

const membrane: Membrane = {
  async *stream() {
    yield { type: 'text', text: 'Noted.' };
    yield { type: 'finish', reason: 'stop' };
  },
};

/** Twelve words a row, from 20,000 of which the first are far the most common. A few rows have the rare word. */
function* archive(rows: number): Iterable<string> {
  let seed = 1;
  const word = () => {
    seed = (seed * 48_271) % 2_147_483_647;
    return `w${Math.floor(20_000 ** (seed / 2_147_483_647)).toString(36)}`;
  };
  yield '{"format":"earshot-conversation","version":1}\n';
  for (let position = 1; position <= rows; position++) {
    const rare = position % (rows / RARE_ROWS) === 0 ? ' walrus' : '';
    const content = [{ type: 'text', text: Array.from({ length: 12 }, word).join(' ') + rare }];
    const write = { id: `w${String(position).padStart(8, '0')}`, source: 'api', at: position, content };
    const body = position % 2 ? { kind: 'write', write } : { kind: 'response', content };
    const row = { ...body, position, turn: `t${Math.ceil(position / 2)}`, at: position };
    yield `${JSON.stringify({ type: 'row', row })}\n`;
  }
  yield `{"type":"end","rows":${rows}}\n`;
}

async function open(storePath: string): Promise<AgentFramework> {
  const agents = [{ name: 'helper', systemPrompt: 'You help.', compaction: false as const }];
  const framework = await AgentFramework.create({ storePath, membrane, agents });
  await framework.start();
  return framework;
}

/** Fills a store, and returns the rates of its import and export and the longest stall in them. */
async function fill(path: string, rows: number, others: number): Promise<string[]> {
  const framework = await open(path);
  const stalls = monitorEventLoopDelay({ resolution: 1 });
  stalls.enable();
  const importing = await time(1, () => framework.history.import('helper', archive(rows)));
  let lines = 0;
  const exporting = await time(1, async () => {
    for await (const _ of framework.history.export('helper')) lines++;
  });
  stalls.disable();
  assert.equal(lines, rows + 3, 'The export lacks lines.');
  for (let n = 0; n < others; n++)
    await framework.history.import('helper', archive(RARE_ROWS), { conversation: `user ${n}` });
  await framework.stop();
  const perSecond = (micros: number) => figure((rows / micros) * 1e6);
  return [figure(rows), perSecond(importing), perSecond(exporting), figure(stalls.max / 1e6)];
}

async function sample(path: string): Promise<Record<string, number>> {
  const start = performance.now();
  const framework = await open(path);
  await framework.getAgent('helper');
  const opening = (performance.now() - start) * 1000;
  const search = (query: string) => async () => {
    const { content } = await framework.executeToolCall('helper', 'history_search', { query });
    assert.match(JSON.stringify(content), /walrus/, `"${query}" was not found.`);
  };
  const micros = {
    'Open the store and the conversation': opening,
    'The first turn': await time(1, () => framework.ask('helper', 'Anything new?')),
    'A fork': await time(10, () => framework.branches.fork('helper')),
    'The first search for a rare word': await time(1, search('walrus')),
    'A later search for a rare word': await time(20, search('walrus')),
    'The newest page of 50': await time(5, () => framework.history.list('helper')),
  };
  await framework.stop();
  return micros;
}

export default {
  title: 'A long history',
  options: ['rows'],
  async run({ rows = '1000000' }) {
    const folder = mkdtempSync(join(tmpdir(), 'earshot-bench-'));
    const [small, large] = [join(folder, 'small'), join(folder, 'large')];
    try {
      const rates = [await fill(small, SMALL, 0), await fill(large, Number(rows), OTHERS)];
      const [few = [], many = []] = await interleave([small, large], ROUNDS, sample);
      const costs = Object.keys(few[0] ?? {}).map((name) => {
        const [a = [], b = []] = [few, many].map((samples) => samples.map((micros) => micros[name] ?? 0));
        const times = ratio(b, a);
        const verdict = `${figure(times, 2)}×${times > TARGET ? ' (missed)' : ''}`;
        return [name, figure(median(a) / 1000, 2), figure(median(b) / 1000, 2), verdict];
      });
      return {
        output: [
          `SQLite, with the files in the page cache. Medians of ${ROUNDS} samples. The rare word is in ${RARE_ROWS} ` +
            `rows, and in the large store also in ${figure(OTHERS)} other conversations.`,
          table([
            ['ms', `${figure(SMALL)} rows`, `${figure(Number(rows))} rows`, `Ratio, at most ${TARGET}`],
            ...costs,
          ]),
          table([['Rows', 'Imported and indexed per s', 'Exported per s', 'Longest stall, ms'], ...rates]),
        ],
      };
    } finally {
      rmSync(folder, { recursive: true });
    }
  },
} satisfies Benchmark;
