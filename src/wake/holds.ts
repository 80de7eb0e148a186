import { channelKey, muteOf, sleepsOf } from '../agent/attention.js';
import { brakeOn } from '../agent/brakes.js';
import type { Conversation } from '../agent/conversation.js';
import type { Sleep } from '../agent/shared-state.js';
import type { Wake } from '../agent/wakes.js';
import { EarshotError } from '../core/errors.js';
import { timestamp } from '../core/text.js';
import { failureHold, type Hold } from './failures.js';
import { knownGuardUntil } from './loop-guards.js';

/** Ends each sleep that somebody who may has broken. Returns whether there was one. */
export function rouse(conversation: Conversation, now: number): boolean {
  const { agent, key, wakes } = conversation;
  const broken = sleepsOf(agent, key, now).filter(([, sleep]) =>
    [...wakes.values()].some((wake) => breaks(conversation, wake, sleep)),
  );
  for (const [sleeper] of broken) agent.shared.set('sleep', agent.name, sleeper, undefined);
  return broken.length > 0;
}

/** What the agent had read when it chose to sleep does not wake it. */
function breaks(conversation: Conversation, wake: Wake, { since, wakeFor }: Sleep): boolean {
  const { agent, wakes } = conversation;
  const [author] = wake.write?.authors ?? [];
  const where = wakes.whereIs(wake);
  if (!author || where === 'gone' || (typeof where === 'number' && wake.at <= since)) return false;
  if (mutedUntil(conversation, wake, conversation.runtime.clock.now()) > 0) return false;
  if (agent.config.wakeFor?.includes(author.id)) return true;
  return wakeFor.some((who) => who === author.id || who.toLowerCase() === author.name.toLowerCase());
}

/** When the mute that holds a wake ends, or 0. It also holds those that were waiting when it began. */
export function mutedUntil(
  { agent }: Conversation,
  { mutedIn, readsDeferredWrite: mark }: Wake,
  now: number,
): number {
  if (agent.shared.all('mute', agent.name).size === 0) return 0;
  const channel = mutedIn ?? (mark?.channel && channelKey(mark.channel));
  const mute = channel === undefined ? undefined : muteOf(agent, channel, now);
  return mute ? (mute.until ?? Infinity) : 0;
}

/** The first instant at which a new wake can change anything. Until then the scheduler need not look at the rest. */
export function mattersAt(conversation: Conversation, wake: Wake, now: number): number {
  const sleeps = sleepsOf(conversation.agent, conversation.key, now).map(([, sleep]) => sleep);
  if (sleeps.some((sleep) => breaks(conversation, wake, sleep))) return now;
  const guarded = knownGuardUntil(conversation, wake, now);
  return Math.max(
    wake.dueAt,
    guarded,
    mutedUntil(conversation, wake, now),
    ...sleeps.map(({ until }) => until),
  );
}

/** What keeps a whole conversation from its next turn. */
export function holdOn(conversation: Conversation, now: number): Hold {
  const { agent, key } = conversation;
  const brake = brakeOn(agent, now);
  if (brake) return brake;
  const failures = failureHold(conversation, now);
  const until = Math.max(0, ...sleepsOf(agent, key, now).map(([, sleep]) => sleep.until));
  if (until === 0) return failures;
  const refusal = () =>
    new EarshotError(
      'asleep',
      `Agent "${agent.name}" is asleep until ${timestamp(until)}, so it was not asked.`,
    );
  return { until: Math.max(until, failures.until), refusal };
}

/** When each wake is due, given its channel's mute and the wakes that are debounced with it. */
export function dueTimes(conversation: Conversation, now: number): (wake: Wake) => number {
  // A group is due when it has been quiet for long enough, or its oldest wake has waited the longest.
  const groups = new Map<string, { quiet: number; deadline: number }>();
  for (const wake of conversation.wakes.debounced()) {
    const { debounce, at, dueAt } = wake;
    if (!debounce || mutedUntil(conversation, wake, now) > 0) continue;
    const { quiet = 0, deadline = Infinity } = groups.get(debounce.group) ?? {};
    groups.set(debounce.group, {
      quiet: Math.max(quiet, dueAt),
      // A subclass may have moved `dueAt` past the longest wait.
      deadline: Math.min(deadline, Math.max(at + debounce.maxWait, dueAt)),
    });
  }
  return (wake) => {
    const { debounce, dueAt } = wake;
    const group = debounce && groups.get(debounce.group);
    const due = group ? Math.min(group.quiet, group.deadline) : dueAt;
    // If it came later than now, the clock has been set back, and nobody can tell how long it has waited.
    return Math.max(wake.at > now ? now : due, mutedUntil(conversation, wake, now));
  };
}
