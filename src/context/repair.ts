import type { MediaRule, Repairs } from '../agent/state.js';
import { type Block, type ContentBlock, textBlock } from '../core/blocks.js';
import type { Row } from '../core/records.js';

const REFUSED_MEDIA = '[an attachment that the provider would not take was left out]';

/** A row without what a provider has objected to. The stored row stays whole. */
export function repaired(row: Row, repairs: Repairs | undefined): Row {
  if (!repairs) return row;
  const rules =
    repairs.media?.filter(({ first, last }) => first <= row.position && row.position <= last) ?? [];
  const stale = row.position <= (repairs.reasoningThrough ?? 0);
  if (row.kind === 'response') return stale ? { ...row, content: row.content.flatMap(unsigned) } : row;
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
