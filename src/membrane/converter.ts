import type { Message } from '../core/blocks.js';

export interface Converted<T> {
  /** The caller's own array. Its items are shared with other requests. */
  items: T[];
  /** How many items the messages up to each index made. It holds until the next conversion. */
  ends: readonly number[];
}

/** Converts the messages of requests. A request begins like the one before, so only the rest of it is converted. */
export class Converter<T> {
  readonly #convert: (message: Message, previous: Message | undefined) => readonly T[];
  /** By their first message, so that what is kept for a window goes when the window does. */
  readonly #latest = new WeakMap<Message, { messages: Message[]; items: T[]; ends: number[] }>();

  constructor(convert: (message: Message, previous: Message | undefined) => readonly T[]) {
    this.#convert = convert;
  }

  convert(messages: readonly Message[]): Converted<T> {
    const [first] = messages;
    if (!first) return { items: [], ends: [] };
    const latest = this.#latest.getOrInsert(first, { messages: [], items: [], ends: [] });
    const { messages: known, items, ends } = latest;

    const most = Math.min(known.length, messages.length);
    let same = 0;
    while (same < most && known[same] === messages[same]) same++;
    known.length = ends.length = same;
    items.length = ends.at(-1) ?? 0;
    for (const message of messages.slice(same)) {
      items.push(...this.#convert(message, known.at(-1)));
      ends.push(items.length);
      known.push(message);
    }
    return { items: items.slice(), ends };
  }
}
