import type { Conversation } from '../agent/conversation.js';
import type { Outbox } from '../channels/outbox.js';
import { Cancel } from '../core/cancel.js';
import { EarshotError } from '../core/errors.js';
import { newId } from '../core/ids.js';
import type { ToolResult } from '../core/tool.js';
import type { Toolbox } from '../tools/toolbox.js';

/** Calls a tool as the agent, outside any turn. It leaves no row, and what it posts earns no credit. */
export async function callOutsideTurn(
  { toolbox, outbox }: { toolbox: Toolbox; outbox: Outbox },
  conversation: Conversation,
  name: string,
  input: unknown,
): Promise<ToolResult> {
  const id = newId();
  const cancel = new Cancel();
  const unlisten = conversation.halted.on((reason) => cancel.cancel(reason));
  const call = { id, key: id, name, input, conversation, cancel };
  const outcome = await toolbox.callTool({
    ...call,
    reading: undefined,
    locus: { kind: 'host' },
    askedBy: [],
    context: undefined,
  });
  unlisten();
  if (!outcome)
    throw new EarshotError(
      'aborted',
      `The call of ${name} was cut short, and may have taken effect: ${cancel.reason?.message}`,
    );
  outbox.forget(conversation, id);
  conversation.changed();
  await conversation.journal.commit();
  const { effect: _, ...result } = outcome;
  return result;
}
