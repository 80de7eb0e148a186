import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { anthropicApi } from './anthropic.js';
import { chatApi } from './chat.js';
import { responsesApi } from './responses.js';
import { Rejection, type Reply } from './wire.js';

export type { Reply };

export const API_KEY = 'sk-mock-0123456789';

/**
 * Anthropic's Messages API and OpenAI's Responses and Chat Completions APIs, on loopback. Each valid request
 * takes the next reply of `script`, and a reply may be a function of the request's body. A request that the real
 * API would reject, or one past the end of the script, gets a 400 and is listed in `rejections`.
 */
export async function mockProvider(script: (Reply | ((body) => Reply | Promise<Reply>))[] = []) {
  const apis = {
    '/v1/messages': anthropicApi(),
    '/v1/responses': responsesApi(),
    '/v1/chat/completions': chatApi(),
  };
  const replies = [...script];
  /** `closed` settles when the response has ended or the client has hung up. */
  const requests = [];
  const rejections: string[] = [];

  const server = createServer(async (request, response) => {
    const api = apis[request.url];
    if (!api) return response.writeHead(404).end();
    const body = await json(request);
    const { url: path, headers } = request;
    requests.push({ path, headers, body, closed: once(response, 'close') });
    const fail = ({ status, headers = {}, ...error }) =>
      response
        .writeHead(status, { 'content-type': 'application/json', ...headers })
        .end(JSON.stringify(api.error(error)));

    const key = headers['x-api-key'] ?? headers.authorization?.replace('Bearer ', '');
    if (key !== API_KEY)
      return fail({ status: 401, ...api.badKey, message: `Incorrect API key provided: ${key}` });
    try {
      api.check(body);
      if (replies.length === 0) throw new Rejection('The script has no more replies');
    } catch (error) {
      rejections.push(error.message);
      return fail({ status: 400, type: 'invalid_request_error', message: error.message });
    }
    const next = replies.shift();
    const reply = typeof next === 'function' ? await next(body) : next;
    if (reply.error) return fail(reply.error);

    const { content, end } = api.frames(reply, body, requests.length);
    const sse = (frames) =>
      frames
        .map(
          (frame) =>
            `${frame.type ? `event: ${frame.type}\n` : ''}data: ${frame.raw ?? JSON.stringify(frame)}\n\n`,
        )
        .join('');
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    await new Promise((flushed) => response.write(sse(content), flushed));
    if (reply.cut === 'drop') response.destroy();
    else if (reply.cut === 'end') response.end();
    else if (reply.cut === 'overload') response.end(sse([api.overload]));
    else if (reply.cut !== 'hang') response.end(sse(end));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    baseURL: `http://127.0.0.1:${server.address().port}/v1`,
    apiKey: API_KEY,
    requests,
    rejections,
    async close() {
      server.closeAllConnections();
      await new Promise((closed) => server.close(closed));
    },
  };
}
