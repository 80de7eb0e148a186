import { Cancel } from '../core/cancel.js';
import { inputTokensOf } from '../core/complete.js';
import { failure } from '../core/errors.js';
import type { Membrane } from '../core/membrane.js';
import type { Runtime } from '../core/runtime.js';
import type { Agent } from './agent.js';
import { brakeOn, Meter } from './brakes.js';

/** An agent's model for requests outside its turns. They obey the same pause, budget and share as a turn's do. */
export function metered(
  { slots, clock, events }: Runtime,
  agent: Agent,
  membrane = agent.membrane,
): Membrane {
  return {
    model: membrane.model,
    async *stream(request) {
      const { signal } = request;
      signal.throwIfAborted();
      const origin = { agent: agent.name, conversation: request.conversation };
      const meter = new Meter(agent);
      const cancel = new Cancel();
      let stored: Promise<void> | undefined;
      const settle = () => {
        const usedUp = meter.charge(() => inputTokensOf(request), clock.now());
        stored = agent.shared.commit().catch((cause) => {
          const error = failure('store-failed', "The day's count of tokens was not stored", cause);
          events.emit('error', { ...origin, error });
        });
        slots.giveBack();
        if (usedUp) events.emit('limit:reached', { ...origin, limit: 'tokensPerDay' });
      };
      const unlisten = cancel.follow(signal);
      try {
        if (!slots.tryTake()) await slots.wait(origin, cancel);
        // On an abort too, since a stream that ignores its signal never comes to an end.
        cancel.on(settle);
        signal.throwIfAborted();
        const brake = brakeOn(agent, clock.now());
        if (brake) throw brake.refusal();
        for await (const event of membrane.stream(request)) {
          meter.add(event);
          if (event.type === 'finish') {
            cancel.cancel(ENDED);
            await stored;
          }
          yield event;
        }
      } finally {
        unlisten();
        cancel.cancel(ENDED);
      }
    },
  };
}

const ENDED = new Error('The request has ended.');
