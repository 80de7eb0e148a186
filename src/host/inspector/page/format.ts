import type { WriteView } from '../../../operator/inspection-views.js';

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const DATE = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });
const NUMBER = new Intl.NumberFormat();
const COMPACT = new Intl.NumberFormat(undefined, { notation: 'compact' });

export const clock = (at: number) => CLOCK.format(at);
export const day = (at: number) => DATE.format(at);
export const moment = (at: number) => `${day(at)}, ${clock(at)}`;
export const number = (value: number) => NUMBER.format(value);
export const compact = (value: number) => COMPACT.format(value);
export const percent = (part: number, whole: number) => `${Math.round((100 * part) / (whole || 1))}%`;

/** A wake's fate in a word or two, and the class that colours it. */
export function fateOf({ wake }: WriteView): {
  tone: 'quiet' | 'waiting' | 'woke' | 'dropped';
  label: string;
} {
  if (!wake) return { tone: 'quiet', label: 'no wake' };
  if (wake.kind === 'waiting') return { tone: 'waiting', label: 'wake waits' };
  return wake.kind === 'turn'
    ? { tone: 'woke', label: 'woke a turn' }
    : { tone: 'dropped', label: `dropped: ${wake.reason}` };
}
