import type { Membrane, MembraneRequest } from '../../core/membrane.js';
import { CacheMarkers } from './cache.js';
import { eventsOf } from './events.js';
import { membraneError } from './failure.js';
import { type AiSdkModel, checkModel, speaksResponses } from './model.js';
import { type AiSdkMembraneOptions, readOptions } from './options.js';
import { type PromptMessage, PromptWriter } from './prompt.js';

export type { AiSdkMembraneOptions, AiSdkModel };

/** A membrane for a language model from any AI SDK provider, such as `anthropic('claude-sonnet-4-5')`. */
export function aiSdkMembrane(model: AiSdkModel, options: AiSdkMembraneOptions = {}): Membrane {
  checkModel(model);
  const { settings, mediaTypes, cache } = readOptions(model, options);
  const writer = new PromptWriter(model, mediaTypes);
  const cacheMarkers = cache ? new CacheMarkers(cache === true ? undefined : cache) : undefined;
  // Left to itself, the Responses API makes a schema strict, and the model must then fill every optional field.
  const toolFields = { type: 'function', ...(speaksResponses(model) && { strict: false }) };

  function promptOf({ system, messages, purpose }: MembraneRequest): PromptMessage[] {
    // Writing to the cache costs extra, and no later request begins like one for a summary.
    const markers = purpose === 'summary' ? undefined : cacheMarkers;
    const prompt: PromptMessage[] = [];
    const markLast = () => {
      const last = prompt.pop();
      if (last) prompt.push({ ...last, providerOptions: markers?.marker });
    };
    if (system.trim()) prompt.push({ role: 'system', content: system });
    markLast();
    const marked = markers?.place(messages) ?? [];
    messages.forEach((message, index) => {
      prompt.push(...writer.write(message, messages[index - 1]));
      if (marked.includes(index)) markLast();
    });
    return prompt;
  }

  return {
    model: { id: model.modelId, provider: model.provider },
    async *stream(request) {
      const { signal, tools } = request;
      signal.throwIfAborted();
      const http = new AbortController();
      const hangUp = () => http.abort();
      signal.addEventListener('abort', hangUp);
      try {
        const call = {
          ...settings,
          ...(request.maxOutputTokens && {
            maxOutputTokens: Math.min(request.maxOutputTokens, options.maxOutputTokens ?? Infinity),
          }),
          prompt: promptOf(request),
          tools: tools.length > 0 ? tools.map((tool) => ({ ...toolFields, ...tool })) : undefined,
          abortSignal: http.signal,
        };
        const { stream } = await model.doStream(call);
        for await (const event of eventsOf(stream)) {
          signal.throwIfAborted();
          yield event;
        }
      } catch (error) {
        signal.throwIfAborted();
        throw membraneError(model, error);
      } finally {
        signal.removeEventListener('abort', hangUp);
        hangUp();
      }
    },
  };
}
