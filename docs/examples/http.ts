// What the two HTTP examples share. In your own program, this is your web framework's job.
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import type { AgentFramework } from 'earshot';
import { z } from 'zod';

const MAX_BODY_BYTES = 16 * 1024;

/** An error whose message is meant for the client. */
export class HttpError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** Whoever holds the request's bearer token. */
export function holderOf<Holder>(request: IncomingMessage, tokens: ReadonlyMap<string, Holder>): Holder {
  const holder = tokens.get(request.headers.authorization?.replace(/^Bearer /, '') ?? '');
  if (holder === undefined)
    throw new HttpError(401, 'Send a valid token as "Authorization: Bearer <token>".');
  return holder;
}

export async function bodyOf<Body>(request: IncomingMessage, schema: z.ZodType<Body>): Promise<Body> {
  // Node reads no further than the declared length, so checking that bounds the body.
  const length = request.headers['content-length'];
  if (length === undefined) throw new HttpError(411, 'Send a body with a Content-Length.');
  if (Number(length) > MAX_BODY_BYTES) throw new HttpError(413, `Send ${MAX_BODY_BYTES} bytes at most.`);
  const body = await json(request).catch(() => {
    throw new HttpError(400, 'The body is not JSON.');
  });
  const { success, data, error } = schema.safeParse(body);
  if (!success) throw new HttpError(400, z.prettifyError(error));
  return data;
}

/** Runs the framework and JSON routes such as `'POST /chat'` on loopback, until a signal. Resolves with the URL. */
export async function serve(
  framework: AgentFramework,
  routes: Record<string, (request: IncomingMessage) => Promise<unknown>>,
): Promise<string> {
  const server = createServer(async (request, response) => {
    response.setHeader('content-type', 'application/json');
    try {
      const route = routes[`${request.method} ${request.url}`];
      if (!route) throw new HttpError(404, `The routes are: ${Object.keys(routes).join(', ')}.`);
      response.end(JSON.stringify(await route(request)));
    } catch (error) {
      if (!(error instanceof HttpError)) console.error(error);
      const { status, message } = error instanceof HttpError ? error : new HttpError(503, 'Try again later.');
      response.writeHead(status).end(JSON.stringify({ error: message }));
    }
  });

  await framework.start();
  await once(server.listen(Number(process.env.PORT ?? 3000), '127.0.0.1'), 'listening');
  for (const signal of ['SIGINT', 'SIGTERM']) {
    process.once(signal, async () => {
      server.close();
      await framework.stop();
      server.closeAllConnections();
    });
  }
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
