import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AgentFramework } from '../../framework.js';
import { checkSender, Refusal } from './guard.js';

export async function serve(
  _framework: AgentFramework,
  _token: string,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  try {
    checkSender(request);
    response
      .writeHead(200, { 'content-type': 'text/html' })
      .end('<!doctype html><title>earshot inspector</title>');
  } catch (error) {
    response.writeHead(error instanceof Refusal ? error.status : 500).end();
  }
}
