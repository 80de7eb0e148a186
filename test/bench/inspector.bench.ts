import assert from 'node:assert/strict';
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AgentFramework } from 'earshot';
import { startInspector } from 'earshot/inspector';
import { MockMembrane } from 'earshot/testing';
import { archive } from '../inspector/archive.js';
import { type Benchmark, figure, interleave, median, table, time } from './frame.js';

const ROUNDS = 21;
const SIZES = { small: 1000, large: 100_000 };

export default {
  title: 'The inspector on a long history',
  async run() {
    using folder = mkdtempDisposableSync(join(tmpdir(), 'earshot-bench-'));
    const agents = [{ name: 'helper', systemPrompt: 'You help.' }];
    const framework = await AgentFramework.create({
      storePath: folder.path,
      membrane: new MockMembrane(),
      agents,
    });
    await framework.start();
    for (const [conversation, rows] of Object.entries(SIZES))
      await framework.history.import('helper', archive(rows), { conversation });
    const inspector = await startInspector(framework);
    const { origin, hash } = new URL(inspector.url);
    const headers = { authorization: hash.replace('#token=', 'Bearer ') };

    async function snapshot(query: string): Promise<void> {
      const { body } = await fetch(`${origin}/api/watch?${query}`, { headers });
      let line = '';
      for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
        line += text;
        if (line.endsWith('\n')) break;
      }
      assert.equal(JSON.parse(line).timeline.rows.length, 100);
    }

    const lines = [];
    for (const [name, page] of [
      ['The newest page', ''],
      ['The oldest page', '&after=0'],
    ]) {
      const samples = await interleave(Object.keys(SIZES), ROUNDS, (key) =>
        time(1, () => snapshot(`conversation=${key}${page}`)),
      );
      lines.push([name, ...samples.map((micros) => figure(median(micros) / 1000, 1))]);
    }
    await inspector.close();
    await framework.stop();
    return {
      output: [
        `All that the page shows, with 100 rows, from SQLite over a new HTTP connection. Medians of ${ROUNDS} samples.`,
        table([['ms', ...Object.values(SIZES).map((rows) => `${figure(rows)} rows`)], ...lines]),
      ],
    };
  },
} satisfies Benchmark;
