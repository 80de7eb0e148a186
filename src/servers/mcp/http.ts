import type { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { nextTick, systemClock, within } from '../../core/clock.js';
import { limitBody } from './http-body.js';
import { Secrets } from './secrets.js';
import { NotSent, type RequestId, RpcError, type Transport, Unreadable } from './wire.js';

const CLOSE_MS = 700;

/** One request's POST, until its response body ends. */
interface Exchange {
  readonly abort: AbortController;
  /** The server numbers its events, so the SDK can ask for the rest of a broken stream. */
  resumable: boolean;
  /** Does nothing to a request that has its answer. */
  fail(error: Error): void;
}

/**
 * The SDK's Streamable HTTP transport, with what it lacks: a limit on messages, a prompt failure for a request
 * whose stream ends with no answer, and an end to the stream of one that was cancelled.
 */
export function httpTransport(url: URL, headers: Record<string, string>, maxBytes: number): Transport {
  let sdk: StreamableHTTPClientTransport | undefined;
  const secrets = Secrets.ofRequest(url, headers);
  const exchanges = new Map<unknown, Exchange>();

  async function limitedFetch(to: string | URL, init?: RequestInit): Promise<Response> {
    const sent = typeof init?.body === 'string' ? JSON.parse(init.body) : {};
    const id: RequestId | undefined = sent.method ? sent.id : undefined;
    const exchange = exchanges.get(id);
    const response = await fetch(to, { ...init, signal: exchange?.abort.signal ?? init?.signal });
    return limitBody(response, maxBytes, {
      oversized() {
        const fault = `The message is over the limit of ${maxBytes} bytes`;
        transport.onerror?.(new Unreadable(RpcError.INVALID_REQUEST, fault, { id, response: true }));
      },
      async ended() {
        if (!exchange || !response.ok) return;
        // The SDK is still reading the last of it.
        await nextTick();
        exchanges.delete(id);
        if (!exchange.resumable)
          exchange.fail(new Error('The response ended with no readable answer. It may have taken effect.'));
      },
    });
  }

  function request(via: StreamableHTTPClientTransport, id: RequestId, message: JSONRPCMessage) {
    return new Promise<void>((resolve, fail) => {
      const exchange: Exchange = { abort: new AbortController(), resumable: false, fail };
      exchanges.set(id, exchange);
      const onresumptiontoken = () => {
        exchange.resumable = true;
        resolve();
      };
      via.send(message, { onresumptiontoken }).catch((error) => {
        exchanges.delete(id);
        fail(explained(error, secrets));
      });
    });
  }

  const transport: Transport = {
    async start() {
      const { StreamableHTTPClientTransport } = await import(
        '@modelcontextprotocol/sdk/client/streamableHttp.js'
      );
      sdk = new StreamableHTTPClientTransport(url, { requestInit: { headers }, fetch: limitedFetch });
      sdk.onmessage = (message) => transport.onmessage?.(message);
      sdk.onerror = (error) => {
        if (error.name === 'SyntaxError' || error.name === 'ZodError')
          transport.onerror?.(
            new Unreadable(RpcError.PARSE, 'The message is not JSON-RPC', { response: true }),
          );
        else if (!String(error).includes('AbortError')) transport.onerror?.(error);
      };
      await sdk.start();
    },
    async send(message: JSONRPCMessage) {
      if (!sdk) throw new NotSent('The connection is not open, so nothing was sent.');
      if (!('method' in message)) return sdk.send(message);
      if ('id' in message) return request(sdk, message.id, message);
      await sdk.send(message);
      if (message.method === 'notifications/cancelled')
        exchanges.get(message.params?.requestId)?.abort.abort();
    },
    setProtocolVersion: (version) => sdk?.setProtocolVersion(version),
    async close() {
      if (!sdk) return;
      await within(systemClock, CLOSE_MS, sdk.terminateSession()).catch(() => {});
      await sdk.close();
      for (const { abort } of exchanges.values()) abort.abort();
    },
  };
  return transport;
}

/** `fetch` keeps its reason in `cause`, and the SDK keeps the status in `code` and quotes the response's body. */
function explained(error: Error & { code?: unknown; cause?: { code?: unknown } }, secrets: Secrets): Error {
  const code = error.cause?.code ?? error.code;
  if (code === 'ECONNREFUSED') return new NotSent('The connection was refused, so nothing was sent.');
  return new Error(secrets.hide(error.message) + (code === undefined ? '' : ` (${code})`));
}
