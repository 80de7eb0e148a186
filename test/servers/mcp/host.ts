// A host in a process of its own. It prints the pids of a stubborn server and of that server's child.
import { fileURLToPath } from 'node:url';
import { systemClock } from '../../../src/core/clock.js';
import { Connection } from '../../../src/servers/mcp/connection.js';

const args = [fileURLToPath(new URL('unruly-server.mjs', import.meta.url)), 'stubborn'];
const connection = new Connection(
  { clock: systemClock, report: console.error },
  { id: 's', endpoint: { command: process.execPath, args }, handshake: async () => {} },
);
await connection.start();
const pids = ['pid', 'child'].map(
  async (name) => (await connection.request('tools/call', { name })).content[0].text,
);
console.log((await Promise.all(pids)).join(' '));
process.stdin.on('data', () => process.exit());
