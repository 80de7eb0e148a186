import { EarshotError } from './errors.js';

const NOT_RUNNING = {
  new: 'The framework has not started. Call start() first.',
  stopped: 'The framework is stopping or has stopped, so it takes nothing new.',
};

/** Whether a framework takes new work. */
export class Lifecycle {
  phase: 'new' | 'running' | 'stopped' = 'new';

  assertRunning(): void {
    if (this.phase !== 'running') throw new EarshotError('not-running', NOT_RUNNING[this.phase]);
  }
}
