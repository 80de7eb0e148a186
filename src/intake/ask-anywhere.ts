import type { Answer, Progress } from '../agent/asks.js';
import { asJson } from '../context/portable.js';
import type { Block } from '../core/blocks.js';
import { rethrowStopAsLoss, Unanswered } from '../core/call-failure.js';
import { Cancel } from '../core/cancel.js';
import { newId } from '../core/ids.js';
import type { Runtime } from '../core/runtime.js';
import type { Ask, Asking, AskOptions } from './ask.js';

interface Question {
  agent: string;
  content: string | Block[];
  options: Omit<AskOptions, 'signal'>;
}

/** A membrane may give a call an input that is not JSON. */
const sendable = (step: Progress): Progress =>
  'input' in step ? { ...step, input: asJson(step.input) } : step;

/**
 * Asks in whichever process holds the conversation. If that process is lost, the caller asks again under the same
 * id, and so joins the turn where it has resumed or finds its answer.
 */
export function askAnywhere({ calls, lifecycle }: Runtime, asking: Asking): Ask {
  const here: Ask = asking.ask.bind(asking);
  if (!calls) return here;
  const there = calls.define<Question, Answer, Progress>('ask', ({ agent, content, options }, line) =>
    here(agent, content, options, {
      onProgress: line.progress && ((step) => line.progress?.(sendable(step))),
      left: line.cancel,
      remote: true,
    }).catch(rethrowStopAsLoss),
  );

  return async (agent, original, given, watcher) => {
    // It is sent later, and its caller may have reused the arguments by then.
    const { payload, options: checked } = asking.read(agent, original, given);
    const content = typeof original === 'string' ? original : payload.content;
    let options = { ...checked, context: payload.context };
    const forward = async (holder: string) => {
      options = { ...options, id: options.id ?? newId() };
      const { signal, ...rest } = options;
      signal?.throwIfAborted();
      const cancel = new Cancel();
      const unlisten = [lifecycle.stopped, watcher?.left, signal].map((cause) => cancel.follow(cause));
      let shown = '';
      const progress = (step: Progress) => {
        if (step.type === 'delta') shown += step.text;
        if (step.type === 'retract') shown = shown.slice(0, shown.length - step.text.length);
        watcher?.onProgress?.(step);
      };
      try {
        return await there(
          holder,
          { agent, content, options: rest },
          { cancel, progress: watcher && progress },
        );
      } catch (error) {
        // The next process streams the answer from its start.
        if (error instanceof Unanswered && shown) progress({ type: 'retract', text: shown });
        throw error;
      } finally {
        for (const stop of unlisten) stop();
      }
    };
    return calls.atHolder(() => here(agent, content, options, watcher), forward, true);
  };
}
