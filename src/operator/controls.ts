import type { Agent } from '../agent/agent.js';
import type { Directory } from '../agent/directory.js';
import { MAIN_CONVERSATION } from '../agent/names.js';
import { EarshotError } from '../core/errors.js';

/** Ends a conversation's running turn. Returns whether there was one. */
export function abortTurn(directory: Directory, agent: Agent, key: string): boolean {
  const running = directory.peek(agent, key)?.running;
  running?.cancel(new EarshotError('aborted', 'The host aborted the turn.'));
  return running !== undefined;
}

/** Ends every sleep of an agent. */
export function endSleep(directory: Directory, agent: Agent): Promise<void> {
  return directory.change(agent, MAIN_CONVERSATION, (conversation) => {
    for (const sleeper of [...agent.shared.all('sleep', agent.name).keys()]) {
      agent.shared.set('sleep', agent.name, sleeper, undefined);
    }
    directory.shareChange(conversation);
  });
}
