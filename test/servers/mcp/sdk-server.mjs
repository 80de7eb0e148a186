// A server made with the official SDK. Run as a program, it serves stdio with as many more tools as its argument says.
import { EventEmitter } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { CallToolRequestSchema, ListToolsRequestSchema, McpError } from '@modelcontextprotocol/sdk/types.js';

export const listed = (name, more) => ({
  name,
  description: `Does ${name}.`,
  inputSchema: { type: 'object' },
  ...more,
});
export const TOOLS = ['echo', 'give', 'grow', 'hang', 'large', 'refuse'];
const text = (text) => ({ content: [{ type: 'text', text }] });

export function sdkServer({
  tools = TOOLS.map((name) => listed(name)),
  pageSize = 4,
  events = new EventEmitter(),
}) {
  const server = new Server(
    { name: 'fixture', version: '1' },
    { capabilities: { tools: { listChanged: true } } },
  );
  server.oninitialized = () => events.emit('client', server.getClientVersion());
  server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
    const from = Number(params?.cursor ?? 0);
    const to = from + pageSize;
    return { tools: tools.slice(from, to), nextCursor: to < tools.length ? String(to) : undefined };
  });
  server.setRequestHandler(CallToolRequestSchema, async ({ params: { name, arguments: input } }, extra) => {
    events.emit('call', name);
    switch (name) {
      case 'echo':
        return text(input.text);
      case 'give':
        return input;
      case 'large':
        return text('x'.repeat(input.length));
      case 'refuse':
        throw new McpError(-32042, 'Not today');
      case 'grow':
        tools.push(listed(input.name));
        await extra.sendNotification({ method: 'notifications/tools/list_changed' });
        return text('grown');
      case 'hang':
        extra.signal.onabort = () => events.emit('cancelled');
        return new Promise(() => {});
      default:
        return text(`ran ${name}`);
    }
  });
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const more = Array.from({ length: Number(process.argv[2] ?? 0) }, (_, n) => `tool_${n}`);
  const tools = [...TOOLS, ...more].map((name) => listed(name));
  await sdkServer({ tools, pageSize: more.length ? 100 : 4 }).connect(new StdioServerTransport());
}
