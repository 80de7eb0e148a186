import { z } from 'zod';
import { EarshotError } from '../../core/errors.js';
import { validate } from '../../core/validate.js';
import type { StreamEvent } from '../../intake/stream.js';
import { type Shown, UiMessage } from './ui-message.js';

export interface ChatResponseOptions extends Shown {
  /** Sees why the `ask` failed. The browser is shown the text that it returns, and otherwise no detail. */
  onError?(error: unknown): unknown;
}

const chatOptions = z.strictObject({
  live: z.boolean().optional(),
  toolInputs: z.boolean().optional(),
  onError: z.custom((value) => typeof value === 'function', 'expected a function').optional(),
});

const HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache',
  'x-accel-buffering': 'no',
  'x-vercel-ai-ui-message-stream': 'v1',
};

/** What `framework.stream` returns, as a response for the AI SDK's `useChat`. Cancelling its body gives the `ask` up. */
export function chatResponse(
  events: AsyncIterator<StreamEvent>,
  options: ChatResponseOptions = {},
): Response {
  if (typeof events?.next !== 'function')
    throw new EarshotError('invalid-input', 'chatResponse takes what framework.stream returns.');
  try {
    validate(chatOptions, options, 'invalid-option', 'An option of chatResponse is wrong');
  } catch (error) {
    void events.return?.();
    throw error;
  }

  let unsent = '';
  let state: 'open' | 'ended' | 'cancelled' = 'open';
  const message = new UiMessage((chunk) => {
    unsent += `data: ${JSON.stringify(chunk)}\n\n`;
  }, options);

  async function advance(): Promise<void> {
    try {
      const { done, value } = await events.next();
      if (!done) return message.add(value);
    } catch (error) {
      void events.return?.();
      // The answer must still end, or the text of a failed round would stay on the screen.
      const text = await Promise.try(() => options.onError?.(error)).catch(() => undefined);
      message.fail(typeof text === 'string' ? text : 'The agent could not answer.');
    }
    unsent += 'data: [DONE]\n\n';
    if (state === 'open') state = 'ended';
  }

  const body = new ReadableStream<Uint8Array>({
    async pull(controller) {
      while (!unsent) await advance();
      if (state === 'cancelled') return;
      controller.enqueue(new TextEncoder().encode(unsent));
      unsent = '';
      if (state === 'ended') controller.close();
    },
    async cancel() {
      state = 'cancelled';
      await events.return?.();
    },
  });
  return new Response(body, { headers: HEADERS });
}
