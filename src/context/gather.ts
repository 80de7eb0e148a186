import type { Conversation } from '../agent/conversation.js';
import { type ContentBlock, contentBlocks, textBlock, textOf } from '../core/blocks.js';
import type { Cancel } from '../core/cancel.js';
import type { ContextRequest, ContextSource } from '../core/context-source.js';
import { channelOf, type Locus } from '../core/destination.js';
import { failure } from '../core/errors.js';
import { guarded } from '../core/guarded.js';
import type { Write } from '../core/records.js';
import { isBlank } from '../core/text.js';
import { validate } from '../core/validate.js';
import { PINNED } from './render.js';
import type { ContextWindow } from './window.js';

/** Asks each source what the agent should know, and adds a row for each whose answer the window does not show. */
export async function gatherContext(
  sources: readonly ContextSource[],
  conversation: Conversation,
  window: ContextWindow,
  turn: { id: string; locus: Locus; cancel: Cancel },
  { write, isPrivate }: { write: Write | undefined; isPrivate: boolean },
): Promise<void> {
  const requestTo = ({ serverId }: ContextSource) => {
    const locus = channelOf(turn.locus);
    const shown = write && (!isPrivate || serverId === undefined || serverId === write.channel?.to.serverId);
    return {
      ...conversation.origin,
      turn: turn.id,
      locus: locus && { ...locus },
      message: shown ? textOf(write.content) : undefined,
    };
  };
  const answers = await Promise.all(
    sources.map((source) => ask(source, requestTo(source), conversation, turn.cancel)),
  );
  if (turn.cancel.reason) throw turn.cancel.reason;
  for (const [index, { name: source }] of sources.entries()) {
    const content = answers[index];
    const shown = window.contexts.get(source)?.content ?? [];
    if (content && JSON.stringify(content) !== JSON.stringify(shown))
      window.append({ kind: 'context', source, content }, turn.id);
  }
  // Moves of the window keep context, so that of a source which the host has removed would stand for ever.
  for (const [source, { content }] of window.contexts) {
    if (source !== PINNED && content.length > 0 && !sources.some(({ name }) => name === source))
      window.append({ kind: 'context', source, content: [] }, turn.id);
  }
}

/** A source that fails leaves its last answer standing. */
async function ask(
  { name, gather, serverId }: ContextSource,
  request: Omit<ContextRequest, 'signal'>,
  conversation: Conversation,
  cancel: Cancel,
): Promise<ContentBlock[] | undefined> {
  const { runtime, agent } = conversation;
  try {
    const answer =
      (await guarded(runtime.clock, agent.limits.hookMs, cancel, (signal) =>
        gather({ ...request, signal }),
      )) ?? [];
    const content = validate(
      contentBlocks,
      typeof answer === 'string' ? [textBlock(answer)] : answer,
      'invalid-input',
      'it must return text or blocks',
    );
    return content.filter((block) => block.type !== 'text' || !isBlank(block.text));
  } catch (cause) {
    conversation.report(
      failure(
        serverId === undefined ? 'module-failed' : 'server-failed',
        `"${name}" failed in gatherContext`,
        cause,
      ),
    );
    return undefined;
  }
}
