import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { mcpServer } from 'earshot/mcpl';
import { onTestFinished, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import { world } from '../../harness.js';
import { sdkServer } from './sdk-server.mjs';

export const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url));
export const program = (file, ...args) => ({ command: process.execPath, args: [pathOf(file), ...args] });

/** Waits for what another process or a socket brings about. */
export const eventually = (check) => vi.waitFor(check, { timeout: 15_000, interval: 5 });

/** A world whose only servers are these MCP servers, the first with the id `s` unless it has its own. */
export async function worldWith(servers, script = [], options = {}) {
  const w = await world(script, {
    fallback: 'Done.',
    ...options,
    servers: [servers].flat().map((server) => mcpServer({ id: 's', ...server })),
  });
  return Object.assign(w, {
    call: (name, input, id = 's') => w.framework.executeToolCall('helper', `${id}__${name}`, input),
    text: async (...call) => (await w.call(...call)).content.map(({ text }) => text).join('\n'),
    errors: () => w.events('error').map(({ error }) => error.message),
    /** The definitions in a new request. */
    async tools() {
      await w.ask('Hello.');
      return w.requests.at(-1).tools;
    },
    names: async () => (await w.tools()).map(({ name }) => name).filter((name) => name.startsWith('s_')),
  });
}

/** The SDK's server on loopback, over Streamable HTTP and WebSocket. `json` answers without streams. */
export async function remote({ json = false, ...options } = {}) {
  const events = new EventEmitter();
  const sessions = new Map();
  const http = createServer(async (request, response) => {
    events.emit('request', request, response);
    if (server.intercept?.(request, response)) return;
    const id = request.headers['mcp-session-id'];
    if (id && !sessions.has(id)) return response.writeHead(404).end();
    const transport =
      sessions.get(id) ??
      new StreamableHTTPServerTransport({
        sessionIdGenerator: randomUUID,
        enableJsonResponse: json,
        onsessioninitialized: (id) => sessions.set(id, transport),
        onsessionclosed: (id) => sessions.delete(id),
      });
    if (!id) await sdkServer({ ...options, events }).connect(transport);
    await transport.handleRequest(request, response);
  });
  const sockets = new WebSocketServer({ server: http }).on('connection', (socket, request) => {
    events.emit('request', request);
    const transport = {
      start: async () => socket.on('message', (data) => transport.onmessage(JSON.parse(data))),
      send: async (message) => socket.send(JSON.stringify(message)),
    };
    void sdkServer({ ...options, events }).connect(transport);
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  const { port } = http.address();
  const server = {
    events,
    sessions,
    http: { url: `http://127.0.0.1:${port}/mcp` },
    ws: { url: `ws://127.0.0.1:${port}/mcp` },
    /** Set it to a function that returns true for a request which it answers itself. */
    intercept: undefined,
    async kill() {
      sessions.clear();
      for (const socket of sockets.clients) socket.terminate();
      const closed = new Promise((done) => http.close(done));
      http.closeAllConnections();
      await closed;
    },
    revive: () => once(http.listen(port, '127.0.0.1'), 'listening'),
  };
  onTestFinished(server.kill);
  return server;
}
