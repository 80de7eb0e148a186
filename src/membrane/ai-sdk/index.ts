import type { Membrane, MembraneRequest } from '../../core/membrane.js';
import { isBlank } from '../../core/text.js';
import { Converter } from '../converter.js';
import { CacheMarkers } from './cache.js';
import { PartReader } from './events.js';
import { membraneError } from './failure.js';
import { type AiSdkModel, checkModel, speaksResponses } from './model.js';
import { type AiSdkMembraneOptions, readOptions } from './options.js';
import { type PromptMessage, PromptWriter } from './prompt.js';

export type { AiSdkMembraneOptions, AiSdkModel };

/** A membrane for a language model from any AI SDK provider, such as `anthropic('claude-sonnet-5-6')`. */
export function aiSdkMembrane(model: AiSdkModel, options: AiSdkMembraneOptions = {}): Membrane {
  checkModel(model);
  const { settings, mediaTypes, cache } = readOptions(model, options);
  const writer = new PromptWriter(model, mediaTypes);
  const converter = new Converter((message, previous) => writer.write(message, previous));
  const cacheMarkers = cache ? new CacheMarkers(cache === true ? undefined : cache) : undefined;
  // Left to itself, the Responses API makes a schema strict, and the model must then fill every optional field.
  const toolFields = { type: 'function', ...(speaksResponses(model) && { strict: false }) };

  function promptOf({ system, messages, purpose }: MembraneRequest): PromptMessage[] {
    // Writing to the cache costs extra, and no later request begins like one for a summary.
    const markers = purpose === 'summary' ? undefined : cacheMarkers;
    const { items: prompt, ends } = converter.convert(messages);
    for (const index of markers?.place(messages) ?? []) {
      const at = (ends[index] ?? 0) - 1;
      const marked = prompt[at];
      if (marked) prompt[at] = { ...marked, providerOptions: markers?.marker };
    }
    if (!isBlank(system))
      prompt.unshift({ role: 'system', content: system, providerOptions: markers?.marker });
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
      let complete = false;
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
        const reader = new PartReader();
        // Reading on past the finish leaves the connection fit for the next request.
        for await (const part of stream) {
          signal.throwIfAborted();
          const event = reader.read(part);
          if (event) yield event;
        }
        signal.throwIfAborted();
        const finish = reader.finish();
        complete = true;
        yield finish;
      } catch (error) {
        signal.throwIfAborted();
        throw membraneError(model, error);
      } finally {
        signal.removeEventListener('abort', hangUp);
        if (!complete) hangUp();
      }
    },
  };
}
