import { type ContentBlock, contentBlocks } from './blocks.js';

/** A block for base64 data or a base64 `data:` URL. `undefined` for all else, since a link is never fetched. */
export function attachment(source: string, type?: string, name?: string): ContentBlock | undefined {
  const [prefix = '', declared] = /^data:([^;,]*)[^,]*;base64,/.exec(source.slice(0, 300)) ?? [];
  const mediaType = declared || type;
  const data = source.slice(prefix.length);
  const block = mediaType?.startsWith('image/')
    ? { type: 'image', mediaType, data }
    : { type: 'file', mediaType, data, ...(name && { name }) };
  return contentBlocks.safeParse([block]).data?.[0];
}
