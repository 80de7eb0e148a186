import type { Cancel } from './cancel.js';
import type { Origin } from './events.js';

/** Bounds the requests in flight. Agents take turns at a free slot, and so do the conversations of one agent. */
export class Slots {
  #free: number;
  readonly #onFull: (origin: Origin) => void;
  /** Those who wait, by agent and then by conversation. Whoever was served longest ago comes first. */
  readonly #line = new Map<string, Map<string, Set<() => void>>>();

  /** `onFull` is told of the request with which a line begins. */
  constructor(size: number, onFull: (origin: Origin) => void) {
    this.#free = size;
    this.#onFull = onFull;
  }

  /** Takes a slot if one is free. Each slot that is taken must be given back. */
  tryTake(): boolean {
    if (this.#free === 0) return false;
    this.#free--;
    return true;
  }

  /** Waits in line for a slot. On cancellation it rejects, and has taken none. */
  wait({ agent, conversation }: Origin, cancel: Cancel): Promise<void> {
    return new Promise((resolve, reject) => {
      const first = this.#line.size === 0;
      const queues = this.#line.getOrInsertComputed(agent, () => new Map());
      const queue = queues.getOrInsertComputed(conversation, () => new Set());
      const leave = () => {
        queue.delete(grant);
        if (queue.size === 0) queues.delete(conversation);
        if (queues.size === 0) this.#line.delete(agent);
      };
      const grant = () => {
        unlisten();
        leave();
        resolve();
      };
      queue.add(grant);
      const unlisten = cancel.on((reason) => {
        leave();
        reject(reason);
      });
      if (first) this.#onFull({ agent, conversation });
    });
  }

  giveBack(): void {
    const queues = rotate(this.#line);
    const [grant] = (queues && rotate(queues)) ?? [];
    if (grant) grant();
    else this.#free++;
  }
}

/** Moves the first entry to the end, and returns its value. */
function rotate<Value>(line: Map<string, Value>): Value | undefined {
  const [first] = line;
  if (!first) return undefined;
  line.delete(first[0]);
  line.set(...first);
  return first[1];
}
