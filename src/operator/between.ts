import type { Agents } from '../agent/agents.js';
import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import type { Calling } from '../core/calling.js';
import { EarshotError } from '../core/errors.js';
import type { Runtime } from '../core/runtime.js';
import { checkConversation } from './conversation-key.js';

export interface OperatorParts {
  runtime: Runtime;
  agents: Agents;
  directory: Directory;
  calling: Calling<Conversation>;
}

/**
 * Runs `work` once the conversation's running turn has ended and before its next starts, and commits what it
 * staged. `work` must throw, if it does, before it has changed anything.
 */
export async function between<T>(
  { runtime, agents, directory, calling }: OperatorParts,
  agent: string,
  key: string | undefined,
  work: (conversation: Conversation) => T | Promise<T>,
): Promise<T> {
  const caller = calling.current?.owner;
  runtime.lifecycle.assertRunning();
  return directory.use(agents.get(agent), checkConversation(key), async (conversation) => {
    if (caller === conversation && conversation.running) {
      throw new EarshotError(
        'deadlock',
        'This waits for the running turn to end, so a tool of that turn cannot do it. Nothing was changed.',
      );
    }
    const result = await new Promise<T>((resolve, reject) => {
      const unlisten = conversation.halted.on(reject);
      conversation.errands.push(async () => {
        unlisten();
        try {
          resolve(await work(conversation));
        } catch (error) {
          reject(error);
        }
      });
      conversation.changed();
    });
    // If `work` has replaced the conversation, the old one can commit nothing more.
    if (directory.peek(conversation.agent, conversation.key) === conversation)
      await conversation.journal.commit();
    return result;
  });
}
