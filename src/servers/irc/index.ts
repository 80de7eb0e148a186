import type { ChannelServer } from '../../core/server.js';
import { Network } from './network.js';
import { type IrcOptions, readOptions } from './options.js';
import { putOff } from './say.js';

export type { IrcChannel, IrcOptions } from './options.js';

/** One nick on one IRC network, with its channels and private messages. */
export function ircServer(options: IrcOptions): ChannelServer {
  const settings = readOptions(options);
  let network: Network | undefined;
  return {
    id: settings.id,
    exclusive: true,
    start(port) {
      network = new Network(settings, port);
      return network.start();
    },
    stop: () => network?.stop(),
    publish: async (post) => network?.publish(post) ?? putOff('the IRC server has not been started'),
  };
}
