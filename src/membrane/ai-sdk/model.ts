import { EarshotError } from '../../core/errors.js';
import { isRecord } from '../../core/is-record.js';

/**
 * A language model from an AI SDK provider package, of specification version 3 or 4. The type is structural
 * and loose, so that it fits both versions and needs neither installed.
 */
export interface AiSdkModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doStream(call: { prompt: readonly object[] }): PromiseLike<{ stream: ReadableStream<{ type: string }> }>;
}

/** Settings or metadata by provider name. A provider reads its own entry and ignores the rest. */
export type ByProvider = Record<string, Record<string, unknown>>;

/** OpenAI's Responses API, which Azure and others also serve. */
export const speaksResponses = (model: AiSdkModel): boolean => model.provider.endsWith('.responses');

export function checkModel(model: unknown): void {
  const problem = problemWith(model);
  if (problem) throw new EarshotError('invalid-option', `aiSdkMembrane ${problem}`);
}

function problemWith(model: unknown): string | undefined {
  const example = "such as anthropic('claude-sonnet-5-6') from @ai-sdk/anthropic";
  if (typeof model === 'string') {
    return `was given a string, not a model. Pass the id to your provider, ${example}.`;
  }
  if (typeof model === 'function') {
    return `was given a provider, not a model. Call it with a model id, ${example}.`;
  }
  if (!isRecord(model) || typeof model.doStream !== 'function' || typeof model.provider !== 'string') {
    return `needs an AI SDK language model, ${example}.`;
  }
  const version = model.specificationVersion;
  if (version === 'v3' || version === 'v4') return undefined;
  return (
    `takes models of specification v3 or v4, and this one is ${String(version)}. ` +
    'Install a release of its provider package for AI SDK 6 or 7.'
  );
}
