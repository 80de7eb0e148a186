import { z } from 'zod';
import { type ContentBlock, contentBlocks, textBlock } from '../core/blocks.js';
import { EarshotError, failure } from '../core/errors.js';
import type { Limits } from '../core/limits.js';
import { validate } from '../core/validate.js';

export const id = z.string().min(1).max(1000);

export const author = z.object({ id, name: z.string().max(1000) });

const inbound = {
  content: z.union([z.string(), z.array(z.unknown())], 'expected text or an array of blocks'),
  threadId: id.optional(),
  tags: z.array(id).max(100).optional(),
  context: z.unknown().optional(),
};

export const incomingMessage = z.object({
  ...inbound,
  channelId: id,
  messageId: id,
  eventId: id.optional(),
  author,
});

export const pushEvent = z.object({ ...inbound, eventId: id, channelId: id.optional() });

export interface Payload {
  content: ContentBlock[];
  context: unknown;
}

/** Checks what a write carries against its readers' limits, sizes first, and copies it out of the sender's hands. */
export function readPayload(
  content: unknown,
  context: unknown,
  readers: readonly { limits: Limits }[],
): Payload {
  const least = (limit: 'writeBytes' | 'mediaBytes') =>
    Math.min(...readers.map(({ limits }) => limits[limit]));
  const limits = { writeBytes: least('writeBytes'), mediaBytes: least('mediaBytes') };
  const blocks: unknown = typeof content === 'string' ? [textBlock(content)] : content;
  if (!Array.isArray(blocks) || blocks.length > 1000)
    throw invalid('content must be text, or an array of up to 1000 blocks');
  const json = stringify(context);
  let text = json ? Buffer.byteLength(json) : 0;
  let media = 0;
  for (const block of blocks) {
    if (typeof block?.text === 'string') text += Buffer.byteLength(block.text);
    if (typeof block?.data === 'string') media += Buffer.byteLength(block.data, 'base64');
  }
  if (text > limits.writeBytes)
    throw invalid(`its ${text} bytes of text are over the limit of ${limits.writeBytes} (writeBytes)`);
  if (media > limits.mediaBytes)
    throw invalid(`its ${media} bytes of media are over the limit of ${limits.mediaBytes} (mediaBytes)`);
  return {
    content:
      typeof content === 'string'
        ? blocks
        : validate(contentBlocks, blocks, 'invalid-input', `${REFUSED}: its content is malformed`),
    context: json === undefined ? undefined : JSON.parse(json),
  };
}

export const REFUSED = 'Nothing was stored';

export const invalid = (why: string): EarshotError =>
  new EarshotError('invalid-input', `${REFUSED}: ${why}.`);

function stringify(context: unknown): string | undefined {
  try {
    return JSON.stringify(context);
  } catch (cause) {
    throw failure('invalid-input', `${REFUSED}: its context is not JSON`, cause);
  }
}
