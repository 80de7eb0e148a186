import type { Agent } from '../agent/agent.js';
import type { Agents } from '../agent/agents.js';
import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import type { Approval } from '../agent/shared-state.js';
import { textOf } from '../core/blocks.js';
import { EarshotError } from '../core/errors.js';
import type { ApprovalRequest } from '../core/events.js';
import type { Runtime } from '../core/runtime.js';
import { quoted } from '../core/text.js';
import type { ToolResult } from '../core/tool.js';
import {
  APPROVAL_REASON,
  approvalNotice,
  approvalTimer,
  describeApproval,
} from '../tools/approval-requests.js';
import type { Toolbox } from '../tools/toolbox.js';

interface ApprovalParts {
  runtime: Runtime;
  agents: Agents;
  directory: Directory;
  toolbox: Toolbox;
}

/** The calls that wait for the host's word. Each is decided once, and its outcome reaches the agent as a write. */
export class Approvals {
  readonly #parts: ApprovalParts;

  constructor(parts: ApprovalParts) {
    this.#parts = parts;
  }

  /** Oldest first for each agent. */
  async list(): Promise<ApprovalRequest[]> {
    const now = this.#parts.runtime.clock.now();
    return this.#parts.agents.all.flatMap(({ name, shared }) =>
      [...shared.all('approval', name)].flatMap(([id, approval]) =>
        approval.expiresAt > now ? describeApproval(id, approval, name) : [],
      ),
    );
  }

  /** Runs the call, and resolves with its result once the agent has that too. */
  approve(id: string): Promise<ToolResult> {
    return this.#decide(id, async (conversation, approval) => {
      const { timers, journal, runtime, agent, halted } = conversation;
      const { callId, tool: name, input, locus, askedBy, context } = approval;
      // If the process dies during the call, this timer is what tells the agent.
      const notice = approvalNotice(
        approval,
        'was approved, but the host restarted while it ran. It may have taken effect, and it was not run again.',
      );
      const dueAt = runtime.clock.now() + agent.limits.toolMs + agent.limits.postMs + 1000;
      if (!approval.outside)
        timers.set({ kind: 'notice', id: approvalTimer(id), dueAt, locus, notice, reason: APPROVAL_REASON });
      await journal.commit();

      const call = { id: callId, key: id, name, input, conversation, locus, askedBy, context };
      const outcome = await this.#parts.toolbox.callTool({
        ...call,
        reading: undefined,
        cancel: halted,
        approved: true,
      });
      if (!outcome)
        throw new EarshotError(
          'aborted',
          `The call of ${name} was cut short, and may have taken effect: ${halted.reason?.message}`,
        );
      const { content, isError } = outcome;
      const result = quoted(textOf(content), agent.limits.resultChars);
      await tell(
        conversation,
        id,
        approval,
        `was approved, and ${isError ? 'failed' : 'returned'}: ${result}`,
      );
      return { content, isError };
    });
  }

  deny(id: string, reason?: string): Promise<void> {
    const why = reason ? ` The reason: ${quoted(String(reason), 2000)}` : '';
    return this.#decide(id, (conversation, approval) =>
      tell(conversation, id, approval, `was denied, and was not run.${why}`),
    );
  }

  async #decide<T>(
    id: string,
    carryOut: (conversation: Conversation, approval: Approval) => Promise<T>,
  ): Promise<T> {
    const { runtime, agents, directory } = this.#parts;
    runtime.lifecycle.assertRunning();
    const waiting = (agent: Agent) => {
      const approval = agent.shared.get('approval', agent.name, id);
      return approval && approval.expiresAt > runtime.clock.now() ? approval : undefined;
    };
    const unknown = () =>
      new EarshotError(
        'invalid-input',
        `No call is waiting for approval as ${quoted(String(id))}. It may have been decided already, or have timed out.`,
      );
    const agent = agents.all.find(waiting);
    const approval = agent && waiting(agent);
    if (!agent || !approval) throw unknown();
    return directory.use(agent, approval.conversation, (conversation) => {
      if (!conversation.writable) throw conversation.halted.reason;
      const timedOut = !approval.outside && !conversation.timers.get(approvalTimer(id));
      if (!waiting(agent) || timedOut) throw unknown();
      agent.shared.set('approval', agent.name, id, undefined);
      agent.shared.flushTo(conversation.journal);
      return runtime.activity.during(carryOut(conversation, approval));
    });
  }
}

/** Takes back the requests of calls that are being erased, with their input. */
export function withdrawErased(conversation: Conversation, erased: (key: string) => boolean): void {
  const { agent, journal, timers } = conversation;
  for (const [id, approval] of [...agent.shared.all('approval', agent.name)]) {
    if (approval.conversation !== conversation.key || !erased(id)) continue;
    agent.shared.set('approval', agent.name, id, undefined);
    if (timers.get(approvalTimer(id)))
      void tell(conversation, id, approval, 'was erased by the host, and was not run.');
  }
  agent.shared.flushTo(journal);
}

/** Resolves once that is durable. A failure is already reported. */
function tell(conversation: Conversation, id: string, approval: Approval, outcome: string): Promise<void> {
  conversation.timers.cancel(approvalTimer(id));
  if (!approval.outside)
    conversation.timers.ring(approvalNotice(approval, outcome), APPROVAL_REASON, approval.locus);
  conversation.changed();
  return conversation.journal.commit();
}
