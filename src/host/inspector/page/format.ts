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

/** The runtime writes times in UTC, and the rest of the page has the reader's. */
export const localTimes = (reason: string) =>
  reason.replace(/\d{4}-\d\d-\d\dT[\d:]{8}Z/g, (stamp) =>
    Number.isNaN(Date.parse(stamp)) ? stamp : clock(Date.parse(stamp)),
  );

/** A wake's fate in a word or two, and the class that colours it. */
export function fateOf({ wake }: WriteView): {
  tone: 'quiet' | 'waiting' | 'woke' | 'dropped';
  label: string;
} {
  if (!wake) return { tone: 'quiet', label: 'no wake' };
  if (wake.kind === 'dropped') return { tone: 'dropped', label: `dropped: ${wake.reason}` };
  if (wake.kind === 'waiting') return { tone: 'waiting', label: 'wake waits' };
  return { tone: 'woke', label: wake.kind === 'turn' ? 'woke a turn' : 'in this turn' };
}
