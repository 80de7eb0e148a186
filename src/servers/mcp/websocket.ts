import { once } from 'node:events';
import type { WebSocket } from 'ws';
import { systemClock, within } from '../../core/clock.js';
import { Frame } from './framing.js';
import { MOST_UNSENT_BYTES, NotSent, type Transport } from './wire.js';

/** In real time, like the proxies that drop an idle socket. */
const PING_MS = 30_000;
const CLOSE_MS = 700;

/** One message per frame. A frame of more than twice `maxBytes` cannot be skipped, and ends the session. */
export function webSocketTransport(url: URL, headers: Record<string, string>, maxBytes: number): Transport {
  let socket: WebSocket | undefined;
  let closed = false;
  const transport: Transport = {
    async start() {
      const { WebSocket } = await import('ws');
      if (closed) return;
      socket = new WebSocket(url, { headers, maxPayload: 2 * maxBytes, allowSynchronousEvents: false });
      const frame = new Frame(transport, maxBytes);
      socket.on('message', (data: Buffer) => {
        frame.add(data);
        frame.end();
      });
      socket.on('error', (error) => transport.onclose?.(error));
      socket.on('close', (code) =>
        transport.onclose?.(new Error(`it closed the connection with code ${code}`)),
      );
      await once(socket, 'open');
      keepAlive(socket, () => transport.onerror?.(new Error('A WebSocket ping got no answer.')));
    },
    async send(message) {
      if (!socket || socket.readyState !== socket.OPEN)
        throw new NotSent('The socket is closed, so nothing was sent.');
      if (socket.bufferedAmount > MOST_UNSENT_BYTES)
        transport.onclose?.(new Error('it stopped reading its input'));
      else socket.send(JSON.stringify(message));
    },
    async close() {
      closed = true;
      if (!socket || socket.readyState === socket.CLOSED) return;
      const done = new Promise((resolve) => socket?.once('close', resolve));
      socket.close(1000);
      await within(systemClock, CLOSE_MS, done);
      socket.terminate();
    },
  };
  return transport;
}

function keepAlive(socket: WebSocket, onSilence: () => void): void {
  let answered = true;
  const timer = setInterval(() => {
    if (!answered) onSilence();
    answered = false;
    socket.ping();
  }, PING_MS);
  socket.on('pong', () => {
    answered = true;
  });
  socket.on('close', () => clearInterval(timer));
}
