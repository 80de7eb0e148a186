import type { Message } from '../../core/blocks.js';
import type { Membrane, ToolDefinition } from '../../core/membrane.js';
import { eventsOf } from './events.js';
import { guideTo } from './guide.js';
import { asText } from './history.js';

const NO_TOOLS: readonly ToolDefinition[] = [];

/** Gives tools to a model that has no native tool calls. It reads and writes them as XML in its text. */
export function xmlToolMembrane(inner: Membrane): Membrane {
  const guides = new WeakMap<readonly ToolDefinition[], string>();
  const converted = new WeakMap<Message, Message>();
  return {
    model: inner.model,
    stream(request) {
      const { system, tools, messages, purpose } = request;
      const guide = tools.length > 0 ? once(guides, tools, () => guideTo(tools)) : '';
      const events = inner.stream({
        ...request,
        system: [system, guide].filter(Boolean).join('\n\n'),
        tools: NO_TOOLS,
        messages: messages.map((message, i) =>
          once(converted, message, () => asText(message, messages[i - 1])),
        ),
      });
      // A summary may well quote a call, and has no next round in which to correct one.
      return purpose === 'turn' || tools.length > 0 ? eventsOf(events, request) : events;
    },
  };
}

function once<Key extends object, Value>(cache: WeakMap<Key, Value>, key: Key, make: () => Value): Value {
  const value = cache.get(key) ?? make();
  cache.set(key, value);
  return value;
}
