import { z } from 'zod';
import { type ContentBlock, contentBlocks, textBlock } from '../../core/blocks.js';
import { quoted } from '../../core/text.js';

/** The images that every provider takes. Another kind would break each later request of the conversation. */
const PORTABLE_IMAGE = /^image\/(png|jpeg|gif|webp)$/;

const text = z.string();
const item = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text }),
  z.object({ type: z.literal(['image', 'audio']), mimeType: text, data: text }),
  z.object({
    type: z.literal('resource_link'),
    uri: text,
    name: text.optional(),
    description: text.optional(),
  }),
  z.object({
    type: z.literal('resource'),
    resource: z.object({
      uri: text,
      mimeType: text.optional(),
      text: text.optional(),
      blob: text.optional(),
    }),
  }),
]);

/** One item of MCP content as a block. What a model cannot take becomes a line that says so. Links are not followed. */
export function blockOf(content: unknown): ContentBlock {
  const { data } = item.safeParse(content);
  switch (data?.type) {
    case 'text':
      return textBlock(data.text);
    case 'image':
    case 'audio':
      return mediaBlock(data.mimeType, data.data);
    case 'resource_link':
      return textBlock(`[Link: ${[data.uri, data.name, data.description].filter(Boolean).join(' | ')}]`);
    case 'resource': {
      const { uri, mimeType = 'application/octet-stream', text, blob = '' } = data.resource;
      return text === undefined ? mediaBlock(mimeType, blob) : textBlock(`[Resource: ${uri}]\n${text}`);
    }
    default:
      return textBlock('[Content of an unknown form was left out.]');
  }
}

function mediaBlock(mimeType: string, data: string): ContentBlock {
  const mediaType = mimeType.toLowerCase();
  if (mediaType.startsWith('text/')) return textBlock(Buffer.from(data, 'base64').toString());
  const type = PORTABLE_IMAGE.test(mediaType)
    ? 'image'
    : mediaType === 'application/pdf'
      ? 'file'
      : undefined;
  const block = contentBlocks.safeParse([{ type, mediaType, data }]).data?.[0];
  return block ?? textBlock(`[Content of type ${quoted(mimeType)} cannot be shown, and was left out.]`);
}
