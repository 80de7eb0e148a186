import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { z } from 'zod';
import { EarshotError, type ErrorCode, messageOf } from '../../core/errors.js';
import { validate } from '../../core/validate.js';
import type { AgentFramework } from '../../framework.js';
import { ACTIONS } from './actions.js';
import { ASSETS } from './assets.js';
import { checkBody, checkMethod, checkSender, checkToken, Refusal } from './guard.js';
import { watch } from './watch.js';

const HEADERS = new Map([
  [
    'content-security-policy',
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  ],
  ['cache-control', 'no-store'],
  ['cross-origin-opener-policy', 'same-origin'],
  ['cross-origin-resource-policy', 'same-origin'],
  ['referrer-policy', 'no-referrer'],
  ['x-content-type-options', 'nosniff'],
]);

const STATUS: Partial<Record<ErrorCode, number>> = {
  'invalid-input': 400,
  'unknown-agent': 404,
  'not-running': 503,
};

const name = z.string().optional();
const count = z.coerce.number().optional();
const focusQuery = z.strictObject({
  agent: name,
  conversation: name,
  listAfter: name,
  before: count,
  after: count,
  limit: count,
});

const explainQuery = z.strictObject({ agent: z.string(), conversation: name, id: z.string() });

/** Answers one request. It never rejects. */
export async function serve(
  framework: AgentFramework,
  token: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  response.setHeaders(HEADERS);
  try {
    await route(framework, token, request, response);
  } catch (error) {
    // A page whose stream ends asks again, and is then told what is wrong.
    if (response.headersSent) return void response.end();
    const status =
      error instanceof Refusal ? error.status : error instanceof EarshotError && STATUS[error.code];
    // Or the rest of a body that was refused would still be read.
    response.setHeader('connection', 'close');
    sendJson(response, { error: messageOf(error) }, status || 500);
  }
}

async function route(
  framework: AgentFramework,
  token: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  checkSender(request);
  const url = URL.parse(`http://inspector${request.url}`);
  if (!url) throw new Refusal(400, 'The path is malformed.');
  const query = <T>(schema: z.ZodType<T>) =>
    validate(schema, Object.fromEntries(url.searchParams), 'invalid-input', 'The query is wrong');

  const asset = ASSETS.get(url.pathname);
  if (asset) {
    checkMethod(request, 'GET');
    const content = await asset.read();
    return void response.writeHead(200, { 'content-type': `${asset.type}; charset=utf-8` }).end(content);
  }
  checkToken(request, token);
  const action = ACTIONS.get(url.pathname);
  if (action) {
    checkMethod(request, 'POST');
    checkBody(request);
    const body = await json(request).catch(() => {
      throw new Refusal(400, 'Nothing was done: the body is not JSON.');
    });
    return sendJson(response, await action(framework, body));
  }
  checkMethod(request, 'GET');
  if (url.pathname === '/api/watch') return watch(framework, query(focusQuery), response);
  if (url.pathname !== '/api/explain') throw new Refusal(404, 'The inspector has nothing at this path.');
  const { agent, ...message } = query(explainQuery);
  sendJson(response, await framework.explain(agent, message));
}

function sendJson(response: ServerResponse, value: unknown, status = 200): void {
  const body = JSON.stringify(value ?? null);
  response.writeHead(status, { 'content-type': 'application/json' }).end(body);
}
