import { type Block, textBlock } from '../core/blocks.js';
import { head, isBlank } from '../core/text.js';
import { BLOCK_TOKENS, CHARS_PER_TOKEN, textTokens, tokensOf } from '../core/tokens.js';
import { readCall } from './history-ids.js';

export interface Room {
  tokens: number;
  chars: number;
  /** The history id under which the rest can be read. */
  id?: string | undefined;
}

/** Room for the note that says what was cut. */
const NOTE_TOKENS = 40;
/** And for the call that reads the rest. */
const CALL_TOKENS = 30;

export interface Fitted {
  content: readonly Block[];
  tokens: number;
}

/** As much of `content` as fits, followed by a note of what does not. `dress` is applied to each text. */
export function fit(content: readonly Block[], room: Room, dress = (text: string) => text): Fitted {
  const fitted: Block[] = [];
  const noteTokens = NOTE_TOKENS + (room.id === undefined ? 0 : CALL_TOKENS);
  let tokens = 0;
  let chars = 0;
  let cutChars = 0;
  let cutBlocks = 0;
  for (const block of content) {
    const left = room.tokens - noteTokens - BLOCK_TOKENS - tokens;
    if (block.type !== 'text') {
      const size = tokensOf([block]);
      if (size > left) cutBlocks++;
      else {
        fitted.push(block);
        tokens += size;
      }
    } else if (!isBlank(block.text)) {
      const cut = cutText(block.text, cutChars > 0 ? 0 : room.chars - chars, left, dress);
      cutChars += block.text.length - cut.length;
      chars += cut.length;
      if (isBlank(cut.text)) continue;
      fitted.push(textBlock(cut.text.toWellFormed()));
      tokens += cut.tokens + BLOCK_TOKENS;
    }
  }
  if (cutChars + cutBlocks === 0) return { content: fitted, tokens };
  const lost = [cutChars > 0 && `${cutChars} more characters`, cutBlocks > 0 && `${cutBlocks} attachments`];
  const how = room.id !== undefined && cutChars > 0 ? ` The rest: ${readCall(room.id, chars)}` : '';
  fitted.push(textBlock(`[cut: ${lost.filter(Boolean).join(' and ')} did not fit]${how}`));
  return { content: fitted, tokens: tokens + noteTokens };
}

function cutText(whole: string, maxChars: number, maxTokens: number, dress: (text: string) => string) {
  let length = Math.floor(Math.min(maxChars, maxTokens * CHARS_PER_TOKEN));
  while (length > 0) {
    const kept = head(whole, length);
    const text = dress(kept);
    const tokens = textTokens(text);
    if (tokens <= maxTokens) return { text, tokens, length: kept.length };
    length = Math.floor(kept.length * Math.min(0.95, maxTokens / tokens));
  }
  return { text: '', tokens: 0, length: 0 };
}

/** Splits `total` between claims: small ones get all that they ask, and large ones share the rest equally. */
export function fairShare(claims: readonly number[], total: number): number {
  let left = total;
  for (const [index, claim] of claims.toSorted((a, b) => a - b).entries()) {
    const share = left / (claims.length - index);
    if (claim > share) return share;
    left -= claim;
  }
  return Infinity;
}
