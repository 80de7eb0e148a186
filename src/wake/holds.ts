import { muteOf, sleepsOf } from '../agent/attention.js';
import type { Conversation } from '../agent/conversation.js';
import type { Sleep } from '../agent/shared-state.js';
import type { Wake } from '../agent/wakes.js';
import { EarshotError } from '../core/errors.js';
import { timestamp } from '../core/text.js';
import { failureHold, type Hold } from './failures.js';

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
function breaks({ agent, wakes }: Conversation, wake: Wake, { since, wakeFor }: Sleep): boolean {
  const [author] = wake.write?.authors ?? [];
  if (!author || wake.mutedIn !== undefined || (wake.at <= since && wakes.whereIs(wake) !== 'unread'))
    return false;
  if (agent.config.wakeFor?.includes(author.id)) return true;
  return wakeFor.some((who) => who === author.id || who.toLowerCase() === author.name.toLowerCase());
}

/** What keeps a whole conversation from its next turn. */
export function holdOn(conversation: Conversation, now: number): Hold {
  const { agent, key } = conversation;
  const failures = failureHold(conversation);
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
export function dueTimes({ agent, wakes }: Conversation, now: number): (wake: Wake) => number {
  // A group is due when it has been quiet for long enough, or its oldest wake has waited the longest.
  const groups = new Map<string, { quiet: number; deadline: number }>();
  for (const { debounce, at, dueAt } of wakes.debounced()) {
    if (!debounce) continue;
    const { quiet = 0, deadline = Infinity } = groups.get(debounce.group) ?? {};
    groups.set(debounce.group, {
      quiet: Math.max(quiet, dueAt),
      deadline: Math.min(deadline, at + debounce.maxWait),
    });
  }
  return ({ debounce, dueAt, mutedIn }) => {
    const group = debounce && groups.get(debounce.group);
    const due = group ? Math.min(group.quiet, group.deadline) : dueAt;
    const mute = mutedIn === undefined ? undefined : muteOf(agent, mutedIn, now);
    return mute ? Math.max(due, mute.until ?? Infinity) : due;
  };
}
