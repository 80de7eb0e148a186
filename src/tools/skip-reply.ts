import { channelOf } from '../core/destination.js';
import { isRecord } from '../core/is-record.js';
import type { Reading } from '../core/records.js';
import { MAX_SELF_WAKE, MIN_SELF_WAKE, SELF_WAKE_TIMER } from '../core/self-wake.js';
import { abridge, plural } from '../core/text.js';
import type { EventGate } from '../gate/event-gate.js';
import { nameValue, readSkipReplyWake, skipReplyWakeRefusal } from '../wake/skip-reply-wake.js';
import { type Runnable, refused, succeeded } from './call.js';

export const SKIP_REPLY = 'skip_reply';

const DESCRIPTION =
  'End your turn and post nothing. Any text that you write in the same response stays private and is not sent.';

const reason = { type: 'string', description: 'Why, for your own record.' };

const wakeInSeconds = {
  type: 'number',
  description:
    `Come back on your own after this many seconds, from ${MIN_SELF_WAKE} to ${MAX_SELF_WAKE}. ` +
    `A larger number waits ${MAX_SELF_WAKE}, and ${MIN_SELF_WAKE} means almost at once. Leave it out to wait for the next message.`,
};

/** Its input meets no schema: `readSkipReplyWake` is the only judge of it. */
export function skipReply(gate: EventGate | undefined): Runnable {
  const properties = gate ? { reason, wake_in_seconds: wakeInSeconds } : { reason };
  // Of a round's accepted calls the last decides, so each first takes back what the one before it armed.
  const takeBack = new WeakMap<Reading, () => void>();
  return {
    definition: { name: SKIP_REPLY, description: DESCRIPTION, inputSchema: { type: 'object', properties } },
    repeatable: true,
    run({ input, conversation, reading, locus }) {
      const wake = readSkipReplyWake(input);
      const refusal = skipReplyWakeRefusal(input, gate !== undefined);
      if (refusal) {
        conversation.emit('skip:refused', {
          value: loggable(wake.kind === 'wake' ? wake.seconds : 'value' in wake && wake.value),
        });
        return refused(refusal);
      }
      const ended = 'Your turn ended with nothing sent.';
      if (!reading) return succeeded(`${ended} This call was made outside a turn, so no wake was set.`);
      takeBack.get(reading)?.();
      if (!gate || wake.kind !== 'wake') return succeeded(ended, { effect: 'ends-turn' });
      takeBack.set(reading, conversation.timers.checkpoint(SELF_WAKE_TIMER));
      const seconds = gate.armSelfWake(conversation.agent.name, wake.seconds, {
        conversation: conversation.key,
        locus: channelOf(locus) ?? 'host',
        reason: reasonIn(input),
      });
      return succeeded(`${ended} You will be woken in ${plural(seconds, 'second')}.`, {
        effect: 'ends-turn',
      });
    },
  };
}

export function reasonIn(input: unknown): string | undefined {
  const given = isRecord(input) && input.reason;
  return typeof given === 'string' ? given : undefined;
}

function loggable(value: unknown): unknown {
  if (typeof value === 'string') return abridge(value, 80);
  return typeof value === 'boolean' || Number.isFinite(value) ? value : nameValue(value);
}
