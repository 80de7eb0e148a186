import { sleepsOf } from '../agent/attention.js';
import { brakeOn } from '../agent/brakes.js';
import type { Conversation } from '../agent/conversation.js';
import type { Wake } from '../agent/wakes.js';
import type { Write } from '../core/records.js';
import type { WriteStatus } from '../core/store.js';
import { deferredWriteDone } from '../wake/deferred-write-done.js';
import { failureHold } from '../wake/failures.js';
import { dueTimes, mutedUntil } from '../wake/holds.js';
import { guardOn } from '../wake/loop-guards.js';
import { awaitsPost } from '../wake/scheduler.js';
import type { WakeAccount, WakeHold } from './explanation.js';

/** A queued wake counts before a fate, since a rewind gives spent wakes back. */
export function wakeOf(
  conversation: Conversation,
  write: Write,
  { fate, position }: WriteStatus,
): WakeAccount {
  const wake = conversation.wakes.get(write.id);
  const turn = conversation.turn.value;
  if (wake && turn?.wakes.includes(wake.id)) return { kind: 'running', turn: turn.id };
  if (wake) {
    const mark = wake.readsDeferredWrite;
    const willDrop = mark && deferredWriteDone(mark, position ?? 'unread', conversation.watermarks);
    return { kind: 'kept', holds: holdsOn(conversation, wake, position), willDrop };
  }
  if (fate?.kind === 'turn') return { kind: 'spent', turn: fate.turn, at: fate.at, cutShort: fate.cutShort };
  if (fate) return { kind: 'dropped', reason: fate.reason, at: fate.at };
  return { kind: write.verdict?.trigger || write.source === 'api' ? 'unrecorded' : 'none' };
}

/** The scheduler stops at the first that it meets. An operator needs the others too. */
function holdsOn(conversation: Conversation, wake: Wake, position: number | undefined): WakeHold[] {
  const { agent, key, runtime, failures, turn } = conversation;
  const now = runtime.clock.now();
  const holds: WakeHold[] = [];
  const hold = (by: WakeHold['by'], until: number, cause?: string) => {
    if (until > now) holds.push({ by, until: until === Infinity ? undefined : until, cause });
  };

  const brake = brakeOn(agent, now);
  if (brake) hold(brake.refusal().code === 'paused' ? 'pause' : 'budget', brake.until);
  const failing = failureHold(conversation, now);
  const cause = agent.pause?.reason ?? failures.value?.reason;
  // When a paused agent next tries depends on what only its process knows.
  if (failing.refusal) hold('failures', Infinity, cause);
  else hold('back-off', failing.until, cause);
  hold('sleep', Math.max(0, ...sleepsOf(agent, key, now).map(([, sleep]) => sleep.until)));
  const muted = mutedUntil(conversation, wake, now);
  if (muted > 0) hold('mute', muted);
  else hold(wake.debounce ? 'debounce' : 'delay', dueTimes(conversation, now)(wake));
  const guard = guardOn(conversation, wake, now);
  if (guard) hold(guard.limit, guard.until);
  if (turn.value) hold('turn', Infinity);
  if (awaitsPost(conversation, wake, position)) hold('post', Infinity);
  return holds;
}
