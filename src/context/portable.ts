import type { Block, ToolCallBlock } from '../core/blocks.js';
import { isRecord } from '../core/is-record.js';
import { isBlank } from '../core/text.js';
import { PORTABLE_ID, PORTABLE_NAME } from '../core/tool.js';

/**
 * The response as it is stored: something that any provider takes back. A call keeps its id if that is portable and
 * free. A response with neither text nor calls is stored as nothing.
 */
export function portable(
  content: readonly Block[],
  position: number,
  isTaken: (id: string) => boolean,
): Block[] {
  const ids = new Set<string>();
  const stored = content
    .map((block, index): Block | undefined => {
      if (block.type === 'text')
        return isBlank(block.text) ? undefined : { type: 'text', text: block.text.toWellFormed() };
      if (block.type === 'reasoning')
        return isBlank(block.text) && !block.providerData ? undefined : (asJson(block) as Block);
      if (block.type !== 'tool-call') return undefined;
      let { id } = block;
      for (
        let n = index;
        typeof id !== 'string' || !PORTABLE_ID.test(id) || ids.has(id) || isTaken(id);
        n++
      ) {
        id = `call_${position}_${n}`;
      }
      ids.add(id);
      const name = PORTABLE_NAME.test(block.name) ? String(block.name) : 'unknown_tool';
      const input = asJson(block.input);
      const call: ToolCallBlock = { type: 'tool-call', id, name, input: isRecord(input) ? input : {} };
      return block.providerData ? { ...call, providerData: block.providerData } : call;
    })
    .filter((block) => block !== undefined);
  return stored.some((block) => block.type !== 'reasoning') ? stored : [];
}

/** A copy with only what JSON holds, and no half of a surrogate pair, which providers reject. */
export function asJson(value: unknown): unknown {
  try {
    const json = JSON.stringify(value);
    // `stringify` writes a lone surrogate, and nothing else in that range, as an escape.
    return JSON.parse(
      json.includes('\\ud')
        ? json.replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length > 2 ? '\ufffd' : found))
        : json,
    );
  } catch {
    return undefined;
  }
}
