import { z } from 'zod';
import { textOf } from '../../core/blocks.js';
import { nextTick } from '../../core/clock.js';
import { EarshotError } from '../../core/errors.js';
import type { ChannelPort } from '../../core/server.js';
import { textTokens, tokensOf } from '../../core/tokens.js';
import { RpcError } from '../mcp/rpc.js';
import type { Budget } from './budget.js';
import { capabilityDenied } from './errors.js';
import type { Session } from './session.js';
import { modelInfoOf } from './turns.js';
import { content, hint, hints, id, read } from './wire.js';

export interface InferenceOptions {
  /** Input and output together, for each UTC day. It is kept across restarts. */
  tokensPerDay: number;
  /** The most for one request. 1024 by default. */
  maxOutputTokens?: number;
  /** Whose model is used. The first agent's by default. */
  agent?: string;
}

const request = z.object({
  featureSet: id,
  stream: z.boolean().optional(),
  messages: z.array(z.object({ role: z.enum(['system', 'user', 'assistant']), content })).max(1000),
  preferences: hints({ maxTokens: hint(z.int().min(1)) }),
});

/** Handles `model/info` and `inference/request`. */
export function serveInference(
  session: Session,
  port: ChannelPort,
  budget: Budget,
  { agent, maxOutputTokens: most = 1024 }: Partial<InferenceOptions> = {},
): void {
  const model = modelInfoOf(port.agents.find(({ name }) => name === (agent ?? name)));

  session.on('model/info', () => {
    session.grant.require('modelInfo');
    return model;
  });

  session.on('inference/request', async (params, { id: requestId, signal }) => {
    const given = await admit(session, params);
    const system = textOf(given.messages.flatMap((each) => (each.role === 'system' ? each.content : [])));
    const messages = given.messages.flatMap(({ role, content }) =>
      role === 'system' ? [] : [{ role, content }],
    );
    const maxOutputTokens = Math.min(given.preferences?.maxTokens ?? most, most);
    let used = messages.reduce((sum, each) => sum + tokensOf(each.content), textTokens(system));
    const settle = await budget.reserve(used + maxOutputTokens);
    if (!settle) {
      throw new RpcError(RpcError.BUSY, "The request does not fit in what is left of today's tokensPerDay", {
        reason: 'budget_exhausted',
      });
    }

    let index = 0;
    const onText = (delta: string) => {
      used += textTokens(delta);
      if (given.stream && session.grant.has('inferenceRequest.streaming'))
        void session.rpc.notify('inference/chunk', { requestId, index: index++, delta });
    };
    try {
      const { text, reason, usage } = await port.infer({
        agent,
        system,
        messages,
        maxOutputTokens,
        signal,
        onText,
      });
      const { inputTokens, outputTokens } = usage;
      used = inputTokens + outputTokens;
      session.grant.require('inferenceRequest');
      const finishReason = reason === 'length' ? 'max_tokens' : 'end_turn';
      return { content: text, model: model.id, finishReason, usage: { inputTokens, outputTokens } };
    } catch (error) {
      if (!(error instanceof EarshotError && error.code === 'invalid-input')) throw error;
      used = 0;
      throw new RpcError(RpcError.INVALID_PARAMS, 'Invalid params', {
        field: 'messages',
        reason: error.message,
      });
    } finally {
      await settle(used);
    }
  });
}

async function admit(session: Session, params: unknown): Promise<z.infer<typeof request>> {
  // The answer to the hook may have been read just ahead of this request, and not yet been acted on.
  if (session.consulted) await nextTick();
  if (session.consulted)
    throw capabilityDenied('inferenceRequest', 'not while a hook or a render is unanswered');
  session.grant.require('inferenceRequest');
  const given = read(request, params);
  const refusal = session.grant.refusal(given.featureSet, 'inferenceRequest');
  if (refusal) throw refusal;
  if (given.stream) session.grant.require('inferenceRequest.streaming');
  return given;
}
