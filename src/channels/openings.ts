import type { Agents } from '../agent/agents.js';
import { channelKey } from '../agent/attention.js';
import { destination } from '../core/destination.js';
import { failure } from '../core/errors.js';
import { guarded } from '../core/guarded.js';
import type { Runtime } from '../core/runtime.js';
import type { Channel } from './names.js';
import type { Rooms } from './rooms.js';
import type { Servers } from './servers.js';

interface OpeningParts {
  runtime: Runtime;
  agents: Agents;
  rooms: Rooms;
  servers: Servers;
}

/** A server that registers a channel does not know what the host or an agent chose for it, so it is told. */
export function repeatOpenings(parts: OpeningParts): void {
  parts.rooms.registry.follow((channels) => {
    // No server is called back from inside its own `register`.
    queueMicrotask(() => {
      for (const channel of channels) void repeat(parts, channel);
    });
  });
}

async function repeat({ runtime, agents, rooms, servers }: OpeningParts, channel: Channel): Promise<void> {
  const server = servers.get(channel.serverId);
  if (!server?.setOpen) return;
  const to = destination(channel.serverId, channel.id);
  const hearer = agents.all.find((agent) => rooms.hears(agent, to));
  const chooser =
    agents.all.find(({ name, shared }) => shared.all('open', name).has(channelKey(to))) ??
    (channel.open ? undefined : hearer);
  if (!chooser) return;
  try {
    await guarded(runtime.clock, chooser.limits.postMs, runtime.lifecycle.stopped, () =>
      server.setOpen?.(channel.id, hearer !== undefined),
    );
  } catch (cause) {
    const what = `${rooms.registry.nameOf(to)} was not ${hearer ? 'opened' : 'closed'} again`;
    runtime.events.emit('error', { error: failure('server-failed', what, cause) });
  }
}
