import type { Snapshot } from '../protocol.js';
import { Action } from './action.js';
import { post } from './api.js';
import { localTimes } from './format.js';

export function Header({ snapshot: { agents, status } }: { snapshot: Snapshot }) {
  const { agent, key: conversation, label, turn, hold } = status;
  const state = agents.find(({ name }) => name === agent)?.state;
  const stopped = state === 'paused' || state === 'failing';
  async function toggle() {
    await post(stopped ? 'resume' : 'pause', { agent });
    return { text: `${stopped ? 'Resumed' : 'Paused'} ${agent}.` };
  }
  async function abort() {
    return {
      text: (await post('abort', { agent, conversation })) ? 'Aborted the turn.' : 'No turn was running.',
    };
  }
  return (
    <header>
      <div>
        <h1>
          <bdi>{agent}</bdi> <span class="muted">/</span> <bdi>{label}</bdi>
        </h1>
        <p class={hold ? 'held' : 'muted'}>
          {(hold && localTimes(hold)) ??
            (turn
              ? `A turn is running in ${turn.place}, because of ${localTimes(turn.reason)}.`
              : 'No turn is running.')}
        </p>
      </div>
      <p class="buttons">
        {turn && <Action key="abort" label="Abort turn" run={abort} />}
        <Action key="toggle" label={stopped ? 'Resume' : 'Pause'} primary={stopped} run={toggle} />
      </p>
    </header>
  );
}
