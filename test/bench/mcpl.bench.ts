import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AgentFramework, memoryStore, sqliteStore } from 'earshot';
import { mcplServer } from 'earshot/mcpl';
import { MockMembrane } from 'earshot/testing';
import { Peer } from '../servers/mcpl/peer.js';
import { type Benchmark, figure, interleave, median, table, time } from './frame.js';

const ROUNDS = 15;
const MESSAGES_PER_SAMPLE = 300;
const BATCHES = [1, 100];

let count = 0;

/** Ambient, so that it is stored and starts no turn. */
const message = () => ({
  channelId: 'room',
  messageId: `m${count++}`,
  author: { id: 'u1', name: 'ada' },
  timestamp: '2027-01-04T09:00:00Z',
  content: [{ type: 'text', text: 'Chatter. '.repeat(20) }],
  tags: ['chat:ambient', 'chat:from-human'],
});

async function connect(transport: string, store) {
  const peer = await new Peer({ channels: [{ id: 'room' }] }).listen(transport);
  const framework = await AgentFramework.create({
    store,
    membrane: new MockMembrane(),
    agents: [{ name: 'helper', systemPrompt: 'You help.' }],
    servers: [mcplServer({ id: 'hub', ...peer.endpoint, grants: ['channels.*', 'pushEvents'] })],
  });
  await framework.start();
  return { peer, framework };
}

/** The microseconds of one round trip. A batch of 0 is a ping, which shows what the transport alone costs. */
function sample(peer: Peer, batch: number): Promise<number> {
  if (batch === 0) return time(MESSAGES_PER_SAMPLE, () => peer.sync());
  return time(MESSAGES_PER_SAMPLE / batch, async () => {
    const { results } = await peer.request('channels/incoming', {
      messages: Array.from({ length: batch }, message),
    });
    assert.equal(results.filter(({ accepted }) => accepted).length, batch);
  });
}

export default {
  title: 'MCPL: from channels/incoming to its receipt',
  async run() {
    const folder = mkdtempSync(join(tmpdir(), 'earshot-bench-'));
    const rows = [
      ['Transport', 'Store', 'Ping, µs', 'One message, µs', 'Batch of 100, µs', 'Batched, messages/s'],
    ];
    try {
      for (const transport of ['websocket', 'stdio']) {
        const stores = { memory: memoryStore(), SQLite: sqliteStore(join(folder, transport)) };
        for (const [name, store] of Object.entries(stores)) {
          const { peer, framework } = await connect(transport, store);
          const samples = await interleave([0, ...BATCHES], ROUNDS, (batch) => sample(peer, batch)).finally(
            async () => {
              await framework.stop();
              peer.close();
            },
          );
          const [ping, one, hundred] = samples.map(median);
          rows.push([transport, name, ...[ping, one, hundred, 1e8 / hundred].map((value) => figure(value))]);
        }
      }
    } finally {
      rmSync(folder, { recursive: true });
    }
    const note = `Medians of ${ROUNDS} samples, one request at a time. The server shares the host's process, and over stdio a child relays to it.`;
    return { output: [table(rows), note] };
  },
} satisfies Benchmark;
