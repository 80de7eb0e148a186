import { brakeOn, Meter } from '../agent/brakes.js';
import { always } from '../core/always.js';
import type { Message } from '../core/blocks.js';
import { Cancel } from '../core/cancel.js';
import { after } from '../core/clock.js';
import { backOff } from '../core/limits.js';
import { MembraneError, type MembraneRequest, marksOf } from '../core/membrane.js';
import { type Response, ResponseBuilder } from './response.js';
import type { Turn } from './turn.js';

/** Makes one request, again and alone after each failure that is worth a retry. */
export async function request(turn: Turn, messages: readonly Message[]): Promise<Response> {
  const { conversation, cancel } = turn;
  const { agent, origin, runtime } = conversation;
  let started = false;
  try {
    for (let retry = 1; ; retry++) {
      if (cancel.reason) throw cancel.reason;
      if (!runtime.slots.tryTake()) await runtime.slots.wait(origin, cancel);
      try {
        const brake = brakeOn(agent, runtime.clock.now());
        if (brake) cancel.cancel(brake.refusal());
        else if (!started) {
          started = true;
          const { model } = agent.membrane;
          conversation.emit('request:started', { turn: turn.id, model: model && { ...model } });
        }
        return await attempt(turn, messages);
      } catch (error) {
        turn.progress.settle('');
        const { retryable, retryAfterMs } = marksOf(error);
        if (cancel.reason || retryable !== true || retry > agent.limits.requestRetries) throw error;
        const delayMs = Math.max(backOff(retry), Number.isFinite(retryAfterMs) ? Number(retryAfterMs) : 0);
        conversation.emit('request:retrying', { turn: turn.id, retry, delayMs, error });
        await pause(turn, delayMs);
        if (runtime.peers) await conversation.journal.confirm();
      }
    }
  } catch (error) {
    if (started) conversation.emit('request:failed', { turn: turn.id, error, cancelled: !!cancel.reason });
    throw error;
  }
}

async function pause({ conversation: { runtime }, cancel }: Turn, ms: number): Promise<void> {
  let stopTimer = () => {};
  const elapsed = new Promise<void>((resume) => {
    stopTimer = after(runtime.clock, ms, resume);
  });
  await runtime.activity.except(cancel.race(elapsed));
  stopTimer();
}

/** Ends, and gives its slot back, on a cancellation or a long silence even if the membrane ignores its signal. */
function attempt(turn: Turn, messages: readonly Message[]): Promise<Response> {
  const { agent, origin, runtime } = turn.conversation;
  const { clock } = runtime;
  const { silenceMs, responseChars } = agent.limits;
  const cancel = new Cancel();
  const meter = new Meter(agent);
  const request: MembraneRequest = {
    agent: origin.agent,
    conversation: origin.conversation,
    system: turn.prompt.system,
    messages,
    tools: turn.prompt.tools,
    purpose: 'turn',
    get signal() {
      return cancel.signal;
    },
  };

  // One timer serves the whole stream. When it rings it looks at how long ago the last event came.
  let heardAt = clock.now();
  const watch = () => {
    // The clock may have been set back.
    heardAt = Math.min(heardAt, clock.now());
    const left = heardAt + silenceMs - clock.now();
    if (left > 0) stopTimer = after(clock, left, watch);
    else
      cancel.cancel(
        new MembraneError(`The model sent nothing for ${silenceMs / 1000} s.`, { retryable: true }),
      );
  };
  let stopTimer = after(clock, silenceMs, watch);
  const unlisten = cancel.follow(turn.cancel);

  const read = async (finished: (response: Response) => void) => {
    const builder = new ResponseBuilder(responseChars);
    for await (const given of agent.membrane.stream(request)) {
      if (cancel.reason) return;
      heardAt = clock.now();
      meter.add(given);
      const event = builder.onItsLine(given);
      const response = builder.add(event);
      if (event.type === 'text') turn.progress.delta(event.text);
      if (response) return finished(response);
    }
    throw new MembraneError("The model's stream ended before it had finished.", { retryable: true });
  };
  const response = new Promise<Response>((resolve, reject) => {
    cancel.on(reject);
    if (!cancel.reason) read(resolve).catch(reject);
  });
  return always(response, () => {
    stopTimer();
    unlisten();
    // Before the slot goes to the next in line, which must find this request in the budget.
    pay(turn, meter);
    runtime.slots.giveBack();
  });
}

function pay({ conversation, prompt: { window } }: Turn, meter: Meter): void {
  const { agent, runtime, journal } = conversation;
  const inputTokens = () => agent.contextTokens - window.style.room + window.tokens;
  if (meter.charge(inputTokens, runtime.clock.now()))
    conversation.announce('limit:reached', { limit: 'tokensPerDay' });
  if (!agent.shared.dirty) return;
  agent.shared.flushTo(journal);
  // At once: held through a back-off, this count would overwrite a newer one from another conversation.
  conversation.changed();
}
