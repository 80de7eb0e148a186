import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { systemClock } from '../../src/core/clock.js';
import { mcpServer } from '../../src/servers/mcp/index.js';
import { TOOLS } from '../servers/mcp/sdk-server.mjs';
import { type Benchmark, figure, interleave, median, ratio, table, time } from './frame.js';

const SERVER = fileURLToPath(new URL('../servers/mcp/sdk-server.mjs', import.meta.url));
const ROUNDS = 15;
const LARGE = 5_000_000;

/** Each connects, lists every tool, and gives a way to call one. */
const clients = {
  async earshot(program) {
    let tools = [];
    const server = mcpServer({ id: 's', ...program });
    await server.start({
      clock: systemClock,
      report: console.error,
      state: { get: async () => undefined, set: async () => {} },
      setTools: (given) => {
        tools = given;
      },
    });
    const byName = new Map(tools.map((tool) => [tool.name.slice('s__'.length), tool]));
    return {
      count: tools.length,
      call: (name, input) => byName.get(name).run(input, new AbortController()),
      close: () => server.stop(),
    };
  },
  async sdk(program) {
    const client = new Client({ name: 'bench', version: '1' });
    await client.connect(new StdioClientTransport(program));
    let [count, cursor] = [0, undefined];
    do {
      const page = await client.listTools({ cursor });
      count += page.tools.length;
      cursor = page.nextCursor;
    } while (cursor);
    return {
      count,
      call: async (name, input) =>
        (
          await client.callTool({ name, arguments: input }, undefined, {
            signal: new AbortController().signal,
          })
        ).content,
      close: () => client.close(),
    };
  },
};

export default {
  title: 'MCP over stdio',
  async run() {
    const rows = [['Tools', 'Measure', 'earshot', 'SDK client', 'Ratio']];
    const violations = new Set<string>();
    for (const count of [10, 1000]) {
      const program = { command: process.execPath, args: [SERVER, String(count - TOOLS.length)] };
      const [ours, theirs] = await interleave(Object.entries(clients), ROUNDS, async ([name, connect]) => {
        const start = performance.now();
        const client = await connect(program);
        const started = performance.now() - start;
        const check = (right) => right || violations.add(`${name} gave a wrong answer with ${count} tools`);
        const echo = async () => check((await client.call('echo', { text: 'hi' }))[0].text === 'hi');
        const large = async () =>
          check((await client.call('large', { length: LARGE }))[0].text.length === LARGE);
        check(client.count === count);
        await time(500, echo);
        const sample = {
          'Start and list (ms)': started,
          'One call (µs)': await time(1000, echo),
          '100 calls at once (µs each)':
            (await time(10, () => Promise.all(Array.from({ length: 100 }, echo)))) / 100,
          'A 5 MB result (ms)': (await time(2, large)) / 1000,
        };
        await client.close();
        return sample;
      });
      for (const measure of Object.keys(ours[0])) {
        const [a, b] = [ours, theirs].map((samples) => samples.map((sample) => sample[measure]));
        rows.push([figure(count), measure, figure(median(a)), figure(median(b)), figure(ratio(a, b), 2)]);
      }
    }
    const about = `Both talk to the SDK's server in a child process. Calls go straight to the tool, with no turn or store. Medians of ${ROUNDS} rounds.`;
    return { output: [about, table(rows)], violations: [...violations] };
  },
} satisfies Benchmark;
