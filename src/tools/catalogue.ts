import type { Agent } from '../agent/agent.js';
import type { Agents } from '../agent/agents.js';
import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import type { Outbox } from '../channels/outbox.js';
import type { Rooms } from '../channels/rooms.js';
import type { Servers } from '../channels/servers.js';
import type { Calling } from '../core/calling.js';
import { EarshotError } from '../core/errors.js';
import type { Tool } from '../core/tool.js';
import { isToolSet, type ToolSet } from '../core/tool-set.js';
import type { EventGate } from '../gate/event-gate.js';
import type { Schedules } from '../schedules/schedules.js';
import type { Scripts } from '../scripts/scripts.js';
import { aiSdkTools } from './ai-sdk-tools.js';
import type { Runnable } from './call.js';
import { channelList } from './channel-list.js';
import { channelOpen } from './channel-open.js';
import { channelPublish } from './channel-publish.js';
import { codeExecution } from './code-execution.js';
import { drafts } from './drafts.js';
import { gateTools } from './gate-tools.js';
import { historyTools } from './history.js';
import { hostTool } from './host-tool.js';
import { schedule } from './schedule.js';
import { SendTools } from './send-tool.js';
import { Sending } from './sending.js';
import { skipReply } from './skip-reply.js';
import { sleep } from './sleep.js';
import type { Toolbox } from './toolbox.js';
import { tuneOut } from './tune-out.js';

export interface ToolParts {
  agents: Agents;
  directory: Directory;
  rooms: Rooms;
  servers: Servers;
  outbox: Outbox;
  schedules: Schedules;
  gate: EventGate | undefined;
  calling: Calling<Conversation>;
  scripts: Scripts;
  /** For the one tool that calls the others. */
  toolbox(): Toolbox;
}

/** Every tool of a framework. `own` are those of the host and its modules. */
export function catalogue(parts: ToolParts, own: readonly (Tool | ToolSet)[]): Runnable[] {
  const { agents, directory, rooms, servers, outbox, schedules, gate } = parts;
  const sending = new Sending(rooms, outbox);
  const isFree = ({ definition }: Runnable) =>
    !hosts.some((tool) => tool.definition.name === definition.name);
  const withChannels = (...tools: Runnable[]) => {
    // Among several processes, channels can come and go with the servers of another.
    if (servers.courier) return tools.map((tool) => offeredIf(tool, () => servers.hasChannels));
    return servers.hasChannels ? tools : [];
  };
  const hosts = [
    ...hostTools(
      parts,
      own.flatMap((entry) => (isToolSet(entry) ? aiSdkTools(entry) : entry)),
    ),
    ...servers.own.flatMap(({ id, tools = [] }) => hostTools(parts, tools, id)),
  ];
  const optIn = [
    codeExecution(parts.scripts, outbox, parts.toolbox),
    sleep(rooms, outbox, sending, directory),
    ...withChannels(
      tuneOut(rooms, directory),
      channelOpen(true, rooms, servers, agents),
      channelOpen(false, rooms, servers, agents),
    ),
    ...(gate ? gateTools(gate, rooms) : []),
  ];
  // A host's tool takes the place of one of these, so that a new built-in tool never breaks a host.
  const replaceable = [
    drafts(rooms, sending),
    schedule(schedules),
    ...historyTools(),
    ...optIn.map(onRequest),
  ]
    .filter(isFree)
    .map((tool) => ({ ...tool, replaceable: true }));
  const channelTools = withChannels(channelList(rooms), channelPublish(sending))
    .filter((tool) => servers.hasChannels || isFree(tool))
    .map((tool) => ({
      ...tool,
      lendable: true,
    }));
  const builtIn = [skipReply(gate), ...replaceable, ...channelTools];
  for (const agent of agents.all) checkApprovable(agent, builtIn);
  return [...builtIn, ...hosts];
}

/** A host must not believe that a tool waits for approval when it does not. */
function checkApprovable({ name, config: { needsApproval } }: Agent, builtIn: readonly Runnable[]): void {
  const named =
    Array.isArray(needsApproval) && builtIn.find(({ definition }) => needsApproval.includes(definition.name));
  if (!named) return;
  throw new EarshotError(
    'invalid-option',
    `The needsApproval of agent "${name}" names ${named.definition.name}, but a built-in tool cannot wait for approval. Use beforePublish to check posts, or allowedTools to take the tool away.`,
  );
}

export function hostTools(
  { rooms, outbox, calling }: ToolParts,
  tools: readonly Tool[],
  serverId?: string,
): Runnable[] {
  const sendTools = new SendTools(rooms, outbox);
  return tools.map((tool) => hostTool(tool, serverId, calling, sendTools));
}

function onRequest(tool: Runnable): Runnable {
  return offeredIf(
    tool,
    ({ agent }) => agent.config.enableTools?.some((name) => name === tool.definition.name) ?? false,
  );
}

function offeredIf(tool: Runnable, enabled: (conversation: Conversation) => boolean): Runnable {
  return {
    ...tool,
    offered: (conversation) => enabled(conversation) && tool.offered?.(conversation) !== false,
  };
}
