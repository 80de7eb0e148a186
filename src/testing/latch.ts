/** Holds a round, a tool or a post open until the test releases it. Once released, it holds nothing. */
export class Latch {
  #reach = () => {};
  #release = () => {};
  readonly #released = new Promise<void>((resolve) => {
    this.#release = resolve;
  });

  /** Resolves once something has come to `wait`. */
  readonly reached = new Promise<void>((resolve) => {
    this.#reach = resolve;
  });

  /** Resolves on `release`, or rejects with the reason of `signal`. */
  wait(signal?: AbortSignal): Promise<void> {
    this.#reach();
    return signal ? unlessAborted(this.#released, signal) : this.#released;
  }

  release(): void {
    this.#release();
  }
}

export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
