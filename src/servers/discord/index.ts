import { EarshotError } from '../../core/errors.js';
import type { ChannelServer } from '../../core/server.js';
import { OFFLINE_MS } from './api.js';
import { Connection } from './connection.js';
import { type DiscordOptions, readOptions } from './options.js';
import { sendTools } from './tools.js';

export type { DiscordOptions };

const NOT_RUNNING = 'the Discord server is not running';

/**
 * A Discord bot. It does not declare `honoursKey`: Discord remembers a nonce for "a few minutes", and the repeat
 * of a post after a restart can come any time later.
 */
export function discordServer(options: DiscordOptions): ChannelServer {
  const settings = readOptions(options);
  let connection: Connection | undefined;

  function running(): Connection {
    if (connection) return connection;
    throw new EarshotError('not-running', `Nothing was sent: ${NOT_RUNNING}.`);
  }

  return {
    id: settings.id,
    exclusive: true,
    tools: settings.sendTools ? sendTools(settings, running) : [],

    start(port) {
      connection = new Connection(settings, port);
      return connection.start();
    },

    async stop() {
      const stopping = connection?.stop();
      connection = undefined;
      await stopping;
    },

    async publish({ text, key, ...place }) {
      if (!connection) return { delivered: false, reason: NOT_RUNNING, retryAfterMs: OFFLINE_MS };
      return connection.post(place, { text, key });
    },

    async typing({ active, ...place }) {
      // Discord has no call that ends the indicator. It goes with the post, or after 10 s.
      if (active) await connection?.showTyping(place);
    },
  };
}
