import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { EventName } from '../../core/events.js';
import type { AgentFramework } from '../../framework.js';
import type { Focus } from './protocol.js';
import { snapshotOf } from './snapshot.js';

/** Not `speech` or `error`: the runtime takes a listener of either to mean that the host deals with it. */
const EVENTS: readonly EventName[] = [
  'turn:started',
  'turn:ended',
  'wake:dropped',
  'request:finished',
  'tool:started',
  'tool:finished',
  'publish:settled',
  'draft:held',
  'context:changed',
  'approval:requested',
  'paused',
  'resumed',
];

/** A message that wakes nobody has no event, and the events of other processes stay there. */
const LOOK_EVERY_MS = 1000;
/** So that a busy host is not kept reading for its inspector. */
const REST_MS = 150;

/** Sends a snapshot as a line of JSON, and another whenever it differs, until the connection closes. */
export async function watch(
  framework: AgentFramework,
  focus: Focus,
  response: ServerResponse,
): Promise<void> {
  const closed = new AbortController();
  const { signal } = closed;
  let news = Promise.withResolvers<void>();
  const look = () => news.resolve();
  using cleanup = new DisposableStack();
  for (const name of EVENTS) cleanup.defer(framework.on(name, look));
  cleanup.adopt(setInterval(look, LOOK_EVERY_MS), clearInterval);
  response.once('close', () => {
    closed.abort();
    look();
  });

  response.setHeader('content-type', 'application/x-ndjson');
  for (let sent = ''; !signal.aborted;) {
    news = Promise.withResolvers();
    const line = `${JSON.stringify(await snapshotOf(framework, focus))}\n`;
    if (line !== sent && !response.write(line)) await once(response, 'drain', { signal });
    sent = line;
    await Promise.all([news.promise, sleep(REST_MS, undefined, { signal })]);
  }
}
