import type { Conversation } from '../agent/conversation.js';
import type { BeforePublish, Outgoing } from '../core/before-publish.js';
import type { Cancel } from '../core/cancel.js';
import { failure, messageOf } from '../core/errors.js';
import { guarded } from '../core/guarded.js';
import { abridge, isBlank } from '../core/text.js';

export type Clearance = { text: string } | { text?: undefined; hold: string };

/** Asks the host's `beforePublish`. One that fails holds the text. Resolves with `undefined` if `cancel` came first. */
export async function lastCheck(
  hook: BeforePublish,
  conversation: Conversation,
  outgoing: Pick<Outgoing, 'destination' | 'text' | 'tool'>,
  cancel: Cancel,
): Promise<Clearance | undefined> {
  const { origin, runtime, agent } = conversation;
  const destination = outgoing.destination && { ...outgoing.destination };
  try {
    const verdict = await guarded(runtime.clock, agent.limits.hookMs, cancel, (signal) =>
      hook({ ...origin, ...outgoing, destination, signal }),
    );
    if (cancel.reason) return undefined;
    if (verdict === undefined || verdict === true) return { text: outgoing.text };
    if (verdict === false) return { hold: 'the host held it' };
    const { hold, text }: { hold?: unknown; text?: unknown } = Object(verdict);
    if (hold !== undefined) return { hold: `the host held it: ${abridge(messageOf(hold), 500)}` };
    if (typeof text === 'string' && !isBlank(text)) return { text };
    throw new TypeError('it must return nothing, a boolean, { text } that is not blank, or { hold }');
  } catch (cause) {
    conversation.report(
      failure('check-failed', 'beforePublish failed, so the text is held as a draft', cause),
    );
    return { hold: "the host's check of it failed" };
  }
}
