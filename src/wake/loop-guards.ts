import type { Agent } from '../agent/agent.js';
import { channelKey } from '../agent/attention.js';
import type { Conversation } from '../agent/conversation.js';
import type { Wake } from '../agent/wakes.js';
import { channelOf, type Destination } from '../core/destination.js';

const HOUR = 60 * 60_000;

interface Guard {
  limit: 'botTurns' | 'unpromptedTurns';
  /** Its channel, or `''` for the whole conversation. */
  key: string;
  until: number;
}

/** The guards that the host has been told are holding a conversation's wakes. */
const told = new WeakMap<Conversation, Set<string>>();

const streakIn = (agent: Agent, channel: Destination) =>
  agent.shared.get('streak', agent.name, channelKey(channel)) ?? 0;

/** Nothing that a person asked for is ever held. */
export function guardOn({ agent, unprompted }: Conversation, wake: Wake, now: number): Guard | undefined {
  if (wake.cause === 'person') return undefined;
  const channel = channelOf(wake.locus);
  if (wake.cause === 'bot' && channel && streakIn(agent, channel) >= agent.limits.botTurns)
    return { limit: 'botTurns', key: channelKey(channel), until: Infinity };
  const until = (unprompted.value.at(-agent.limits.unpromptedTurns) ?? -Infinity) + HOUR;
  // More than an hour off means that the clock has been set back.
  return until > now && until <= now + HOUR ? { limit: 'unpromptedTurns', key: '', until } : undefined;
}

/** Until when a guard against loops holds a wake, or 0. The host is told once that it does. */
export function guardedUntil(conversation: Conversation, wake: Wake, now: number): number {
  const guard = guardOn(conversation, wake, now);
  if (!guard) return 0;
  const known = told.getOrInsertComputed(conversation, () => new Set());
  if (!known.has(guard.key)) conversation.announce('limit:reached', { limit: guard.limit });
  known.add(guard.key);
  return guard.until;
}

/** The same, but only for a guard that the host has been told of, so that holding this wake too is no news. */
export function knownGuardUntil(conversation: Conversation, wake: Wake, now: number): number {
  const guard = guardOn(conversation, wake, now);
  return guard && told.get(conversation)?.has(guard.key) ? guard.until : 0;
}

/** Counts a turn that is starting. */
export function countTurn(conversation: Conversation, wakes: readonly [Wake, ...Wake[]], now: number): void {
  if (wakes.some(({ cause }) => cause === 'person')) return;
  const { agent, unprompted, journal } = conversation;
  const recent = unprompted.value.filter((at) => at > now - HOUR && at <= now);
  // While it runs at the limit, each turn that the limit lets through is no news.
  if (recent.length < agent.limits.unpromptedTurns / 2) told.get(conversation)?.delete('');
  unprompted.set([...recent, now]);

  const channel = channelOf(wakes[0].locus);
  if (!channel || !wakes.every(({ cause }) => cause === 'bot')) return;
  told.get(conversation)?.delete(channelKey(channel));
  agent.shared.set('streak', agent.name, channelKey(channel), streakIn(agent, channel) + 1);
  agent.shared.flushTo(journal);
}

/** A person has spoken in a channel. Returns whether that frees wakes which the guard was holding. */
export function endStreak(agent: Agent, channel: Destination): boolean {
  if (agent.shared.all('streak', agent.name).size === 0) return false;
  const streak = streakIn(agent, channel);
  if (streak > 0) agent.shared.set('streak', agent.name, channelKey(channel), undefined);
  return streak >= agent.limits.botTurns;
}
