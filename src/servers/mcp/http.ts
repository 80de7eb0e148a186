import type { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { systemClock, within } from '../../core/clock.js';
import { NotSent, type Transport } from './wire.js';

const CLOSE_MS = 700;

/** The SDK's Streamable HTTP transport. */
export function httpTransport(url: URL, headers: Record<string, string>, _maxBytes: number): Transport {
  let sdk: StreamableHTTPClientTransport | undefined;
  const transport: Transport = {
    async start() {
      const { StreamableHTTPClientTransport } = await import(
        '@modelcontextprotocol/sdk/client/streamableHttp.js'
      );
      sdk = new StreamableHTTPClientTransport(url, { requestInit: { headers } });
      sdk.onmessage = (message) => transport.onmessage?.(message);
      sdk.onerror = (error) => transport.onerror?.(error);
      await sdk.start();
    },
    async send(message: JSONRPCMessage) {
      if (!sdk) throw new NotSent('The connection is not open, so nothing was sent.');
      await sdk.send(message);
    },
    setProtocolVersion: (version) => sdk?.setProtocolVersion(version),
    async close() {
      if (!sdk) return;
      await within(systemClock, CLOSE_MS, sdk.terminateSession()).catch(() => {});
      await sdk.close();
    },
  };
  return transport;
}
