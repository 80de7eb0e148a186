import { z } from 'zod';
import { httpTransport } from './http.js';
import { type Command, stdioTransport } from './stdio.js';
import { webSocketTransport } from './websocket.js';
import type { Transport } from './wire.js';

export type { Command };

/** A server that is already running. `http(s):` is Streamable HTTP, and `ws(s):` is WebSocket. */
export interface Remote {
  url: string;
  headers?: Record<string, string>;
}

export type Endpoint = Command | Remote;

/** The fields of each kind of endpoint, to spread into a schema of options. */
export const commandFields = {
  command: z.string().min(1),
  args: z.array(z.string()).optional(),
  env: z.record(z.string(), z.string().optional()).optional(),
  cwd: z.string().optional(),
};
export const remoteFields = {
  url: z
    .url({
      protocol: /^(http|ws)s?$/,
      error: 'Use a URL that starts with http, https, ws or wss',
      abort: true,
    })
    .refine(
      (url) => !new URL(url).username && !new URL(url).password,
      'Put credentials in headers, not in the URL',
    ),
  headers: z
    .record(
      z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/),
      z.string().regex(/^[\t -~]*$/, 'Use one line of ASCII'),
    )
    .optional(),
};

/** A new transport, for one session. Its packages load when it starts. */
export function transportTo(endpoint: Endpoint, maxBytes: number): Transport {
  if ('command' in endpoint) return stdioTransport(endpoint, maxBytes);
  const url = new URL(endpoint.url);
  const open = url.protocol.startsWith('ws') ? webSocketTransport : httpTransport;
  return open(url, endpoint.headers ?? {}, maxBytes);
}
