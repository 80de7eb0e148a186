import { z } from 'zod';
import type { ChannelServer } from '../../core/server.js';
import { validate } from '../../core/validate.js';
import { Connection, type ConnectionLimits, limitFields } from './connection.js';
import { initialize } from './initialize.js';
import { choiceFields, ServerTools, type ToolChoices } from './tools.js';
import { commandFields, type Endpoint, remoteFields } from './transports.js';

export type { ListedTool } from './listed-tool.js';

export type McpServerOptions = { id: string } & Endpoint & ToolChoices & ConnectionLimits;

const shared = { id: z.string().min(1), ...choiceFields, ...limitFields };
const local = z.strictObject({ ...shared, ...commandFields });
const remote = z.strictObject({ ...shared, ...remoteFields });

/** A plain MCP server as a source of tools, which the model sees as `id__name`. */
export function mcpServer(given: McpServerOptions): ChannelServer {
  const schema: z.ZodType<McpServerOptions> = 'url' in Object(given) ? remote : local;
  const options = validate(schema, given, 'invalid-option', 'mcpServer takes an id, and a command or a url');
  let connection: Connection | undefined;
  return {
    id: options.id,
    hasChannels: false,
    async start(port) {
      const mine: Connection = new Connection(port, {
        ...options,
        endpoint: options,
        handshake: async (rpc) => tools.follow(rpc, (await initialize(rpc)).capabilities),
      });
      const tools = new ServerTools(port, mine, options);
      connection = mine;
      await tools.restore();
      await mine.start();
    },
    stop: () => connection?.stop(),
    publish: async () => ({ delivered: false, reason: 'a plain MCP server has no channels' }),
  };
}
