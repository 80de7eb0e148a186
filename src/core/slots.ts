import type { Cancel } from './cancel.js';

/**
 * Bounds the requests in flight. Agents take turns at a free slot, and within one agent the longest wait goes
 * first. A conversation asks for one at a time, so a busy one cannot crowd out the others.
 */
export class Slots {
  #free: number;
  /** Those who wait, by agent. The agent that was served longest ago comes first. */
  readonly #queues = new Map<string, Set<() => void>>();

  constructor(size: number) {
    this.#free = size;
  }

  /** Takes a slot if one is free. Each slot that is taken must be given back. */
  tryTake(): boolean {
    if (this.#free === 0) return false;
    this.#free--;
    return true;
  }

  /** Waits in line for a slot. On cancellation it rejects, and has taken none. */
  wait(agent: string, cancel: Cancel): Promise<void> {
    return new Promise((resolve, reject) => {
      const queue = this.#queues.get(agent) ?? new Set();
      const grant = () => {
        unlisten();
        resolve();
      };
      this.#queues.set(agent, queue.add(grant));
      const unlisten = cancel.on((reason) => {
        if (queue.delete(grant) && queue.size === 0) this.#queues.delete(agent);
        reject(reason);
      });
    });
  }

  giveBack(): void {
    const [[agent, queue] = []] = this.#queues;
    const [grant] = queue ?? [];
    if (agent === undefined || !queue || !grant) {
      this.#free++;
      return;
    }
    queue.delete(grant);
    this.#queues.delete(agent);
    if (queue.size > 0) this.#queues.set(agent, queue);
    grant();
  }
}
