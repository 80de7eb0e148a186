import { type ContentBlock, contentBlocks, textBlock } from './blocks.js';
import { EarshotError, failure } from './errors.js';
import type { Limits } from './limits.js';
import { isBlank, jsonLength } from './text.js';
import { validate } from './validate.js';

export interface Payload {
  content: ContentBlock[];
  context: unknown;
}

export const REFUSED = 'Nothing was stored';

export const invalid = (why: string): EarshotError =>
  new EarshotError('invalid-input', `${REFUSED}: ${why}.`);

/** Checks what a write carries against its readers' limits, sizes first, and copies it out of the sender's hands. */
export function readPayload(
  content: unknown,
  context: unknown,
  readers: readonly { limits: Limits }[],
): Payload {
  const blocks: unknown = typeof content === 'string' ? [textBlock(content)] : content;
  if (!Array.isArray(blocks) || blocks.length > 1000)
    throw invalid('content must be text, or an array of up to 1000 blocks');
  const json = toJson(context, 'context');
  let text = json ? Buffer.byteLength(json) : 0;
  let media = 0;
  for (const block of blocks) {
    if (typeof block?.text === 'string') text += Buffer.byteLength(block.text);
    if (typeof block?.data === 'string') media += Buffer.byteLength(block.data, 'base64');
  }
  for (const {
    limits: { writeBytes, mediaBytes },
  } of readers) {
    if (text > writeBytes)
      throw invalid(`its ${text} bytes of text are over the limit of ${writeBytes} (writeBytes)`);
    if (media > mediaBytes)
      throw invalid(`its ${media} bytes of media are over the limit of ${mediaBytes} (mediaBytes)`);
  }
  return {
    content:
      typeof content === 'string'
        ? blocks
        : validate(contentBlocks, blocks, 'invalid-input', `${REFUSED}: its content is malformed`),
    context: json === undefined ? undefined : JSON.parse(json),
  };
}

/** About what it takes in memory. */
export const bytesOf = ({ content, context }: Payload): number =>
  content.reduce(
    (sum, block) => sum + (block.type === 'text' ? block.text : block.data).length,
    jsonLength(context),
  );

export const isEmpty = (content: readonly ContentBlock[]): boolean =>
  content.every((block) => block.type === 'text' && isBlank(block.text));

export function toJson(value: unknown, field: string): string | undefined {
  try {
    return JSON.stringify(value);
  } catch (cause) {
    throw failure('invalid-input', `${REFUSED}: its ${field} is not JSON`, cause);
  }
}
