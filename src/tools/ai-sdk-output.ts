import { attachment } from '../core/attachment.js';
import { type ContentBlock, textBlock } from '../core/blocks.js';

type Source =
  | { type: 'data'; data: string | Uint8Array | ArrayBuffer }
  | { type: 'url'; url: URL | string }
  | { type: 'text'; text: string }
  | { type: 'reference' };

/** The fields of all the AI SDK's kinds of part, of which the older ones have their `data` or `url` directly. */
interface Part {
  type: string;
  text?: string;
  data?: string | Source;
  url?: string;
  mediaType?: string;
  filename?: string;
}

type ModelOutput =
  | { type: 'text' | 'error-text'; value: string }
  | { type: 'json' | 'error-json'; value: unknown }
  | { type: 'execution-denied'; reason?: string }
  | { type: 'content'; value: Part[] };

/** What an AI SDK tool's `toModelOutput` made, as a tool's `run` returns or throws it. */
export function fromModelOutput(given: unknown): unknown {
  const output: ModelOutput = Object(given);
  switch (output.type) {
    case 'text':
    case 'json':
      return output.value;
    case 'content':
      return output.value.length > 0 ? output.value.map(blockOf) : '';
    case 'error-text':
      throw new Error(output.value);
    case 'error-json':
      throw new Error(JSON.stringify(output.value));
    case 'execution-denied':
      throw new Error(output.reason ?? 'the call was denied');
    default:
      throw new Error('it ran, but its toModelOutput returned no known type of output');
  }
}

function blockOf({ type, text = '', data, url, mediaType, filename }: Part): ContentBlock {
  if (type === 'text') return textBlock(text);
  const source = url
    ? { type: 'url' as const, url }
    : typeof data === 'string'
      ? { type: 'data' as const, data }
      : data;
  if (source?.type === 'text') return textBlock(source.text);
  const link = source?.type === 'url' ? String(source.url) : '';
  if (link && !link.startsWith('data:')) return textBlock(`[A file, not fetched: ${link}]`);
  const held = source?.type === 'data' ? base64(source.data) : link;
  return attachment(held, mediaType, filename) ?? textBlock(`[A part of type ${type} that cannot be shown]`);
}

const base64 = (data: string | Uint8Array | ArrayBuffer): string =>
  typeof data === 'string' ? data : new Uint8Array(data).toBase64();
