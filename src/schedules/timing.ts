import { z } from 'zod';
import type { Timing } from '../agent/timers.js';
import { EarshotError, failure } from '../core/errors.js';
import { lazy } from '../core/lazy.js';
import { quoted, timestamp } from '../core/text.js';

const croner = lazy<typeof import('croner')>('croner');

/** Without a zone, the same text would mean another instant on each host. */
export const instant = z.iso.datetime({
  offset: true,
  error: 'expected a time with its zone, such as 2027-03-01T09:00:00+01:00',
});

export interface When {
  at?: number | undefined;
  everyMs?: number | undefined;
  cron?: string | undefined;
  timeZone?: string | undefined;
}

/** Takes exactly one way of saying when. `fields` are the names by which the caller knows the ways. */
export function readTiming({ at, everyMs, cron, timeZone }: When, now: number, fields: string): Timing {
  if ([at, everyMs, cron].filter((way) => way !== undefined).length !== 1)
    throw wrong(`give exactly one of ${fields}`);
  if (at !== undefined) return { at };
  if (everyMs !== undefined) return { everyMs };
  const timing = { cron: cron ?? '', timeZone: timeZone ?? 'UTC' };
  try {
    new Intl.DateTimeFormat('en', { timeZone: timing.timeZone });
  } catch {
    throw wrong(`${quoted(timing.timeZone)} is no time zone. Use a name such as Europe/Paris`);
  }
  let next: number | undefined;
  try {
    next = nextFiring(timing, now, now);
  } catch (cause) {
    throw failure('invalid-input', `No schedule was set: ${quoted(timing.cron)} is no cron pattern`, cause);
  }
  if (next === undefined) throw wrong(`the cron pattern ${quoted(timing.cron)} never fires`);
  return timing;
}

export const wrong = (why: string): EarshotError =>
  new EarshotError('invalid-input', `No schedule was set: ${why}.`);

export const firstFiring = (timing: Timing, now: number): number =>
  'at' in timing ? timing.at : (nextFiring(timing, now, now) ?? now);

/** The first firing after `now`. Those that were missed since `last` are skipped, and the cadence is kept. */
export function nextFiring(timing: Timing, last: number, now: number): number | undefined {
  if ('at' in timing) return undefined;
  if ('everyMs' in timing)
    return last + (Math.floor(Math.max(0, now - last) / timing.everyMs) + 1) * timing.everyMs;
  return new (croner().Cron)(timing.cron, { timezone: timing.timeZone })
    .nextRun(new Date(Math.max(last, now)))
    ?.getTime();
}

/** The shortest time between any two of its next few firings. */
export function shortestGap(timing: Timing, now: number): number {
  let shortest = Infinity;
  let last = firstFiring(timing, now);
  for (let count = 0; count < 5; count++) {
    const next = nextFiring(timing, last, last);
    if (next === undefined) break;
    shortest = Math.min(shortest, next - last);
    last = next;
  }
  return shortest;
}

export function describeTiming(timing: Timing): string {
  if ('at' in timing) return `once at ${timestamp(timing.at)}`;
  return 'everyMs' in timing
    ? `every ${timing.everyMs / 1000} s`
    : `cron ${quoted(timing.cron)} in ${timing.timeZone}`;
}
