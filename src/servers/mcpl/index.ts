import type { GatherContext } from '../../core/context-source.js';
import type { ChannelServer } from '../../core/server.js';
import { mayBeAsked } from './hook.js';
import { Host } from './host.js';
import { type McplServerOptions, readOptions, readPolicy } from './options.js';
import type { Permissions } from './policy.js';

export { type ListedTool, type McpServerOptions, mcpServer } from '../mcp/index.js';
export type { Impact } from './grant.js';
export type { InferenceOptions } from './inference.js';
export type { GrantEntry } from './policy.js';
export type { McplServerOptions, Permissions };

export interface McplServer extends ChannelServer {
  /**
   * Replaces the grants and the choice of feature sets, until the process ends. What is taken away is gone at once.
   * What is added holds from the server's receipt, and this rejects if none comes.
   */
  setPermissions(permissions: Permissions): Promise<void>;
}

/** With one of these a server acts by itself, and each copy of it would. */
const UNPROMPTED = ['channels.register', 'pushEvents', 'inferenceRequest'] as const;

/** An MCPL server, run as a child process or reached over WebSocket. It may do only what `grants` names. */
export function mcplServer(given: McplServerOptions): McplServer {
  const options = readOptions(given);
  let policy = readPolicy({ grants: options.grants, featureSets: options.featureSets }, options);
  let host: Host | undefined;
  const started = (): Host => {
    if (!host) throw new Error(`Server "${options.id}" has not started.`);
    return host;
  };
  const gatherContext: GatherContext = (request) => host?.gatherContext(request);
  return {
    id: options.id,
    exclusive: options.exclusive ?? UNPROMPTED.some((each) => policy.allows(each)),
    start(port) {
      host = new Host(port, options, policy);
      return host.start();
    },
    stop: () => host?.stop(),
    publish: async (post) =>
      host?.publisher.publish(post) ?? { delivered: false, reason: 'its server did not start' },
    typing: (indicator) => host?.publisher.typing(indicator),
    setOpen: (channelId, open) => host?.setOpen(channelId, open),
    // Without a grant, no turn of another process pays for a call.
    get gatherContext() {
      return mayBeAsked(policy) ? gatherContext : undefined;
    },
    admits: (subject) => host?.renders.admits(subject) ?? true,
    render: (batch) => started().renders.render(batch),
    async setPermissions(permissions) {
      policy = readPolicy(permissions, options);
      await host?.setPolicy(policy);
    },
  };
}
