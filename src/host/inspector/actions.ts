import { z } from 'zod';
import { validate } from '../../core/validate.js';
import type { AgentFramework } from '../../framework.js';
import type { ActionInput, ActionResult, Actions } from './protocol.js';

const agent = z.strictObject({ agent: z.string() });
const conversation = agent.extend({ conversation: z.string().optional() });
const draft = conversation.extend({ id: z.string() });
const approval = z.strictObject({ id: z.string() });

function action<Name extends keyof Actions>(
  name: Name,
  schema: z.ZodType<ActionInput<Name>>,
  run: (framework: AgentFramework, input: ActionInput<Name>) => ActionResult<Name>,
): [string, (framework: AgentFramework, body: unknown) => Promise<unknown>] {
  return [
    `/api/${name}`,
    (framework, body) => run(framework, validate(schema, body, 'invalid-input', 'Nothing was done')),
  ];
}

/** By path. */
export const ACTIONS = new Map([
  action('pause', agent, (framework, { agent }) => framework.pause(agent)),
  action('resume', agent, (framework, { agent }) => framework.resume(agent)),
  action('abort', conversation, (framework, { agent, conversation }) => framework.abort(agent, conversation)),
  action('approve', approval, async ({ approvals }, { id }) => ({
    isError: (await approvals.approve(id)).isError,
  })),
  action('deny', approval.extend({ reason: z.string().optional() }), ({ approvals }, { id, reason }) =>
    approvals.deny(id, reason),
  ),
  action(
    'resend',
    draft.extend({ channel: z.string().optional() }),
    ({ drafts }, { agent, id, ...options }) => drafts.resend(agent, id, options),
  ),
  action('discard', draft, ({ drafts }, { agent, id, ...options }) => drafts.discard(agent, id, options)),
]);
