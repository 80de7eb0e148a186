import { z } from 'zod';
import type { Agents } from '../agent/agents.js';
import { channelKey } from '../agent/attention.js';
import type { Rooms } from '../channels/rooms.js';
import type { Servers } from '../channels/servers.js';
import { guarded } from '../core/guarded.js';
import { builtIn } from './built-in.js';
import { type Runnable, refused, succeeded } from './call.js';

const OPEN = {
  name: 'channel_open',
  description: 'Start hearing a channel that channel_list shows as not heard.',
};

const CLOSE = {
  name: 'channel_close',
  description:
    'Stop hearing a channel. What is said there meanwhile never reaches you, even if it is addressed to you.',
};

/** `channel_open` or `channel_close`. The server is told when the first agent opens a channel or the last closes it. */
export function channelOpen(open: boolean, rooms: Rooms, servers: Servers, agents: Agents): Runnable {
  return builtIn({
    ...(open ? OPEN : CLOSE),
    input: z.object({ channelId: z.string().min(1) }),
    async run({ channelId }, { conversation, locus, cancel }) {
      const { agent, runtime, journal } = conversation;
      const target = rooms.resolveChannel(conversation, channelId, locus);
      if (!target.to) return refused(`Nothing was changed: ${target.problem}.`);
      const { to } = target;
      const server = servers.get(to.serverId);
      const heardByOthers = () => agents.all.some((other) => other !== agent && rooms.hears(other, to));
      let isOpen = heardByOthers() || rooms.hears(agent, to);
      // Another agent may open the channel while the server is closing it.
      while (server?.setOpen && isOpen !== (open || heardByOthers())) {
        isOpen = !isOpen;
        await journal.commit();
        await guarded(runtime.clock, agent.limits.postMs, cancel, () =>
          server.setOpen?.(to.channelId, isOpen),
        );
        if (cancel.reason) return undefined;
      }
      agent.shared.set('open', agent.name, channelKey(to), open);
      agent.shared.flushTo(journal);
      return succeeded(`You ${open ? 'now' : 'no longer'} hear ${rooms.registry.nameOf(to)}.`);
    },
  });
}
