import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import { cancelBatch } from '../coalescer/cancel-batch.js';
import { EarshotError } from '../core/errors.js';
import type { Scripts } from '../scripts/scripts.js';
import { Erasure, type Target } from './erasure.js';
import { stagingOf } from './import.js';

/** Deletes all that a conversation has, and what the agent keeps about it elsewhere. No turn may be running. */
export async function eraseConversation(directory: Directory, conversation: Conversation): Promise<void> {
  const { agent, key, scope, journal, batches } = conversation;
  for (const id of [...batches.keys()]) await cancelBatch(conversation, id);
  for (const kind of ['declared', 'approval'] as const)
    for (const [name, value] of [...agent.shared.all(kind, agent.name)])
      if (value.conversation === key) agent.shared.set(kind, agent.name, name, undefined);
  if (agent.shared.get('sleep', agent.name, key)) agent.shared.set('sleep', agent.name, key, undefined);
  agent.shared.flushTo(journal);
  await directory.replace(conversation, new EarshotError('aborted', 'The conversation was erased.'), [
    { op: 'clear', scope },
    { op: 'clear', scope: stagingOf(scope) },
  ]);
}

/** Erases one message with its copies, and returns whether it was there. No turn may be running. */
export async function eraseMessage(
  scripts: Scripts,
  conversation: Conversation,
  target: Target,
): Promise<boolean> {
  const unlock = await conversation.inbox.lock();
  try {
    await conversation.journal.commit();
    const erasure = new Erasure(conversation);
    await erasure.add(target);
    return await erasure.carryOut(scripts);
  } finally {
    unlock();
  }
}
