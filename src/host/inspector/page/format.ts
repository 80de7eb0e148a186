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

/** A time of today needs no date. */
export const when = (at: number) =>
  new Date(at).toDateString() === new Date().toDateString() ? clock(at) : moment(at);

const QUOTE_OR_STAMP = /"(?:\\.|[^"\\\n])*"|(\d{4}-\d\d-\d\dT[\d:]{8}Z)/g;

/** The runtime writes times in UTC, and the rest of the page has the reader's. What it quotes stays as written. */
export const localTimes = (reason: string) =>
  reason.replace(QUOTE_OR_STAMP, (found, stamp = '') =>
    Number.isNaN(Date.parse(stamp)) ? found : when(Date.parse(stamp)),
  );

/** JSON in which no character is invisible or reorders others, so that what is approved is what was read. */
export const visibleJson = (value: unknown) =>
  JSON.stringify(value).replace(/[\p{C}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, (char) =>
    char.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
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
