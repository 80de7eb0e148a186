import type { Agent } from '../agent/agent.js';
import type { Directory } from '../agent/directory.js';
import { MAIN_CONVERSATION } from '../agent/names.js';
import { abortedByHost } from '../core/errors.js';
import { newId } from '../core/ids.js';
import { noteAnswer, noteSuccess } from '../wake/failures.js';
import type { OperatorParts } from './between.js';

/** Ends a conversation's running turn. Returns whether there was one. */
export async function abortTurn(
  { runtime, directory }: OperatorParts,
  agent: Agent,
  key: string,
): Promise<boolean> {
  if (!directory.peek(agent, key)?.turn.value) {
    if (!directory.mayRunElsewhere) return false;
    // A process that runs nothing would keep the conversation from those that do.
    runtime.lifecycle.assertRunning();
  }
  return directory.change(agent, key, ({ turn, running }) => {
    if (!turn.value) return false;
    turn.update({ aborted: true });
    running?.cancel(abortedByHost());
    return true;
  });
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

/** Stops an agent's requests until `resumeAgent`. A running turn ends before its next one, and leaves a wake. */
export function pauseAgent(directory: Directory, agent: Agent): Promise<void> {
  return directory.change(agent, MAIN_CONVERSATION, (conversation) => {
    if (agent.shared.get('stopped', agent.name, '')) return;
    agent.shared.set('stopped', agent.name, '', true);
    directory.shareChange(conversation);
    conversation.announce('paused', { scope: 'agent', reason: 'an operator paused it' });
  });
}

/** Lifts an operator's pause, and those that failures have caused. */
export function resumeAgent(directory: Directory, agent: Agent): Promise<void> {
  return directory.change(agent, MAIN_CONVERSATION, (conversation) => {
    const stopped = agent.shared.get('stopped', agent.name, '');
    if (stopped) agent.shared.set('stopped', agent.name, '', undefined);
    if (!noteAnswer(conversation) && stopped) conversation.announce('resumed', { scope: 'agent' });
    forgiveFailures(directory, agent);
    if (directory.mayRunElsewhere) agent.shared.set('resumed', agent.name, '', agent.boot);
    directory.shareChange(conversation);
  });
}

/** Follows what another process has changed of all that holds an agent's wakes. */
export function holdChanged(directory: Directory, agent: Agent | undefined, kind: string): void {
  if (!agent) return;
  if (kind === 'resumed') forgiveFailures(directory, agent);
  directory.agentChanged(agent);
}

function forgiveFailures(directory: Directory, agent: Agent): void {
  agent.boot = newId();
  for (const other of directory.loaded()) if (other.agent === agent) noteSuccess(other);
}
