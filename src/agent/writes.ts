import { type ContentBlock, textBlock } from '../core/blocks.js';
import { type Locus, locusKey } from '../core/destination.js';
import { newId } from '../core/ids.js';
import { OPEN_LANE, type Write } from '../core/records.js';
import { AMBIENT, FROM_BOT, FROM_HUMAN, FROM_SELF, hasTag } from '../core/tags.js';
import { jsonLength } from '../core/text.js';
import { weightOf } from '../core/tokens.js';
import type { Wake } from './wakes.js';

/** The lane of steering input, which the turn of any `ask` may place. */
export const STEER_LANE = 'steer';

type Optional = 'id' | 'lane' | 'backlog';

export function newWrite(fields: Omit<Write, Optional | 'weight'> & Partial<Pick<Write, Optional>>): Write {
  const { id = newId(), lane = OPEN_LANE, backlog = false } = fields;
  // No request shows a context, but weight also bounds how much of an inbox is read into memory at once.
  const weight = weightOf(fields.content) + Math.floor(jsonLength(fields.context) / 256);
  return { ...fields, id, lane, backlog, weight };
}

/** Words of the runtime's own. With a locus, only a turn of that locus reads them. */
export function newNotice(text: string, at: number, locus?: Locus, id?: string): Write {
  const content: ContentBlock[] = [textBlock(text)];
  return newWrite({ id, source: 'notice', at, content, lane: locus && locusKey(locus) });
}

/** A wake that starts its turn whatever has been read by then. */
export function plainWake(reason: string, at: number, locus?: Locus, write?: Write): Wake {
  const wake: Wake = { id: write?.id ?? newId(), reason, at, dueAt: at, locus };
  if (write)
    wake.write = {
      authors: write.author && !hasTag(write, AMBIENT) ? [write.author] : [],
      context: write.context,
    };
  if (write && (write.source === 'api' || hasTag(write, FROM_HUMAN))) wake.cause = 'person';
  else if (write && (hasTag(write, FROM_BOT) || hasTag(write, FROM_SELF))) wake.cause = 'bot';
  return wake;
}

/** A wake that is dropped if its write needs nothing more when its time comes. */
export function markedWake(reason: string, write: Write, locus?: Locus): Wake {
  const wake = plainWake(reason, write.at, locus, write);
  wake.readsDeferredWrite = { channel: write.channel?.to, ambient: hasTag(write, AMBIENT) };
  return wake;
}
