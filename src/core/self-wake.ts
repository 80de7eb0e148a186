export const MIN_SELF_WAKE = 1;
export const MAX_SELF_WAKE = 3600;

/** The id of a conversation's one self-wake timer. */
export const SELF_WAKE_TIMER = 'self-wake';

export const clampSelfWake = (seconds: number): number =>
  Math.min(MAX_SELF_WAKE, Math.max(MIN_SELF_WAKE, Math.floor(seconds)));
