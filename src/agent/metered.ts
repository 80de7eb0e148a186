import { Cancel } from '../core/cancel.js';
import { inputTokensOf } from '../core/complete.js';
import type { Membrane } from '../core/membrane.js';
import type { Runtime } from '../core/runtime.js';
import { textTokens } from '../core/tokens.js';
import type { Agent } from './agent.js';
import { brakeOn, charge, isCounted } from './brakes.js';

/** An agent's model for requests outside its turns. They obey the same pause, budget and share as a turn's do. */
export function metered(
  { slots, clock, store, events }: Runtime,
  agent: Agent,
  membrane = agent.membrane,
): Membrane {
  return {
    model: membrane.model,
    async *stream(request) {
      const { signal } = request;
      signal.throwIfAborted();
      const cancel = new Cancel();
      const onAbort = () => cancel.cancel(signal.reason);
      signal.addEventListener('abort', onAbort);
      try {
        if (!slots.tryTake()) await slots.wait(agent.name, cancel);
        // On an abort too, since a stream that ignores its signal never comes to an end.
        cancel.on(() => slots.giveBack());
        const brake = brakeOn(agent, clock.now());
        if (brake) throw brake.refusal();
        let text = '';
        for await (const event of membrane.stream(request)) {
          if (event.type === 'text') text += event.text;
          if (event.type === 'finish') {
            const usage = isCounted(event.usage)
              ? event.usage
              : { inputTokens: inputTokensOf(request), outputTokens: textTokens(text) };
            const usedUp = charge(agent, usage, clock.now());
            await agent.shared.commit(store);
            if (usedUp)
              events.emit('limit:reached', {
                agent: agent.name,
                conversation: request.conversation,
                limit: 'tokensPerDay',
              });
          }
          yield event;
        }
      } finally {
        signal.removeEventListener('abort', onAbort);
        cancel.cancel(ENDED);
      }
    },
  };
}

const ENDED = new Error('The request has ended.');
