import { clampSelfWake, MAX_SELF_WAKE, MIN_SELF_WAKE } from '../core/self-wake.js';
import { abridge } from '../core/text.js';

export type SkipReplyWake =
  { kind: 'none' } | { kind: 'wake'; seconds: number } | { kind: 'invalid'; value: unknown };

/**
 * The only reader of `wake_in_seconds`. `input` is the whole input of the call, as the membrane gave it.
 * A value below 1 is refused and not raised, because models fill optional numbers with 0, and a one-second wake
 * would then loop at the price of a request each time.
 */
export function readSkipReplyWake(input: unknown): SkipReplyWake {
  if (typeof input !== 'object' || input === null || !('wake_in_seconds' in input)) return { kind: 'none' };
  const value = input.wake_in_seconds;
  if (value === undefined || value === null) return { kind: 'none' };
  const seconds = typeof value === 'number' || typeof value === 'string' ? Number(value) : Number.NaN;
  return seconds >= MIN_SELF_WAKE
    ? { kind: 'wake', seconds: clampSelfWake(seconds) }
    : { kind: 'invalid', value };
}

/** The tool error for a call that must be refused, or `undefined` for one that may end the turn. */
export function skipReplyWakeRefusal(input: unknown, hasGate: boolean): string | undefined {
  const wake = readSkipReplyWake(input);
  if (wake.kind === 'none') return undefined;
  if (!hasGate) {
    return (
      "Your turn didn't end, and no wake was set: this host offers no timed wake, so your turn goes on. " +
      'Call skip_reply without wake_in_seconds to end the turn and wait for the next message.'
    );
  }
  if (wake.kind === 'wake') return undefined;
  return (
    "Your turn didn't end, and no wake was set: wake_in_seconds takes a number of seconds from " +
    `${MIN_SELF_WAKE} to ${MAX_SELF_WAKE}, and ${nameValue(wake.value)} isn't one. ` +
    'Call skip_reply with a number of seconds to come back on your own, or without wake_in_seconds to end the ' +
    'turn and wait for the next message.'
  );
}

/** A number as a number, anything else as JSON, and a long value by its start. */
export function nameValue(value: unknown): string {
  if (typeof value === 'number' || typeof value === 'bigint') return String(value);
  if (typeof value === 'string') return JSON.stringify(abridge(value, 80));
  try {
    return abridge(JSON.stringify(value) ?? typeof value, 80);
  } catch {
    return 'that value';
  }
}
