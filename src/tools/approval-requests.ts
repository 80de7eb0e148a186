import type { AgentConfig } from '../agent/agent.js';
import type { Conversation } from '../agent/conversation.js';
import type { Approval } from '../agent/shared-state.js';
import { channelOf, inheritedLocus } from '../core/destination.js';
import type { ApprovalRequest } from '../core/events.js';
import { anyGlob } from '../core/glob.js';
import { quoted } from '../core/text.js';
import type { Tool, ToolContext } from '../core/tool.js';
import { type Call, type Outcome, refused, succeeded } from './call.js';

export const APPROVAL_REASON = 'the outcome of a call that needed approval';

/** The agent's own request waits for as long as the timer with this id is set, and that timer's firing is its denial. */
export const approvalTimer = (id: string): string => `approval ${id}`;

/** How the model is told of a request's outcome. */
export const approvalNotice = ({ tool, callId }: Approval, outcome: string): string =>
  `[approval] Your call ${quoted(callId)} of ${tool} ${outcome}`;

export function describeApproval(
  id: string,
  { locus, outside: _, ...approval }: Approval,
  agent: string,
): ApprovalRequest {
  return structuredClone({ id, agent, ...approval, locus: channelOf(locus) });
}

/** Either the tool or its agent can ask for approval, and any answer but `false` does. */
export async function needsApproval(
  { name, needsApproval: byTool = false }: Tool,
  byAgent: AgentConfig['needsApproval'],
  input: unknown,
  ctx: ToolContext,
): Promise<boolean> {
  if ((typeof byTool === 'function' ? await byTool(input, ctx) : byTool) !== false) return true;
  if (typeof byAgent === 'function') return (await byAgent({ tool: name, input }, ctx)) !== false;
  return byAgent !== undefined && anyGlob(byAgent)(name);
}

/** Puts a call off until the host has decided. The agent goes on meanwhile. */
export function requestApproval(call: Call): Outcome {
  // A call that a crash cut and that is made again has the same key, and so replaces its own request.
  const { conversation, key: id, id: callId, name: tool, input, askedBy, context } = call;
  const { agent, runtime, timers, journal, key } = conversation;
  const now = runtime.clock.now();
  if (pendingIn(conversation, now) >= agent.limits.approvals) {
    return refused(
      `${tool} was not run: it needs approval, and ${agent.limits.approvals} of your calls are waiting for that already.`,
    );
  }
  const approval: Approval = {
    conversation: key,
    callId,
    tool,
    // What the host is shown, and what runs if it agrees, is this one copy.
    ...JSON.parse(JSON.stringify({ input: input ?? {}, askedBy, context })),
    locus: inheritedLocus(call.locus),
    expiresAt: now + agent.limits.approvalMs,
    outside: !call.reading && call.script?.startedBy !== 'agent',
  };
  const { locus, expiresAt: dueAt, outside } = approval;
  const notice = approvalNotice(approval, 'was denied, because nobody decided in time. It was not run.');
  if (!outside)
    timers.set({ kind: 'notice', id: approvalTimer(id), dueAt, locus, notice, reason: APPROVAL_REASON });
  agent.shared.set('approval', agent.name, id, approval);
  agent.shared.flushTo(journal);
  conversation.announce('approval:requested', describeApproval(id, approval, agent.name));
  conversation.changed();
  const later = outside ? 'The host gets the outcome' : 'You are told the outcome later';
  return succeeded(
    `Pending: this call (${quoted(callId)}) needs the host's approval and has not run. ${later}, so do not call it again.`,
    { data: { pending: id } },
  );
}

/** Also forgets the agent's requests whose time has run out, which their timers have denied. */
function pendingIn({ agent, key, journal }: Conversation, now: number): number {
  let pending = 0;
  for (const [id, { conversation, expiresAt }] of agent.shared.all('approval', agent.name)) {
    if (expiresAt <= now) agent.shared.set('approval', agent.name, id, undefined);
    else if (conversation === key) pending++;
  }
  agent.shared.flushTo(journal);
  return pending;
}
