import type { MediaRule, Repairs } from '../agent/state.js';
import { type Block, type ContentBlock, textBlock } from '../core/blocks.js';
import type { Row } from '../core/records.js';
import { portable } from './portable.js';

const REFUSED_MEDIA = '[an attachment that the provider would not take was left out]';

/** A row without what a provider would object to, or has. The stored row stays whole. */
export function repaired(row: Row, { reasoningThrough = 0, media = [] }: Repairs = {}): Row {
  if (row.kind === 'response') {
    const content = row.position <= reasoningThrough ? row.content.flatMap(unsigned) : row.content;
    // The runtime stores only what is portable, but it is not the only one that can write to a store.
    return { ...row, content: portable(content, row.position, () => false) };
  }
  const rules = media.filter(({ first, last }) => first <= row.position && row.position <= last);
  if (rules.length === 0) return row;
  const mend = <B extends Block>(content: readonly B[]) =>
    content.map((block) => (isRefused(block, rules) ? textBlock(REFUSED_MEDIA) : block));
  switch (row.kind) {
    case 'write':
      return { ...row, write: { ...row.write, content: mend<ContentBlock>(row.write.content) } };
    case 'context':
      return { ...row, content: mend(row.content) };
    case 'results':
      return { ...row, results: row.results.map((result) => ({ ...result, content: mend(result.content) })) };
    default:
      return row;
  }
}

function unsigned(block: Block): Block | [] {
  if (block.type === 'reasoning') return [];
  return block.type === 'tool-call'
    ? { type: block.type, id: block.id, name: block.name, input: block.input }
    : block;
}

const isRefused = (block: Block, rules: readonly MediaRule[]) =>
  'data' in block && rules.some(({ leastLength }) => block.data.length >= leastLength);
