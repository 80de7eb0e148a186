import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { z } from 'zod';
import { failure } from '../../core/errors.js';
import { validate } from '../../core/validate.js';
import type { AgentFramework } from '../../framework.js';
import { LOOPBACK } from './guard.js';
import { serve } from './serve.js';

export interface InspectorOptions {
  /** By default any free one. */
  port?: number | undefined;
}

export interface Inspector {
  /** It holds the token, so whoever has it can read every conversation and act as an operator. */
  readonly url: string;
  /** Ends every connection. It can be called twice, and leaves the framework running. */
  close(): Promise<void>;
}

const NOT_STARTED = 'The inspector was not started';

const inspectorOptions = z.strictObject({ port: z.int().min(0).max(65_535).default(0) });

/** Serves a live page about `framework`, to this machine alone. */
export async function startInspector(
  framework: AgentFramework,
  options: InspectorOptions = {},
): Promise<Inspector> {
  const { port } = validate(inspectorOptions, options, 'invalid-option', NOT_STARTED);
  const token = randomBytes(32).toString('base64url');
  const server = createServer((request, response) => void serve(framework, token, request, response));
  await once(server.listen(port, LOOPBACK), 'listening').catch((cause) => {
    throw failure('invalid-option', `${NOT_STARTED} on port ${port}, so choose another`, cause);
  });
  return {
    // A browser sends a fragment to no server, and puts it in no referrer.
    url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}/#token=${token}`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
