import { Unanswered } from '../core/call-failure.js';
import type { Remote } from '../core/calls.js';
import type { Runtime } from '../core/runtime.js';
import type { Residents } from './residents.js';

/** For work that cannot be sent to another process: gets its conversation from whoever holds it. */
export class Handover {
  readonly #runtime: Runtime;
  readonly #request: Remote<string, void> | undefined;

  constructor(runtime: Runtime, residents: Residents) {
    this.#runtime = runtime;
    this.#request = runtime.calls?.define('hand over', (scope: string) => residents.giveUp(scope));
  }

  /** Tries `work` until it gets the conversation, which a holder lets go as soon as it has nothing under way there. */
  insist<T>(scope: string, work: () => Promise<T>): Promise<T> {
    const askFor = async (holder: string) => {
      await this.#request?.(holder, scope);
      throw new Unanswered(false);
    };
    return this.#runtime.calls?.atHolder(work, askFor, true) ?? work();
  }
}
