import type { Client } from 'discord.js';
import { EarshotError } from '../../core/errors.js';
import { backOff } from '../../core/limits.js';
import type { ChannelPort } from '../../core/server.js';
import { pause } from '../pause.js';
import type { Settings } from './options.js';
import { Session } from './session.js';

/** Discord takes one new session in 5 s. */
const SESSION_GAP_MS = 5000;

/** Only a session that lasted resets the back-off, since Discord revokes a token that starts 1,000 in a day. */
const STEADY_MS = 5 * 60_000;

export interface GatewayHooks {
  /** Called with each new client, before it logs in. */
  attach(client: Client): void;
  ready(client: Client<true>): void;
  /** Called when a session has ended, or could not begin. */
  down(): void;
}

/** Keeps a session up until `stopped` aborts, and resolves once the last is closed. */
export async function stayConnected(
  settings: Settings,
  port: ChannelPort,
  stopped: AbortSignal,
  hooks: GatewayHooks,
): Promise<void> {
  const { clock } = port;
  for (let failures = 1; !stopped.aborted; failures++) {
    const session = new Session(settings);
    const end = () => session.end('the server was stopped');
    const began = clock.now();
    stopped.addEventListener('abort', end);
    hooks.attach(session.client);
    const client = await session.open();
    if (client) hooks.ready(client);
    const reason = await session.ended;
    stopped.removeEventListener('abort', end);
    hooks.down();

    if (clock.now() - began >= STEADY_MS && client) failures = 1;
    const delay = Math.max(SESSION_GAP_MS, backOff(failures));
    const waited = pause(clock, delay, stopped);
    if (!stopped.aborted) {
      const message = `Discord is not connected: ${reason.replace(/\.$/, '')}. The next login is in ${delay / 1000} s.`;
      port.report(new EarshotError('server-failed', message));
    }
    await Promise.all([session.close(), waited]);
  }
}
