import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { WebSocketServer } from 'ws';

export const MANIFEST = {
  version: '0.5',
  pushEvents: true,
  contextHooks: { beforeInference: true },
  inferenceLifecycle: true,
  inferenceRequest: { streaming: true },
  modelInfo: true,
  channels: true,
  featureSets: {
    chat: { description: 'Messages', uses: ['pushEvents'] },
    docs: { description: 'Documents', uses: ['pushEvents'] },
  },
};

/** The host's child process. It joins its standard streams to the peer, which stays in the test's own process. */
const RELAY = `
  const socket = require('node:net').connect(Number(process.argv[1]), '127.0.0.1');
  process.stdin.pipe(socket.setNoDelay()).pipe(process.stdout);
  socket.on('close', () => process.exit());`;

/** Throw it from a handler to answer with a JSON-RPC error. */
export const fault = (code, message = 'No') => ({ code, message });

export const never = () => new Promise(() => {});

/** A scripted MCPL server on loopback. It shares no code with the host. */
export class Peer {
  /** Every request and notification from the host, in order. */
  received = [];
  /** Answers that belong to no request of `request`. */
  strays = [];
  /** The `url`, or the `command` and `args`, that reach it. */
  endpoint;
  #events = new EventEmitter();
  #pending = new Map();
  #nextId = 1;
  #link;
  #server;

  /** `handlers` replace the usual answers, by method. One that is `undefined` is not implemented. */
  constructor({ manifest = MANIFEST, channels = [], tools = [], handlers = {} } = {}) {
    this.manifest = manifest;
    this.channels = channels;
    this.handlers = {
      initialize: () => this.introduction,
      'featureSets/update': () => ({ accepted: true }),
      'mcpl/manifest': () => this.manifest,
      'tools/list': () => ({ tools: tools.map((name) => ({ name, inputSchema: { type: 'object' } })) }),
      'tools/call': () => ({ content: [{ type: 'text', text: 'done' }] }),
      'channels/list': () => ({ channels: this.channels }),
      'channels/open': () => ({}),
      'channels/close': () => ({ closed: true }),
      'channels/publish': ({ threadId }) => ({ delivered: true, messageId: `p${this.#nextId++}`, threadId }),
      'context/beforeInference': () => ({ contextInjections: [] }),
      ...handlers,
    };
  }

  get introduction() {
    return {
      protocolVersion: '2024-11-05',
      capabilities: { tools: {}, experimental: { mcpl: this.manifest } },
      serverInfo: { name: 'peer', version: '1' },
    };
  }

  async listen(transport = 'websocket') {
    const stdio = transport === 'stdio';
    this.#server = stdio
      ? createServer({ noDelay: true }).listen(0, '127.0.0.1')
      : new WebSocketServer({ port: 0, host: '127.0.0.1' });
    this.#server.on('connection', (socket) => {
      socket.on('error', () => {});
      const lines = stdio ? createInterface({ input: socket }).on('error', () => {}) : socket;
      lines.on(stdio ? 'line' : 'message', (text) => this.#receive(JSON.parse(text)));
      this.#link = stdio
        ? { send: (texts) => socket.write(`${texts.join('\n')}\n`), drop: () => socket.destroy() }
        : { send: (texts) => texts.map((text) => socket.send(text)), drop: () => socket.terminate() };
    });
    await once(this.#server, 'listening');
    const { port } = this.#server.address();
    this.endpoint = stdio
      ? { command: process.execPath, args: ['-e', RELAY, String(port)] }
      : { url: `ws://127.0.0.1:${port}/mcpl` };
    return this;
  }

  drop() {
    this.#link?.drop();
  }

  close() {
    this.drop();
    this.#server.close();
  }

  /** Sends messages, or raw text, in one write. */
  send(...messages) {
    const encode = (each) => (typeof each === 'string' ? each : JSON.stringify({ jsonrpc: '2.0', ...each }));
    this.#link.send(messages.map(encode));
  }

  /** Resolves with the result, or with `{ error }`. Any messages `ahead` go in the same write. */
  request(method, params = {}, ahead = []) {
    const id = this.#nextId++;
    this.send(...ahead, { id, method, params });
    return new Promise((resolve) => this.#pending.set(id, resolve));
  }

  notify(method, params = {}) {
    this.send({ method, params });
  }

  /** Resolves once each side has read what the other had sent. */
  async sync() {
    await this.request('ping');
  }

  /** The params of each message of one method so far. */
  got(method) {
    return this.received.filter((each) => each.method === method).map(({ params }) => params);
  }

  /** Resolves with the params of the `count`th message of a method. */
  async until(method, count = 1) {
    while (this.got(method).length < count) await once(this.#events, 'message');
    return this.got(method)[count - 1];
  }

  async #receive(message) {
    const { id, method, params, result, error } = message;
    if (!method) {
      const resolve = this.#pending.get(id) ?? (() => this.strays.push(message));
      this.#pending.delete(id);
      return resolve(error ? { error } : result);
    }
    this.received.push(message);
    const answer = (async () => {
      if (!this.handlers[method]) throw fault(-32601, 'Method not found');
      return this.handlers[method](params, id);
    })();
    const reply = answer.then(
      (result) => ({ id, result }),
      (error) => ({ id, error }),
    );
    const sent = reply.then((response) => id !== undefined && this.send(response));
    this.#events.emit('message');
    await sent;
  }
}
