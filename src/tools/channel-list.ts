import { z } from 'zod';
import type { Rooms } from '../channels/rooms.js';
import { channelOf, destination, sameChannel } from '../core/destination.js';
import { builtIn } from './built-in.js';
import { type Runnable, succeeded } from './call.js';

export function channelList(rooms: Rooms): Runnable {
  return builtIn({
    name: 'channel_list',
    description: 'List the channels that you can post to, with the name to use for each.',
    input: z.object({}),
    run(_, { conversation, locus }) {
      const here = channelOf(locus);
      const channels = rooms.registry.list().flatMap(({ serverId, id, label, privacy }) => {
        const to = destination(serverId, id);
        if (!rooms.mayList(conversation, to)) return [];
        return {
          name: rooms.registry.nameOf(to),
          label,
          serverId,
          channelId: id,
          ...(privacy !== 'public' && { private: true }),
          ...(!rooms.hears(conversation.agent, to) && { heard: false }),
          ...(here && sameChannel(here, to) && { current: true }),
        };
      });
      const lines = channels.map((channel) => JSON.stringify(channel));
      return succeeded(lines.join('\n') || 'This conversation can post to no channel.', { data: channels });
    },
  });
}
