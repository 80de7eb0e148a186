import { ChannelType, type Client, type NonThreadGuildBasedChannel, PermissionFlagsBits } from 'discord.js';
import type { Settings } from './options.js';

/** A guild's channel that the host allows and the bot can see. */
export interface Room {
  id: string;
  name: string;
  guildName: string;
  private: boolean;
}

export interface Thread {
  id: string;
  parentId: string;
  name: string;
  private: boolean;
}

export interface Survey {
  rooms: Room[];
  threads: Thread[];
  /** The ids of the guilds' other channels. */
  barred: string[];
}

const { ViewChannel } = PermissionFlagsBits;

/** What the client knows of its guilds now, as plain data that outlives it. */
export function survey(client: Client, { guilds, channels }: Settings): Survey {
  const found: Survey = { rooms: [], threads: [], barred: [] };
  const allowed = (channel: NonThreadGuildBasedChannel) => {
    const { me } = channel.guild.members;
    return (
      (channel.isTextBased() || channel.isThreadOnly()) &&
      (guilds?.includes(channel.guildId) ?? true) &&
      (channels?.includes(channel.id) ?? true) &&
      (!me || channel.permissionsFor(me).has(ViewChannel))
    );
  };
  for (const guild of client.guilds.cache.values()) {
    for (const channel of guild.channels.cache.values()) {
      const { id, name } = channel;
      if (channel.isThread()) {
        const { parentId, type } = channel;
        if (parentId) found.threads.push({ id, name, parentId, private: type === ChannelType.PrivateThread });
      } else if (allowed(channel)) {
        const open = channel.permissionsFor(guild.roles.everyone).has(ViewChannel);
        found.rooms.push({ id, name, guildName: guild.name, private: !open });
      } else found.barred.push(id);
    }
  }
  return found;
}
