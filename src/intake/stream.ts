import type { Answer, Progress } from '../agent/asks.js';
import { Cancel } from '../core/cancel.js';
import { EarshotError } from '../core/errors.js';
import type { Watcher } from './ask.js';

export type StreamEvent = Progress | ({ type: 'done' } & Answer);

/** An `ask` as an async iterator. The turn never waits for the reader, and leaving early gives the `ask` up. */
export class AskStream implements AsyncIterableIterator<StreamEvent> {
  readonly #left = new Cancel();
  #events: StreamEvent[] = [];
  #read = 0;
  #streamed = false;
  #end: { error: unknown } | 'done' | undefined;
  #waiting: (() => void)[] = [];

  constructor(ask: (watcher: Watcher) => Promise<Answer>) {
    ask({ onProgress: (progress) => this.#push(progress), left: this.#left }).then(
      (answer) => {
        // An answer that was kept, or that another turn gave, came with no deltas.
        if (!this.#streamed && answer.text) this.#push({ type: 'delta', text: answer.text });
        this.#push({ type: 'done', ...answer });
        this.#close('done');
      },
      (error) => this.#close({ error }),
    );
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  async next(): Promise<IteratorResult<StreamEvent, undefined>> {
    for (;;) {
      const value = this.#events[this.#read];
      if (value) {
        this.#read++;
        return { value, done: false };
      }
      const end = this.#end;
      if (end === 'done') return { value: undefined, done: true };
      if (end) {
        this.#end = 'done';
        throw end.error;
      }
      this.#events = [];
      this.#read = 0;
      await new Promise<void>((resume) => this.#waiting.push(resume));
    }
  }

  async return(): Promise<IteratorResult<StreamEvent, undefined>> {
    if (!this.#end) this.#left.cancel(new EarshotError('aborted', 'The reader of the stream has gone.'));
    this.#events = [];
    this.#end = 'done';
    this.#wake();
    return { value: undefined, done: true };
  }

  #push(event: StreamEvent): void {
    this.#streamed ||= event.type === 'delta';
    if (!this.#end) this.#events.push(event);
    this.#wake();
  }

  #close(end: { error: unknown } | 'done'): void {
    this.#end ??= end;
    this.#wake();
  }

  #wake(): void {
    if (this.#waiting.length > 0) for (const resume of this.#waiting.splice(0)) resume();
  }
}
