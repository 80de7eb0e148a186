import { z } from 'zod';
import { quoted } from '../../core/text.js';
import { validate } from '../../core/validate.js';
import type { Rpc } from './rpc.js';

/** Newest first. */
const PROTOCOL_VERSIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'];

const initialized = z.looseObject({
  protocolVersion: z.string(),
  capabilities: z.record(z.string(), z.unknown()),
});

export type Initialized = z.infer<typeof initialized>;

/** MCP's handshake: offers the host's `capabilities`, and resolves with the server's whole answer. */
export async function initialize(rpc: Rpc, capabilities: object = {}): Promise<Initialized> {
  const clientInfo = { name: 'earshot', version: '0.1.0' };
  const offer = { protocolVersion: PROTOCOL_VERSIONS[0], capabilities, clientInfo };
  const answer = await rpc.request('initialize', offer, { timeoutMs: Infinity });
  const result = validate(initialized, answer, 'server-failed', 'its answer to initialize is malformed');
  if (!PROTOCOL_VERSIONS.includes(result.protocolVersion))
    throw new Error(
      `it speaks MCP ${quoted(result.protocolVersion)}, and the host ${PROTOCOL_VERSIONS.join(', ')}`,
    );
  rpc.transport.setProtocolVersion?.(result.protocolVersion);
  await rpc.notify('notifications/initialized');
  return result;
}
