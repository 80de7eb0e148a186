import type { Membrane, ToolDefinition } from '../../core/membrane.js';
import { Converter } from '../converter.js';
import { eventsOf } from './events.js';
import { guideTo } from './guide.js';
import { asText } from './history.js';

const NO_TOOLS: readonly ToolDefinition[] = [];

/** Gives tools to a model that has no native tool calls. It reads and writes them as XML in its text. */
export function xmlToolMembrane(inner: Membrane): Membrane {
  const guides = new WeakMap<readonly ToolDefinition[], string>();
  const converter = new Converter((message, previous) => [asText(message, previous)]);
  return {
    model: inner.model,
    stream(request) {
      const { system, tools, messages, purpose } = request;
      const guide = guides.get(tools) ?? (tools.length > 0 ? guideTo(tools) : '');
      guides.set(tools, guide);
      const events = inner.stream({
        ...request,
        // Unlike `join`, this does not copy a long guide for each request.
        system: system && guide ? `${system}\n\n${guide}` : system || guide,
        tools: NO_TOOLS,
        messages: converter.convert(messages).items,
      });
      // A summary may well quote a call, and has no next round in which to correct one.
      return purpose === 'turn' || tools.length > 0 ? eventsOf(events, request) : events;
    },
  };
}
