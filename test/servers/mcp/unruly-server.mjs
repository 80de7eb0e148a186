// A stdio server with no SDK, which misbehaves when asked. With the argument `stubborn`, only SIGKILL ends it.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
let frozen = false;
let listings = 0;
let endless = false;

const tools = {
  env: () => JSON.stringify(process.env),
  pid: () => process.pid,
  listings: () => listings,
  child: () => spawn(process.execPath, ['-e', 'setTimeout(() => {}, 60_000)'], { stdio: 'inherit' }).pid,
  print: ({ to, text, times = 1 }) =>
    new Promise((done) => process[to].write(text.repeat(times), () => done('printed'))),
  die: () => process.exit(3),
  freeze() {
    frozen = true;
    return 'frozen';
  },
  endless() {
    endless = true;
    return send({ method: 'notifications/tools/list_changed' });
  },
};

const methods = {
  initialize: () => ({ protocolVersion: process.env.VERSION ?? '2024-11-05', capabilities: { tools: {} } }),
  'tools/list': () => ({
    tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: 'object' } })),
    nextCursor: ++listings && endless ? 'more' : undefined,
  }),
  'tools/call': async ({ name, arguments: input }) => ({
    content: [{ type: 'text', text: String(await tools[name](input)) }],
  }),
};

createInterface({ input: process.stdin }).on('line', async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (frozen || !method || id === undefined) return;
  if (methods[method]) send({ id, result: await methods[method](params), unknownField: true });
  else send({ id, error: { code: -32601, message: 'Method not found' } });
});

if (process.argv[2] === 'stubborn') {
  process.on('SIGTERM', () => {});
  setTimeout(() => {}, 60_000);
}
