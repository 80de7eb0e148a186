import type { Agents } from '../agent/agents.js';
import type { Rooms } from '../channels/rooms.js';
import { destination } from '../core/destination.js';
import { durableState } from '../core/durable-state.js';
import { EarshotError, failure } from '../core/errors.js';
import type { Runtime } from '../core/runtime.js';
import { type ChannelPort, SERVER_EVENTS } from '../core/server.js';
import type { Fence } from '../core/store.js';
import type { Tool } from '../core/tool.js';
import { infer } from './inference.js';
import type { Ports } from './ports.js';

interface PortParts {
  runtime: Runtime;
  agents: Agents;
  rooms: Rooms;
  ports: Ports;
  /** Returns what is wrong with each tool that was left out. */
  setTools(serverId: string, tools: readonly Tool[]): string[];
}

/** All that one server can do to the runtime. Each member is bound to that server's id. */
export function serverPort(
  { runtime, agents, rooms, ports, setTools }: PortParts,
  serverId: string,
  fence?: Fence,
): ChannelPort {
  const { events, store, clock } = runtime;
  const report = (cause: unknown) =>
    events.emit('error', { error: failure('server-failed', `Server "${serverId}"`, cause) });
  return {
    register: (channels) => rooms.registry.register(serverId, channels),
    unregister: (channelIds) => rooms.registry.unregister(serverId, channelIds),
    isOpen: (channelId) => agents.all.some((agent) => rooms.hears(agent, destination(serverId, channelId))),
    incoming: (message) => ports.incoming(serverId, message),
    push: (event) => ports.serverPush(serverId, event),
    setTools(tools) {
      for (const problem of setTools(serverId, tools)) report(problem);
    },
    infer: (request) => infer(runtime, agents, serverId, request),
    on(event, listener) {
      if (!SERVER_EVENTS.includes(event))
        throw new EarshotError('invalid-input', `A server can listen only to ${SERVER_EVENTS.join(', ')}.`);
      return events.on(event, listener);
    },
    report,
    agents: agents.all.map(({ name, contextTokens, membrane }) => ({
      name,
      contextTokens,
      model: membrane.model,
    })),
    state: durableState(store, `server ${serverId}`, fence),
    clock,
  };
}
