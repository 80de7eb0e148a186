import { z } from 'zod';
import type { Agents } from '../agent/agents.js';
import { metered } from '../agent/metered.js';
import { contentBlocks, textBlock } from '../core/blocks.js';
import { complete, inputTokensOf } from '../core/complete.js';
import { EarshotError } from '../core/errors.js';
import { guarded } from '../core/guarded.js';
import { isEmpty } from '../core/payload.js';
import type { Runtime } from '../core/runtime.js';
import type { Inference, Inferred } from '../core/server.js';
import { validate } from '../core/validate.js';

const REFUSED = 'No request was made';

const message = z.object({
  role: z.enum(['user', 'assistant']),
  content: contentBlocks
    .transform((blocks) =>
      blocks
        .filter((block) => !isEmpty([block]))
        .map((block) => (block.type === 'text' ? textBlock(block.text.toWellFormed()) : block)),
    )
    .refine((blocks) => blocks.length > 0, 'a message must not be empty'),
});

const inference = z.object({
  system: z.string().default(''),
  messages: z
    .array(message)
    .refine(
      (all) => all[0]?.role === 'user' && all.at(-1)?.role === 'user',
      'the first and the last must be from the user',
    ),
  maxOutputTokens: z.int().min(1).optional(),
});

/** A server's own request to a model. It sees no agent's prompt, history or tools, and is not retried. */
export async function infer(
  runtime: Runtime,
  agents: Agents,
  serverId: string,
  given: Inference,
): Promise<Inferred> {
  const { clock, lifecycle } = runtime;
  lifecycle.assertRunning();
  const agent = agents.get(given.agent ?? agents.all[0]?.name ?? '');
  const request = validate(inference, given, 'invalid-input', REFUSED);
  const inputTokens = inputTokensOf(request);
  if (inputTokens > agent.contextTokens) {
    throw new EarshotError(
      'invalid-input',
      `${REFUSED}: its ${inputTokens} tokens are over the ${agent.contextTokens} of contextTokens.`,
    );
  }

  const answer = await guarded(clock, agent.limits.toolMs, lifecycle.stopped, (own) => {
    const signal = given.signal ? AbortSignal.any([own, given.signal]) : own;
    const origin = { agent: agent.name, conversation: `~server:${serverId}` };
    return complete(
      metered(runtime, agent),
      { ...request, ...origin, signal, purpose: 'server' },
      agent.limits.responseChars,
      given.onText,
    );
  });
  if (!answer) throw lifecycle.stopped.reason;
  return answer;
}
