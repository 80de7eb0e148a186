import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { AgentFramework, type GateConfig, memoryStore, type Policy } from 'earshot';
import { ManualClock, MockChannelServer, MockMembrane } from 'earshot/testing';
import { type Benchmark, figure, interleave, median, ratio, table, time } from './frame.js';

const ROUNDS = 7;
const MESSAGES = 500;
const MANY_HELD = 9000;
const TEXT = 'Is build 41 green, and can we ship it today?';

interface Case {
  label: string;
  gate: GateConfig;
  /** How many messages come before those that are timed. */
  before?: number;
}

/** None matches, so each is tried. A tenth of them are regular expressions. */
const misses = (count: number): Policy[] =>
  Array.from({ length: count }, (_, n) => ({
    name: `policy ${n}`,
    match:
      n % 10 === 0
        ? { pattern: `ticket-${n}\\b` }
        : n % 2 === 0
          ? { channel: `#team-${n}-*` }
          : { tagsAny: ['chat:*'], text: `topic ${n}` },
    behavior: 'always',
  }));

/** The mean microseconds from sending one ambient message until it is acknowledged and all is idle. */
async function sample({ label, gate, before = 100 }: Case): Promise<number> {
  const chat = new MockChannelServer();
  const membrane = new MockMembrane([], { fallback: 'Woken.' });
  const framework = await AgentFramework.create({
    store: memoryStore(),
    clock: new ManualClock(),
    membrane,
    gate,
    servers: [chat],
    agents: [{ name: 'helper', systemPrompt: 'You help in the team chat.' }],
  });
  await framework.start();
  const say = async () => {
    assert((await chat.say('general', TEXT, { ambient: true })).accepted, `${label}: a message was refused.`);
    await framework.runUntilIdle();
  };
  await time(before, say);
  const micros = await time(MESSAGES, say);
  await framework.stop();
  assert.equal(membrane.requests.length, 0, `${label}: a message started a turn.`);
  return micros;
}

export default {
  title: 'Intake through the gate',
  async run() {
    const folder = mkdtempSync(join(tmpdir(), 'earshot-bench-'));
    const inFile = (count: number): GateConfig => {
      const file = join(folder, `${count}.json`);
      writeFileSync(file, JSON.stringify({ policies: misses(count) }, null, 2));
      return { file };
    };
    const debounced: GateConfig = { policies: [{ name: 'calm', match: {}, behavior: { debounce: 60_000 } }] };
    const cases: Case[] = [
      ...[0, 10, 1000].map((n) => ({ label: `${figure(n)} in code`, gate: { policies: misses(n) } })),
      ...[10, 1000].map((n) => ({ label: `${figure(n)} in a file`, gate: inFile(n) })),
      ...[100, MANY_HELD].map((n) => ({
        label: `A debounce that holds ${figure(n)}`,
        gate: debounced,
        before: n,
      })),
    ];
    const samples = await interleave(cases, ROUNDS, sample).finally(() =>
      rmSync(folder, { recursive: true }),
    );
    const rows = samples.map((micros, at) => [
      cases[at]?.label ?? '',
      figure(median(micros)),
      `${figure(ratio(micros, samples[0] ?? []), 1)}×`,
    ]);
    return {
      output: [
        `Ambient messages, one at a time, into the memory store. Medians of ${ROUNDS} samples of ${MESSAGES}.`,
        table([['Policies', 'µs per message', 'Against none'], ...rows]),
      ],
    };
  },
} satisfies Benchmark;
