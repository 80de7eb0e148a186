import type { Focus, Snapshot } from '../protocol.js';
import { number } from './format.js';

interface Props {
  snapshot: Snapshot;
  focus: Focus;
  connected: boolean;
  open(focus: Focus): void;
}

export function Sidebar({ snapshot: { agents, list, status }, focus, connected, open }: Props) {
  const { agent, key: conversation } = status;
  const { listAfter } = focus;
  return (
    <nav aria-label="Agents and conversations">
      <p class="brand">
        <img src="/icon.svg" alt="" /> earshot
        <span class={`state ${connected ? 'ready' : 'failing'}`}>{connected ? 'live' : 'offline'}</span>
      </p>
      <h2>Agents</h2>
      {agents.map(({ name, state, reason }) => (
        <button
          key={name}
          type="button"
          aria-current={name === agent}
          title={reason}
          onClick={() => open({ agent: name })}
        >
          <bdi>{name}</bdi> <span class={`state ${state}`}>{state}</span>
        </button>
      ))}
      <h2>Conversations</h2>
      {list.conversations.length === 0 && <p class="empty">None yet</p>}
      {list.conversations.map(({ key, label, rows, running }) => (
        <button
          key={key}
          type="button"
          aria-current={key === conversation}
          title={key}
          onClick={() => open({ agent, conversation: key, listAfter })}
        >
          <bdi>{label}</bdi> <span class={running ? 'state working' : 'muted'}>{number(rows)} rows</span>
        </button>
      ))}
      {(listAfter ?? list.next) !== undefined && (
        <p class="buttons">
          <button
            type="button"
            aria-disabled={!listAfter}
            onClick={() => open({ ...focus, listAfter: undefined })}
          >
            First
          </button>
          <button
            type="button"
            aria-disabled={!list.next}
            onClick={() => list.next && open({ ...focus, listAfter: list.next })}
          >
            Next
          </button>
        </p>
      )}
    </nav>
  );
}
