import type { Answer, Progress } from '../agent/asks.js';
import { Cancel } from '../core/cancel.js';
import { EarshotError } from '../core/errors.js';
import type { Watcher } from './ask.js';

export type StreamEvent = Progress | ({ type: 'done' } & Answer);

type Step = IteratorResult<StreamEvent, undefined>;

/** An `ask` as an async iterator. The turn never waits for the reader, and leaving early gives the `ask` up. */
export class AskStream implements AsyncIterableIterator<StreamEvent> {
  readonly #left = new Cancel();
  #events: StreamEvent[] = [];
  #read = 0;
  /** The length of the deltas that are not retracted. */
  #streamed = 0;
  #end: { error: unknown } | 'done' | undefined;
  /** The calls of `next` that wait. There are some only while no event does. */
  readonly #waiting: ((step: Step | Promise<Step>) => void)[] = [];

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

  next(): Promise<Step> {
    const value = this.#events[this.#read];
    if (value) {
      if (++this.#read === this.#events.length) this.#forgetEvents();
      return Promise.resolve({ value, done: false });
    }
    const end = this.#end;
    if (!end) return new Promise((resume) => this.#waiting.push(resume));
    this.#end = 'done';
    return end === 'done' ? Promise.resolve({ value: undefined, done: true }) : Promise.reject(end.error);
  }

  async return(): Promise<Step> {
    if (!this.#end) this.#left.cancel(new EarshotError('aborted', 'The reader of the stream has gone.'));
    this.#forgetEvents();
    this.#end = 'done';
    this.#close('done');
    return { value: undefined, done: true };
  }

  #push(event: StreamEvent): void {
    if (event.type === 'delta') this.#streamed += event.text.length;
    else if (event.type === 'retract') this.#streamed -= event.text.length;
    if (this.#end) return;
    const resume = this.#waiting.shift();
    if (resume) resume({ value: event, done: false });
    else this.#events.push(event);
  }

  #close(end: { error: unknown } | 'done'): void {
    this.#end ??= end;
    for (const resume of this.#waiting.splice(0)) resume(this.next());
  }

  #forgetEvents(): void {
    this.#events = [];
    this.#read = 0;
  }
}
