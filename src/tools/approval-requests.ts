import type { Conversation } from '../agent/conversation.js';
import type { Approval } from '../agent/shared-state.js';
import { channelOf, inheritedLocus } from '../core/destination.js';
import type { ApprovalRequest } from '../core/events.js';
import { newId } from '../core/ids.js';
import { quoted } from '../core/text.js';
import { type Call, type Outcome, refused, succeeded } from './call.js';

export const APPROVAL_REASON = 'the outcome of a call that needed approval';

/** A request waits for as long as the timer with this id is set, and that timer's firing is its denial. */
export const approvalTimer = (id: string): string => `approval ${id}`;

/** How the model is told of a request's outcome. */
export const approvalNotice = ({ tool, callId }: Approval, outcome: string): string =>
  `[approval] Your call ${quoted(callId)} of ${tool} ${outcome}`;

export function describeApproval(
  id: string,
  { locus, ...approval }: Approval,
  agent: string,
): ApprovalRequest {
  return structuredClone({ id, agent, ...approval, locus: channelOf(locus) });
}

/** Puts a call off until the host has decided. The agent goes on meanwhile. */
export function requestApproval({
  conversation,
  id: callId,
  name: tool,
  input,
  locus,
  askedBy,
  context,
}: Call): Outcome {
  const { agent, runtime, timers, journal, key } = conversation;
  const now = runtime.clock.now();
  if (pendingIn(conversation, now) >= agent.limits.approvals) {
    return refused(
      `${tool} was not run: it needs approval, and ${agent.limits.approvals} of your calls are waiting for that already.`,
    );
  }
  const id = newId();
  const expiresAt = now + agent.limits.approvalMs;
  // What the host is shown, and what runs if it agrees, is this one copy.
  const approval: Approval = {
    conversation: key,
    callId,
    tool,
    input: JSON.parse(JSON.stringify(input ?? {})),
    locus: inheritedLocus(locus),
    askedBy,
    context,
    expiresAt,
  };
  const notice = approvalNotice(approval, 'was denied, because nobody decided in time. It was not run.');
  timers.set({
    kind: 'notice',
    id: approvalTimer(id),
    dueAt: expiresAt,
    locus: approval.locus,
    notice,
    reason: APPROVAL_REASON,
  });
  agent.shared.set('approval', agent.name, id, approval);
  agent.shared.flushTo(journal);
  conversation.announce('approval:requested', describeApproval(id, approval, agent.name));
  conversation.changed();
  return succeeded(
    `Pending: this call (${quoted(callId)}) needs the host's approval and has not run. You are told the outcome later, so do not call it again.`,
    { data: { pending: id } },
  );
}

/** Also forgets the agent's requests whose time has run out, which their timers have denied. */
function pendingIn({ agent, key }: Conversation, now: number): number {
  let pending = 0;
  for (const [id, { conversation, expiresAt }] of agent.shared.all('approval', agent.name)) {
    if (expiresAt <= now) agent.shared.set('approval', agent.name, id, undefined);
    else if (conversation === key) pending++;
  }
  return pending;
}
