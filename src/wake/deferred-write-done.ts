import type { Wake, Whereabouts } from '../agent/wakes.js';
import type { Watermarks } from '../agent/watermarks.js';
import { destinationKey } from '../core/destination.js';
import type { DropReason } from '../core/records.js';

/** Why the write of a marked wake needs nothing more, or `undefined` if it still needs a turn. */
export function deferredWriteDone(
  { channel, ambient }: NonNullable<Wake['readsDeferredWrite']>,
  where: Whereabouts,
  watermarks: Pick<Watermarks, 'answered' | 'publishedAfterReading'>,
): DropReason | undefined {
  if (where === 'gone') return 'gone';
  if (where === 'unread' || where > watermarks.answered) return undefined;
  if (!channel || ambient) return 'heard';
  // Somebody in a channel asked for the agent. Hearing them is not answering them.
  return watermarks.publishedAfterReading(destinationKey(channel), where) ? 'answered' : undefined;
}
