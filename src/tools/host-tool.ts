import type { Conversation } from '../agent/conversation.js';
import { type ContentBlock, contentBlocks, textBlock } from '../core/blocks.js';
import type { Calling } from '../core/calling.js';
import { Cancel } from '../core/cancel.js';
import { after } from '../core/clock.js';
import { channelOf } from '../core/destination.js';
import { messageOf } from '../core/errors.js';
import type { Tool, ToolContext } from '../core/tool.js';
import { needsApproval, requestApproval } from './approval-requests.js';
import { wrongInput } from './built-in.js';
import { type Call, jsonOf, type Outcome, type Runnable, refused } from './call.js';
import type { Invocation, SendTools } from './send-tool.js';

/** Runs a tool of the host or of a server, so that one which throws, hangs or returns rubbish costs only its call. */
export function hostTool(
  tool: Tool,
  serverId: string | undefined,
  calling: Calling<Conversation>,
  sendTools: SendTools,
): Runnable {
  const { name, description, inputSchema, sends } = tool;
  return {
    definition: { name, description, inputSchema },
    serverId,
    lendable: true,
    repeatable: tool.idempotent ?? false,
    offered: (conversation) => !sends || sendTools.offeredTo(conversation),
    silences: () => (sends ? 'later' : false),
    async run(call) {
      const { conversation } = call;
      await conversation.journal.confirm();
      if (call.cancel.reason) return undefined;
      const invocation: Invocation = {};
      const running = supervise(call, (cancel) =>
        calling.run(conversation, () =>
          invoke(tool, call, cancel, invocation, (input) =>
            sends ? sendTools.check(sends, serverId, call, input, cancel) : { input },
          ),
        ),
      );
      const outcome = await (call.script?.waitForHost(running) ?? running);
      return outcome && sends ? sendTools.account(sends, serverId, call, invocation, outcome) : outcome;
    },
  };
}

function supervise({ name, conversation, cancel: turn }: Call, work: (cancel: Cancel) => Promise<Outcome>) {
  const { agent, runtime } = conversation;
  const cancel = new Cancel();
  return new Promise<Outcome | undefined>((resolve) => {
    const finish = (outcome: Outcome | undefined) => {
      stopTimer();
      unlisten();
      resolve(outcome);
    };
    const stopTimer = after(runtime.clock, agent.limits.toolMs, () => {
      const late = `${name} timed out after ${agent.limits.toolMs / 1000} s. It may have taken effect.`;
      finish(refused(late));
      cancel.cancel(new Error(late));
    });
    const unlisten = turn.on((reason) => {
      stopTimer();
      // A stop gives the tool a moment to finish, since a result spares the model a guess after the restart.
      if (conversation.state !== 'stopping') finish(undefined);
      cancel.cancel(reason);
    });
    work(cancel).then(finish, (error) =>
      finish(turn.reason ? undefined : refused(`${name} failed: ${messageOf(error)}`)),
    );
  });
}

type Checked = Awaited<ReturnType<SendTools['check']>>;

async function invoke(
  tool: Tool,
  call: Call,
  cancel: Cancel,
  invocation: Invocation,
  check: (input: unknown) => Checked | Promise<Checked>,
): Promise<Outcome> {
  const locus = channelOf(call.locus);
  // Copies, since what the host's code changes must not reach the store.
  const ctx: ToolContext = {
    get signal() {
      return cancel.signal;
    },
    callId: call.id,
    agent: call.conversation.agent.name,
    conversation: call.conversation.key,
    locus: locus && { ...locus },
    askedBy: call.askedBy.map((author) => ({ ...author })),
    context: call.context === undefined ? undefined : structuredClone(call.context),
  };
  if (tool.allow && (await tool.allow(ctx)) !== true)
    return refused(`${tool.name} is not allowed here, and was not run.`);
  const parsed = await tool.input?.safeParseAsync(call.input ?? {});
  if (parsed?.error) return wrongInput(tool.name, parsed.error);
  const input = parsed ? parsed.data : call.input;
  const { needsApproval: byAgent } = call.conversation.agent.config;
  const gated = !call.approved && (tool.needsApproval !== undefined || byAgent !== undefined);
  const waits = gated && (await needsApproval(tool, byAgent, input, ctx));
  if (cancel.reason) throw cancel.reason;
  if (waits) {
    invocation.pending = true;
    return requestApproval(call);
  }
  invocation.input = { parsed: input };
  const checked = await check(input);
  if ('isError' in checked) return checked;
  if (cancel.reason) throw cancel.reason;
  invocation.input = { parsed: checked.input };
  const value = await tool.run(invocation.input.parsed, ctx);
  invocation.value = { returned: value };
  try {
    const blocks = blocksOf(value);
    const json = blocks ? undefined : (JSON.stringify(value) ?? '');
    const content = blocks ?? [textBlock(json ?? '')];
    return call.script
      ? { content, isError: false, json: json ?? jsonOf(content) }
      : { content, isError: false };
  } catch (error) {
    return refused(`${tool.name} ran, but its result is not JSON: ${messageOf(error)}`);
  }
}

/** `undefined` for a value that is data. */
function blocksOf(value: unknown): ContentBlock[] | undefined {
  if (typeof value === 'string') return [textBlock(value)];
  const blocks = Array.isArray(value) && value.length > 0 ? contentBlocks.safeParse(value).data : undefined;
  // Records that merely look like blocks, with fields of their own, are data.
  const whole = blocks?.every(
    (block, index) => Object.keys(block).length === Object.keys((value as object[])[index] ?? {}).length,
  );
  return whole ? blocks : undefined;
}
