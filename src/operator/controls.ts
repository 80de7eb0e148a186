import type { Agent } from '../agent/agent.js';
import type { Directory } from '../agent/directory.js';
import { MAIN_CONVERSATION } from '../agent/names.js';
import { abortedByHost } from '../core/errors.js';

/** Ends a conversation's running turn. Returns whether there was one. */
export async function abortTurn(directory: Directory, agent: Agent, key: string): Promise<boolean> {
  if (!directory.peek(agent, key)?.turn.value) return false;
  await directory.change(agent, key, ({ turn, running }) => {
    turn.update({ aborted: true });
    running?.cancel(abortedByHost());
  });
  return true;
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
