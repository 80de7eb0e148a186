import type { Attributes } from '@opentelemetry/api';
import { EarshotError } from '../core/errors.js';
import type { Origin } from '../core/events.js';
import type { FinishReason, Membrane, Usage } from '../core/membrane.js';

/** The conventions' names for the providers that the AI SDK calls otherwise. The first prefix that fits counts. */
const PROVIDERS = [
  ['google.vertex', 'gcp.vertex_ai'],
  ['google', 'gcp.gemini'],
  ['amazon-bedrock', 'aws.bedrock'],
  ['azure', 'azure.ai.openai'],
  ['moonshotai', 'moonshot_ai'],
  ['xai', 'x_ai'],
] as const;

export const FINISH_REASONS: Record<FinishReason, string> = {
  stop: 'stop',
  length: 'length',
  'tool-calls': 'tool_call',
  refusal: 'content_filter',
};

export const operation = (name: string, { agent, conversation }: Origin): Attributes => ({
  'gen_ai.operation.name': name,
  'gen_ai.agent.name': agent,
  'gen_ai.conversation.id': conversation,
});

export function modelAttributes(model: Membrane['model']): Attributes {
  const provider = model?.provider ?? 'unknown';
  const renamed = PROVIDERS.find(([prefix]) => `${provider}.`.startsWith(`${prefix}.`));
  return {
    'gen_ai.provider.name': renamed?.[1] ?? provider.split('.')[0],
    'gen_ai.request.model': model?.id,
  };
}

export const usageAttributes = (usage: Usage | undefined): Attributes => ({
  'gen_ai.usage.input_tokens': usage?.inputTokens,
  'gen_ai.usage.output_tokens': usage?.outputTokens,
  'gen_ai.usage.cache_read.input_tokens': usage?.cachedInputTokens,
});

/** A code or a class, never the error's words, which can quote a message. */
export function errorType(error: unknown): string {
  if (error instanceof EarshotError) return error.code;
  return error instanceof Error ? error.constructor.name : '_OTHER';
}
