import { z } from 'zod';
import { WHOLE_AGENT } from '../agent/attention.js';
import type { Directory } from '../agent/directory.js';
import type { Outbox } from '../channels/outbox.js';
import type { Rooms } from '../channels/rooms.js';
import { noteSpoke } from '../channels/speech.js';
import { isBlank, timestamp } from '../core/text.js';
import { instant } from '../schedules/timing.js';
import { builtIn } from './built-in.js';
import { type Runnable, refused, succeeded } from './call.js';
import { isLocus, type Sending } from './sending.js';

const input = z.object({
  seconds: z.number().min(1).optional(),
  until: z.string().pipe(instant).optional().describe('An ISO 8601 time with its zone, in place of seconds.'),
  announcement: z.string().optional().describe('Posted as you go to sleep.'),
  channelId: z.string().optional().describe('Where to post it. By default, where your plain text goes.'),
  wakeFor: z
    .array(z.string().min(1).max(200))
    .max(50)
    .optional()
    .describe('The ids or names of people who may wake you by addressing you.'),
});

export function sleep(rooms: Rooms, outbox: Outbox, sending: Sending, directory: Directory): Runnable {
  return builtIn({
    name: 'sleep',
    description:
      'End your turn and take no other for a while. Messages are kept, and you get to them when the sleep ends.',
    input,
    run({ seconds, until: time, announcement = '', channelId, wakeFor = [] }, call) {
      const { conversation, reading, locus } = call;
      const { agent, runtime } = conversation;
      const awake = (why: string) => refused(`You did not go to sleep, and nothing was posted: ${why}.`);
      if ((seconds === undefined) === (time === undefined))
        return awake('give exactly one of seconds and until');
      const since = runtime.clock.now();
      const until = time === undefined ? since + Math.round((seconds ?? 0) * 1000) : Date.parse(time);
      if (until <= since) return awake(`that time has passed. It is now ${timestamp(since)}`);
      if (until - since > agent.limits.sleepMs)
        return awake(`you may sleep for ${agent.limits.sleepMs / 1000} seconds at most`);

      if (!isBlank(announcement)) {
        const target = sending.resolve(call, { channelId });
        if (!target.to) return awake(target.problem);
        outbox.post(conversation, { to: target.to, text: announcement, reading, locus });
        if (reading) noteSpoke(conversation, isLocus(call, target.to));
      }
      // One person in private must not be able to take the agent away from everybody.
      const sleeper = rooms.isPrivate(conversation) ? conversation.key : WHOLE_AGENT;
      agent.shared.set('sleep', agent.name, sleeper, { since, until, wakeFor });
      directory.shareChange(conversation);
      return succeeded(`Your turn ended. You sleep until ${timestamp(until)}.`, { effect: 'ends-turn' });
    },
  });
}
