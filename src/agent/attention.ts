import { type Destination, destination, destinationKey } from '../core/destination.js';
import type { Agent } from './agent.js';
import type { Mute, Sleep } from './shared-state.js';

/** Muting and closing apply to a channel with all of its threads. */
export const channelKey = ({ serverId, channelId }: Destination): string =>
  destinationKey(destination(serverId, channelId));

/** The lane where a muted channel's writes wait. Its turns read it once the mute has ended. */
export const mutedLane = (channel: string): string => `muted ${channel}`;

/** The mute of a channel, if it has not ended. */
export function muteOf(agent: Agent, channel: string, now: number): Mute | undefined {
  const mute = agent.shared.get('mute', agent.name, channel);
  return mute && (mute.until ?? Infinity) > now ? mute : undefined;
}

/** The key of the sleep that covers all of an agent's conversations. */
export const WHOLE_AGENT = '';

/** The sleeps that now cover a conversation, each with its key. */
export function sleepsOf(agent: Agent, conversation: string, now: number): [string, Sleep][] {
  const sleeps = agent.shared.all('sleep', agent.name);
  if (sleeps.size === 0) return [];
  return [WHOLE_AGENT, conversation].flatMap((key): [string, Sleep][] => {
    const sleep = sleeps.get(key);
    return sleep && sleep.until > now ? [[key, sleep]] : [];
  });
}
