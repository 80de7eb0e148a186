import { estimateTokenCount } from 'tokenx';
import type { Block, FileBlock, ImageBlock } from './blocks.js';

/** No estimate takes a token for more characters than this, so a count of characters bounds one of tokens. */
export const CHARS_PER_TOKEN = 4;

/** What a provider wraps around each block. */
export const BLOCK_TOKENS = 8;

export function textTokens(text: string): number {
  return Math.max(estimateTokenCount(text), Math.ceil(text.length / CHARS_PER_TOKEN));
}

/** Providers scale an image to about 1,600 tokens. Size counts too, since they also cap a request's bytes. */
function mediaTokens({ type, data }: ImageBlock | FileBlock): number {
  return Math.max(1600, Math.ceil(data.length / (type === 'image' ? 320 : 80)));
}

/** An estimate that errs high. */
export function tokensOf(content: readonly Block[]): number {
  let tokens = 0;
  for (const block of content) tokens += BLOCK_TOKENS + blockTokens(block);
  return tokens;
}

function blockTokens(block: Block): number {
  switch (block.type) {
    case 'text':
      return textTokens(block.text);
    case 'image':
    case 'file':
      return mediaTokens(block);
    case 'tool-result':
      return BLOCK_TOKENS + tokensOf(block.content);
    default:
      return textTokens(JSON.stringify(block));
  }
}

/** A quick lower bound, in characters, on what `content` takes in a request. */
export function weightOf(content: readonly Block[]): number {
  let weight = BLOCK_TOKENS * CHARS_PER_TOKEN;
  for (const block of content) {
    weight += block.type === 'text' ? block.text.length : blockTokens(block) * CHARS_PER_TOKEN;
  }
  return weight;
}
