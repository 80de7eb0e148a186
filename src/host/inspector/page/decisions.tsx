import { useState } from 'preact/hooks';
import { MAIN_CONVERSATION } from '../../../agent/names.js';
import type { Snapshot } from '../protocol.js';
import { Action, type Outcome } from './action.js';
import { post } from './api.js';
import { moment, visibleJson } from './format.js';

export function Approval({ approval }: { approval: Snapshot['approvals']['items'][number] }) {
  const { id, tool, input, agent, conversation, askedBy, expiresAt } = approval;
  const [reason, setReason] = useState('');
  async function approve(): Promise<Outcome> {
    const { isError } = await post('approve', { id });
    return { text: `Approved ${tool}, which ${isError ? 'failed' : 'has run'}.`, failed: isError };
  }
  async function deny(): Promise<Outcome> {
    await post('deny', { id, reason });
    return { text: `Denied ${tool}.` };
  }
  return (
    <li class="card">
      <p class="spread">
        <bdi>{tool}</bdi> <span class="muted">until {moment(expiresAt)}</span>
      </p>
      <code class="text">{visibleJson(input)}</code>
      <p class="muted">
        <bdi>{conversation === MAIN_CONVERSATION ? agent : `${agent} / ${conversation}`}</bdi>
        {askedBy.length > 0 && `, asked by ${askedBy.map(({ name }) => name).join(', ')}`}
      </p>
      <p class="buttons">
        <Action label="Approve" primary run={approve} />
        <Action label="Deny" run={deny} />
        <input
          aria-label="Reason to deny"
          placeholder="Reason"
          maxLength={2000}
          onInput={(event) => setReason(event.currentTarget.value)}
        />
      </p>
    </li>
  );
}

interface DraftProps {
  draft: Snapshot['status']['drafts']['items'][number];
  agent: string;
  conversation: string;
}

export function Draft({ draft: { id, text, detail, at, place }, ...where }: DraftProps) {
  const [channel, setChannel] = useState('');
  async function resend(): Promise<Outcome> {
    const resent = await post('resend', { ...where, id, channel: channel.trim() || undefined });
    if (resent.outcome === 'delivered') return { text: `Delivered draft ${id}.` };
    if (resent.outcome === 'queued') return { text: `Draft ${id} is waiting for its server.` };
    return {
      text: `It is held again as draft ${resent.draft} (${resent.outcome}): ${resent.reason}`,
      failed: true,
    };
  }
  async function discard(): Promise<Outcome> {
    await post('discard', { ...where, id });
    return { text: `Discarded draft ${id}.` };
  }
  return (
    <li class="card">
      <p class="spread">
        <bdi>{id}</bdi> <time>{moment(at)}</time>
      </p>
      <blockquote class="text">{text}</blockquote>
      <p class="muted">Held because {detail}.</p>
      <p class="buttons">
        <Action label="Resend" primary run={resend} />
        <Action label="Discard" run={discard} />
        <input
          aria-label="Channel to resend to"
          placeholder={place ?? '#channel'}
          onInput={(event) => setChannel(event.currentTarget.value)}
        />
      </p>
    </li>
  );
}
