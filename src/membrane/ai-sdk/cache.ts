import type { Message } from '../../core/blocks.js';
import type { ByProvider } from './model.js';

/**
 * Places Anthropic's cache markers, which other providers ignore. A marker finds an earlier entry only within
 * 20 blocks, so a request marks its own end, to write, and the end of the one before, to read.
 */
export class CacheMarkers {
  readonly marker: ByProvider;
  readonly #requestEnds = new WeakSet<Message>();

  constructor(ttl: '1h' | undefined) {
    this.marker = { anthropic: { cacheControl: { type: 'ephemeral', ...(ttl && { ttl }) } } };
  }

  /** Up to three indexes of `messages`. The system prompt takes the last of the four markers allowed. */
  place(messages: readonly Message[]): number[] {
    const last = messages.length - 1;
    // The last request that got a reply shows in the history, even after a restart. One that got none does not.
    const replied = messages.findLastIndex(({ role }) => role === 'assistant') - 1;
    const sent = messages.findLastIndex((message, index) => index < last && this.#requestEnds.has(message));
    if (messages[last]) this.#requestEnds.add(messages[last]);
    return [replied, sent, last];
  }
}
