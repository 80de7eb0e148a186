import { unlessAborted } from '../core/abort.js';

/** Holds a round, a tool or a post open until the test releases it. Once released, it holds nothing. */
export class Latch {
  readonly #reached = Promise.withResolvers<void>();
  readonly #released = Promise.withResolvers<void>();

  /** Resolves once something has come to `wait`. */
  readonly reached: Promise<void> = this.#reached.promise;

  /** Resolves on `release`, or rejects with the reason of `signal`. */
  wait(signal?: AbortSignal): Promise<void> {
    this.#reached.resolve();
    return signal ? unlessAborted(this.#released.promise, signal) : this.#released.promise;
  }

  release(): void {
    this.#released.resolve();
  }
}
