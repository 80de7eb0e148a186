import { z } from 'zod';
import type { Conversation } from '../agent/conversation.js';
import type { Outbox } from '../channels/outbox.js';
import { onAbort } from '../core/abort.js';
import { Cancel } from '../core/cancel.js';
import { EarshotError } from '../core/errors.js';
import { newId } from '../core/ids.js';
import type { Author } from '../core/server.js';
import type { ToolResult } from '../core/tool.js';
import { validate } from '../core/validate.js';
import type { Toolbox } from '../tools/toolbox.js';

export interface PuppetParts {
  toolbox: Toolbox;
  outbox: Outbox;
}

export interface PuppetOptions {
  /** The main conversation by default. */
  conversation?: string;
  /** What tools see as `askedBy` and `context`. */
  author?: Author;
  context?: unknown;
  signal?: AbortSignal;
}

export const puppetOptions = z.strictObject({
  conversation: z.string().optional(),
  author: z.object({ id: z.string(), name: z.string() }).optional(),
  context: z.unknown().optional(),
  signal: z.instanceof(AbortSignal).optional(),
});

/** Calls a tool as the agent, outside any turn. It leaves no row, and what it posts earns no credit. */
export async function callOutsideTurn(
  { toolbox, outbox }: PuppetParts,
  conversation: Conversation,
  name: string,
  input: unknown,
  options: PuppetOptions,
): Promise<ToolResult> {
  const { author, context, signal } = validate(
    puppetOptions,
    options,
    'invalid-input',
    `${name} was not called`,
  );
  signal?.throwIfAborted();
  const id = newId();
  const cancel = new Cancel();
  const unfollow = cancel.follow(conversation.halted);
  const unlisten = onAbort(signal, (cause) =>
    cancel.cancel(new EarshotError('aborted', 'Its signal aborted.', { cause })),
  );
  const { channel } = conversation;
  const outcome = await toolbox.callTool({
    id,
    key: id,
    name,
    input,
    conversation,
    cancel,
    reading: undefined,
    locus: channel ? { kind: 'channel', to: channel } : { kind: 'host' },
    askedBy: author ? [author] : [],
    context,
  });
  unfollow();
  unlisten();
  outbox.forget(conversation, id);
  conversation.changed();
  if (!outcome) {
    throw new EarshotError(
      'aborted',
      `The call of ${name} was cut short, and may have taken effect: ${cancel.reason?.message}`,
    );
  }
  await conversation.journal.commit();
  const { effect: _, ...result } = outcome;
  return result;
}
