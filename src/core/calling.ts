import { AsyncLocalStorage } from 'node:async_hooks';

/** A tool call, as seen from the host's code that it runs. */
export interface RunningCall<Owner> {
  owner: Owner;
  finished: boolean;
}

/** Tells code that a tool calls, however many `await`s later, whose tool that is. */
export class Calling<Owner> {
  readonly #storage = new AsyncLocalStorage<RunningCall<Owner>>();

  get current(): RunningCall<Owner> | undefined {
    const call = this.#storage.getStore();
    return call?.finished ? undefined : call;
  }

  async run<T>(owner: Owner, work: () => T | Promise<T>): Promise<T> {
    const call = { owner, finished: false };
    try {
      return await this.#storage.run(call, work);
    } finally {
      call.finished = true;
    }
  }
}
