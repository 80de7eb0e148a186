import type { ToolCallBlock } from '../../core/blocks.js';
import { isRecord } from '../../core/is-record.js';
import { abridge } from '../../core/text.js';
import { UNREADABLE_CALL } from '../../core/tool.js';
import { NAMESPACE } from './markup.js';

const INVENTED = new RegExp(`(?<=<${NAMESPACE}function_results?\\b).*`, 'is');

/** Stands for markup that could not be read. It is stored, so the model's error is the same after a restart. */
export function unreadableCall(id: string, markup: string, problem: string): ToolCallBlock {
  const written = abridge(markup, 2000).replace(INVENTED, '…').trim();
  return {
    type: 'tool-call',
    id,
    name: UNREADABLE_CALL,
    input: { written },
    providerData: { xmlTools: { problem } },
  };
}

/** What the model wrote and the error for it, if `call` came from `unreadableCall`. */
export function asUnreadable({
  input,
  providerData,
}: ToolCallBlock): { written: string; error: string } | undefined {
  const mark = providerData?.xmlTools;
  if (!isRecord(mark) || !isRecord(input)) return undefined;
  return {
    written: String(input.written),
    error: `Your calls could not be read, so none was run. ${mark.problem} Write them all again in one complete block. To show such tags as text, put them in a code fence.`,
  };
}
