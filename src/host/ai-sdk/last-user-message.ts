import { hash } from 'node:crypto';
import { z } from 'zod';
import { attachment } from '../../core/attachment.js';
import { type ContentBlock, textBlock } from '../../core/blocks.js';
import { validate } from '../../core/validate.js';

const text = z.object({ type: z.literal('text'), text: z.string() }).transform(({ text }) => textBlock(text));

const file = z
  .object({
    type: z.literal('file'),
    url: z.string(),
    mediaType: z.string(),
    filename: z.string().optional(),
  })
  .transform(({ url, mediaType, filename }, ctx) => {
    const block = url.startsWith('data:') ? attachment(url, mediaType, filename) : undefined;
    if (!block) ctx.addIssue('expected a file as a base64 data: URL. A link is never fetched');
    return block ?? z.NEVER;
  });

const message = z.object({
  role: z.literal('user', "expected the user's message last"),
  id: z.string(),
  parts: z.array(z.discriminatedUnion('type', [text, file], 'expected text or a file')).min(1),
});

const chat = z.object({ messages: z.array(z.unknown()).min(1) });

const REFUSED = 'The body is not one that useChat sends';

/**
 * The new message in the parsed body of a request from `useChat`. The earlier ones are the browser's word, and the
 * store has its own. `id` is for the `ask`: a request that is sent again has the same, and an edit has another.
 */
export function lastUserMessage(body: unknown): { id: string; content: ContentBlock[] } {
  const { messages } = validate(chat, body, 'invalid-input', REFUSED);
  const { id, parts } = validate(message, messages.at(-1), 'invalid-input', REFUSED);
  return { id: hash('sha256', JSON.stringify([id, parts]), 'base64url'), content: parts };
}
