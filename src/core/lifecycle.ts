import { Cancel } from './cancel.js';
import { EarshotError } from './errors.js';

const NOT_RUNNING = {
  new: 'The framework has not started. Call start() first.',
  stopped: 'The framework is stopping or has stopped, so it takes nothing new.',
};

/** Whether a framework takes new work. */
export class Lifecycle {
  readonly stopped = new Cancel();
  #started = false;

  /** Why it takes none, if it does not. */
  get refusal(): string | undefined {
    if (this.stopped.reason) return NOT_RUNNING.stopped;
    return this.#started ? undefined : NOT_RUNNING.new;
  }

  start(): void {
    this.#started = true;
  }

  stop(): void {
    this.stopped.cancel(new EarshotError('not-running', NOT_RUNNING.stopped));
  }

  assertRunning(): void {
    if (this.refusal) throw new EarshotError('not-running', this.refusal);
  }
}
