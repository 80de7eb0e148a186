import { AgentFramework, memoryStore, tool } from 'earshot';
import { z } from 'zod';
import { type Benchmark, figure, interleave, median, table, time } from './frame.js';

const ROUNDS = 9;
const records = (length) => Array.from({ length }, (_, id) => ({ id, name: `build ${id}`, green: true }));
const VALUES = { small: records(1), text: 'x'.repeat(1_000_000), records: records(20_000) };

const tools = [
  tool({
    name: 'get',
    description: 'A value.',
    input: z.object({ of: z.string() }),
    run: ({ of }) => VALUES[of],
  }),
  tool({
    name: 'put',
    description: 'Takes text.',
    input: z.object({ text: z.string() }),
    run: ({ text }) => text.length,
  }),
];

const inTurn = (times, call) =>
  `let last; for (let i = 0; i < ${times}; i++) last = await ${call}; return last`;

/** `each` divides the time of a whole script, its start included. */
const CASES = [
  { name: 'A script that returns at once', code: 'return 1', gives: 1, times: 20 },
  {
    name: 'A small call, of 1,000 in a row',
    code: `${inTurn(1000, 'tools.get({ of: "small" })')}.length`,
    gives: 1,
    each: 1000,
  },
  {
    name: 'A small call, of 1,000 at once',
    code: 'return (await Promise.all(Array.from({ length: 1000 }, () => tools.get({ of: "small" })))).length',
    gives: 1000,
    each: 1000,
  },
  {
    name: 'A call that returns 1 MB of text',
    code: `${inTurn(5, 'tools.get({ of: "text" })')}.length`,
    gives: 1_000_000,
    each: 5,
  },
  {
    name: 'A call that returns 20,000 records (0.9 MB)',
    code: `${inTurn(5, 'tools.get({ of: "records" })')}.length`,
    gives: 20_000,
    each: 5,
  },
  {
    name: 'A call that takes 0.9 MB of text',
    code: `const text = "x".repeat(9e5); ${inTurn(5, 'tools.put({ text })')}`,
    gives: 900_000,
    each: 5,
  },
];

export default {
  title: 'Scripts',
  async run() {
    const violations = new Set<string>();
    async function open() {
      const framework = await AgentFramework.create({
        store: memoryStore(),
        membrane: { async *stream() {} },
        agents: [{ name: 'helper', systemPrompt: '', enableTools: ['code_execution'] }],
        tools,
      });
      await framework.start();
      const run = async ({ name, code, gives }) => {
        const { content } = await framework.executeToolCall('helper', 'code_execution', {
          action: 'run',
          code,
        });
        if (!content[0].text.endsWith(`Returned:\n${gives}`)) violations.add(`${name}: ${content[0].text}`);
      };
      return { run, stop: () => framework.stop() };
    }

    const samples = await interleave(CASES, ROUNDS, async (of) => {
      const { run, stop } = await open();
      const first = await time(1, () => run(CASES[0]));
      await time(3, () => run(CASES[0]));
      const each = (await time(of.times ?? 1, () => run(of))) / (of.each ?? 1);
      await stop();
      return { first, each };
    });
    const row = (name, values) => [name, figure(median(values) / 1000, 2)];
    const rows = [
      ['Measure', 'ms'],
      row(
        'The first script, which starts a thread',
        samples.flat().map(({ first }) => first),
      ),
      ...CASES.map(({ name }, at) =>
        row(
          name,
          samples[at].map(({ each }) => each),
        ),
      ),
    ];
    const about = `Through \`executeToolCall\`, on the memory store, with tools that take no time. Medians of ${ROUNDS} rounds.`;
    return { output: [about, table(rows)], violations: [...violations] };
  },
} satisfies Benchmark;
