import { z } from 'zod';
import { channelKey, muteOf } from '../agent/attention.js';
import type { Directory } from '../agent/directory.js';
import type { Rooms } from '../channels/rooms.js';
import { newId } from '../core/ids.js';
import { timestamp } from '../core/text.js';
import { builtIn } from './built-in.js';
import { type Runnable, refused, succeeded } from './call.js';

const input = z.object({
  channelId: z.string().optional().describe('By default, where your plain text goes.'),
  seconds: z.number().min(1).max(1e9).optional().describe('Leave it out to mute until you cancel.'),
  cancel: z.boolean().optional().describe('End the mute now.'),
});

export function tuneOut(rooms: Rooms, directory: Directory): Runnable {
  return builtIn({
    name: 'tune_out',
    description:
      'Mute a channel with its threads. Its messages are kept, and you are woken to read them when the mute ends.',
    input,
    run({ channelId, seconds, cancel }, { conversation, locus }) {
      const { agent, runtime } = conversation;
      const target = rooms.resolveChannel(conversation, channelId, locus);
      if (!target.to) return refused(`Nothing was changed: ${target.problem}.`);
      const name = rooms.registry.nameOf(target.to);
      const channel = channelKey(target.to);
      const now = runtime.clock.now();
      const current = muteOf(agent, channel, now);
      if (cancel && !current) return refused(`Nothing was changed: ${name} is not muted.`);

      const until = seconds === undefined ? undefined : now + Math.round(seconds * 1000);
      agent.shared.set(
        'mute',
        agent.name,
        channel,
        cancel ? undefined : { id: current?.id ?? newId(), until },
      );
      directory.shareChange(conversation);
      if (cancel)
        return succeeded(`${name} is no longer muted. If you missed anything there, you get a turn for it.`);
      return succeeded(
        `${name} is muted until ${until === undefined ? 'you cancel that' : timestamp(until)}.`,
      );
    },
  });
}
