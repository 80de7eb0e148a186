import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AgentFramework, memoryStore, sqliteStore } from 'earshot';
import { MockChannelServer, MockMembrane } from 'earshot/testing';
import { type Benchmark, figure, interleave, median, ratio, table, time } from './frame.js';

const ROUNDS = 3;
const SIZES = [500, 5000];
const DATA = 'x'.repeat(200);

/** `subjects` and `together` are out of a flood of `size`. A store's write is shared by those sent together. */
const FLOODS = [
  { name: 'Edits of one message, one by one', deferred: false, subjects: () => 1, together: 1 },
  { name: 'Edits of one message, 500 at once', deferred: false, subjects: () => 1, together: 500 },
  {
    name: 'Five versions of each message, one by one',
    deferred: false,
    subjects: (size) => size / 5,
    together: 1,
  },
  { name: 'Notices of one subject, one by one', deferred: true, subjects: () => 1, together: 1 },
  { name: 'Notices of one subject, 500 at once', deferred: true, subjects: () => 1, together: 500 },
  { name: 'Notices of 100 subjects, one by one', deferred: true, subjects: () => 100, together: 1 },
];

/** The microseconds for each write of a flood, with the request that reads it, and whether that was right. */
async function sample(store, { deferred, subjects, together }: (typeof FLOODS)[number], size: number) {
  const chat = Object.assign(new MockChannelServer(), { render: ({ eventId }) => `version-${eventId}` });
  const membrane = new MockMembrane(['Seen.']);
  const agents = [{ name: 'helper', systemPrompt: 'You help.', contextTokens: 1_000_000 }];
  const framework = await AgentFramework.create({ store, membrane, agents, servers: [chat] });
  await framework.start();

  const count = subjects(size);
  let sent = 0;
  const send = () => {
    const n = sent++;
    const coalesce = { key: `k${n % count}`, deferred, data: deferred ? DATA : undefined };
    return chat.push(`version-${n}`, {
      channelId: 'general',
      eventId: `${n}`,
      tags: ['chat:ambient'],
      coalesce,
    });
  };
  const total = await time(1, async () => {
    while (sent < size) await Promise.all(Array.from({ length: together }, send));
    await framework.ask('helper', 'Look.');
  });
  await framework.stop();

  const seen = membrane.requests[0].text.match(/(?<=version-)\d+/g)?.map(Number) ?? [];
  return { each: total / size, right: seen.length === count && seen.every((n) => n >= size - count) };
}

export default {
  title: 'Floods of edits and deferred notices',
  async run() {
    const folder = mkdtempSync(join(tmpdir(), 'earshot-bench-'));
    const stores = { memory: memoryStore, SQLite: () => sqliteStore(mkdtempSync(join(folder, 'store-'))) };
    const rows = [['Flood', 'Store', ...SIZES.map((size) => `Of ${figure(size)}, µs each`), 'Large ÷ small']];
    const violations: string[] = [];
    try {
      for (const flood of FLOODS) {
        for (const [name, open] of Object.entries(stores)) {
          const samples = await interleave(SIZES, ROUNDS, (size) => sample(open(), flood, size));
          if (!samples.flat().every(({ right }) => right))
            violations.push(
              `${flood.name} (${name}): the request did not hold just the last version of each`,
            );
          const [small, large] = samples.map((ofSize) => ofSize.map(({ each }) => each));
          rows.push([
            flood.name,
            name,
            figure(median(small)),
            figure(median(large)),
            figure(ratio(large, small), 2),
          ]);
        }
      }
    } finally {
      rmSync(folder, { recursive: true });
    }
    const note = `Medians of ${ROUNDS} samples. Each is a whole flood and the one request that reads it, divided by the writes. A notice carries ${DATA.length} bytes of data.`;
    return { output: [table(rows), note], violations };
  },
} satisfies Benchmark;
