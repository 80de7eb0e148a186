import type { Topic } from './peers.js';
import type { Store } from './store.js';

interface Item<Message> {
  process: string;
  message: Message;
  failed: (() => void) | undefined;
}

/** Messages on their way to other processes, in order. What gathers during one commit shares the next. */
export class Mail<Message> {
  readonly #store: Store;
  readonly #topic: Topic<Message[]>;
  readonly #onSent: (messages: Message[]) => void;
  #queue: Item<Message>[] = [];
  #sending: Promise<void> | undefined;

  constructor(store: Store, topic: Topic<Message[]>, onSent: (messages: Message[]) => void) {
    this.#store = store;
    this.#topic = topic;
    this.#onSent = onSent;
  }

  /**
   * A commit that fails may have been stored all the same. With `failed`, the message is then not sent again. It
   * throws for what is not JSON, which would fail every commit and hold up the rest.
   */
  send(process: string, message: Message, failed?: () => void): void {
    this.#queue.push({ process, message: JSON.parse(JSON.stringify(message)), failed });
    void this.flush();
  }

  /** Resolves once the messages so far are sent, or have failed to be and wait for the next call. */
  async flush(): Promise<void> {
    if (this.#queue.length > 0) this.#sending ??= this.#sendAll();
    await this.#sending;
  }

  async #sendAll(): Promise<void> {
    await undefined;
    while (this.#queue.length > 0) {
      const items = this.#queue.splice(0);
      const letters = [...Map.groupBy(items, ({ process }) => process)].map(([process, own]) =>
        this.#topic.tell(
          { process },
          own.map(({ message }) => message),
        ),
      );
      try {
        await this.#store.commit(letters);
      } catch {
        const unsent = [...items, ...this.#queue];
        this.#queue = unsent.filter(({ failed }) => !failed);
        for (const { failed } of unsent) failed?.();
        break;
      }
      this.#onSent(items.map(({ message }) => message));
    }
    this.#sending = undefined;
  }
}
