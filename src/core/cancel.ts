import { onAbort } from './abort.js';

/** An `AbortController` that makes its costly signal only for those who ask for it. */
export class Cancel {
  #reason: Error | undefined;
  #listeners: ((reason: Error) => void)[] = [];
  #controller: AbortController | undefined;

  get reason(): Error | undefined {
    return this.#reason;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#reason) this.#controller.abort(this.#reason);
    return this.#controller.signal;
  }

  cancel(reason: Error): void {
    if (this.#reason) return;
    this.#reason = reason;
    for (const listener of this.#listeners.splice(0)) listener(reason);
    this.#controller?.abort(reason);
  }

  /** Calls `listener` on cancellation, at once if that has happened. Returns a function that stops listening. */
  on(listener: (reason: Error) => void): () => void {
    if (this.#reason) listener(this.#reason);
    else this.#listeners.push(listener);
    return () => {
      this.#listeners = this.#listeners.filter((other) => other !== listener);
    };
  }

  /** Is cancelled when `cause` is, with its reason. Returns a function that stops following. */
  follow(cause: Cancel | AbortSignal | undefined): () => void {
    const cancel = (reason: Error) => this.cancel(reason);
    return cause instanceof Cancel ? cause.on(cancel) : onAbort(cause, cancel);
  }

  /** Settles as `work` does, or with `undefined` on cancellation. */
  race<T>(work: Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const unlisten = this.on(() => resolve(undefined));
      work.then(resolve, reject).then(unlisten);
    });
  }
}
