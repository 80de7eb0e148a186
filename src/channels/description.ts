import type { ToolDefinition } from '../core/membrane.js';
import type { ChannelServer, ServerEvent } from '../core/server.js';
import type { Tool } from '../core/tool.js';

const OPTIONAL_METHODS = ['typing', 'setOpen', 'render', 'admits', 'gatherContext'] as const;

/** A server as JSON: all that another process needs to stand in for it. */
export interface Description {
  /** Its process takes calls for it. */
  running: boolean;
  hasChannels: boolean;
  honoursKey: boolean;
  methods: (typeof OPTIONAL_METHODS)[number][];
  listensTo: ServerEvent[];
  tools: ToolDescription[];
  /** The names in its `tools` property, which can take the place of built-in tools. */
  declared: string[];
  /** When it was first seen that no process has the server. */
  awaySince?: number;
}

export interface ToolDescription extends ToolDefinition {
  idempotent: boolean;
  hasAllow: boolean;
  sends: boolean;
  needsApproval: boolean | 'depends';
}

export function describe(server: ChannelServer, tools = server.tools ?? []): Description {
  return {
    running: false,
    hasChannels: server.hasChannels !== false,
    honoursKey: Boolean(server.honoursKey),
    methods: OPTIONAL_METHODS.filter((name) => server[name]),
    listensTo: [],
    tools: tools.map(describeTool),
    declared: server.tools?.map(({ name }) => name) ?? [],
  };
}

function describeTool(tool: Tool): ToolDescription {
  const { name, description, inputSchema, needsApproval = false } = tool;
  return {
    name,
    description,
    inputSchema,
    idempotent: Boolean(tool.idempotent),
    hasAllow: tool.allow !== undefined,
    sends: tool.sends !== undefined,
    needsApproval: typeof needsApproval === 'function' ? 'depends' : needsApproval !== false,
  };
}
