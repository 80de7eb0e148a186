import assert from 'node:assert/strict';
import { type Case, prose, type Rig, range } from './rig.js';

/** An export of questions and answers of 100 characters. Every row has "build", and only the first "walrus". */
function archive(rows: number): string {
  const lines = range(rows).map((n) => {
    const content = [{ type: 'text', text: `${n ? 'the' : 'walrus'} build ${prose(90, n + 1)}` }];
    const write = { id: `w${String(n).padStart(8, '0')}`, source: 'api', at: n, content };
    const body = n % 2 ? { kind: 'response', content } : { kind: 'write', write };
    return { type: 'row', row: { ...body, position: n + 1, turn: `t${n >> 1}`, at: n } };
  });
  const all = [{ format: 'earshot-conversation', version: 1 }, ...lines, { type: 'end', rows }];
  return all.map((line) => `${JSON.stringify(line)}\n`).join('');
}

async function filled(rig: Rig, rows: number) {
  // The window takes the whole history, so that a summary has to read all of it.
  const framework = await rig.start({ agent: { contextTokens: 100_000 + 200 * rows } });
  await framework.history.import('helper', archive(rows));
  return framework;
}

const ROWS = { unit: 'rows', usual: 500 };

const search = (name: string, query: string, matches: number): Case => ({
  name,
  ...ROWS,
  async prepare(size, rig) {
    const framework = await filled(rig, size);
    return async () => {
      const { content } = await framework.executeToolCall('helper', 'history_search', { query });
      assert.equal(JSON.stringify(content).match(/\\nid /g)?.length, matches);
    };
  },
});

export const history: Case[] = [
  {
    name: 'Import',
    ...ROWS,
    async prepare(size, rig) {
      const [framework, text] = [await rig.start({}), archive(size)];
      return async () => assert.deepEqual(await framework.history.import('helper', text), { rows: size });
    },
  },
  {
    name: 'Export',
    ...ROWS,
    async prepare(size, rig) {
      const framework = await filled(rig, size);
      return async () => {
        let rows = 0;
        for await (const line of framework.history.export('helper')) if (line.includes('build')) rows++;
        assert.equal(rows, size);
      };
    },
  },
  search('Search for a word in every row', 'build', 10),
  search('Search for that and a rare word', 'build walrus', 1),
  {
    name: 'Compaction of a window',
    ...ROWS,
    async prepare(size, rig) {
      const framework = await filled(rig, size);
      await framework.ask('helper', 'Anything new?');
      return async () => assert(await framework.compact('helper'), 'no summary was made');
    },
  },
];
