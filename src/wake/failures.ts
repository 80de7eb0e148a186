import type { Conversation } from '../agent/conversation.js';
import type { Pause } from '../agent/shared-state.js';
import { EarshotError, messageOf } from '../core/errors.js';
import { backOff } from '../core/limits.js';
import { marksOf } from '../core/membrane.js';

const HOURLY = 60 * 60_000;
const WHEN_PRESSED = 5 * 60_000;

/** No turn starts before `until`. A hold with a `refusal` is too long for a caller to wait out. */
export interface Hold {
  until: number;
  refusal?: () => EarshotError;
}

/** How long failures keep a conversation from its next turn. */
export function failureHold(conversation: Conversation, now: number): Hold {
  const failures = conversation.failures.value;
  const pause = conversation.agent.pause ?? ownPause(conversation);
  // A clock that is set back ends the wait, which it would otherwise stretch.
  const wait = (from: number, ms: number) => (from > now ? 0 : from + ms);
  if (!pause) return { until: failures ? wait(failures.at, backOff(failures.count)) : 0 };
  return {
    until: pause.triedAt && wait(pause.triedAt, conversation.pressed ? WHEN_PRESSED : HOURLY),
    refusal: () =>
      new EarshotError(
        'paused',
        `Agent "${conversation.agent.name}" is paused, so it was not asked. An ask gets a new try every 5 minutes. The cause: ${pause.reason}`,
      ),
  };
}

function ownPause({ agent, failures: { value: failures } }: Conversation): Pause | undefined {
  if (!failures || failures.count < agent.limits.failuresToPause) return undefined;
  return { reason: failures.reason, triedAt: failures.boot === agent.boot ? failures.at : 0 };
}

function setPause({ agent, journal }: Conversation, pause: Pause | undefined): void {
  agent.shared.set('pause', agent.name, '', pause);
  agent.shared.flushTo(journal);
}

/** One conversation tries for a paused agent, and the others wait for what it finds. */
export function noteTry(conversation: Conversation): void {
  const { agent, runtime } = conversation;
  conversation.pressed = false;
  if (agent.pause) setPause(conversation, { ...agent.pause, triedAt: runtime.clock.now() });
}

/** Returns whether the host needs telling, which it does not while the pause that it knows of lasts. */
export function noteFailure(conversation: Conversation, error: unknown): boolean {
  const { agent, runtime } = conversation;
  const news = !agent.pause && !ownPause(conversation);
  const at = runtime.clock.now();
  const reason = messageOf(error);
  if (agent.pause || marksOf(error).permanent === true) {
    if (!agent.pause) conversation.announce('paused', { scope: 'agent', reason });
    setPause(conversation, { reason, triedAt: at });
    return news;
  }
  const count = (conversation.failures.value?.count ?? 0) + 1;
  conversation.failures.set({ count, at, boot: agent.boot, reason });
  if (news && ownPause(conversation)) conversation.announce('paused', { scope: 'conversation', reason });
  return news;
}

/** A request came back, so the key works. Returns whether that lifted the agent's pause. */
export function noteAnswer(conversation: Conversation): boolean {
  if (!conversation.agent.pause) return false;
  setPause(conversation, undefined);
  conversation.announce('resumed', { scope: 'agent' });
  return true;
}

/** A turn ended without failing. */
export function noteSuccess(conversation: Conversation): void {
  if (ownPause(conversation)) conversation.announce('resumed', { scope: 'conversation' });
  conversation.failures.reset();
}
