import type { Fence } from '../core/store.js';
import { fenceLost } from './refusals.js';

/** The fences of a store that has one process for an owner. Only a claimed scope takes memory. */
export class Fences {
  readonly #held = new Map<string, number>();
  #lastToken = 0;

  claim(scope: string): Fence {
    const token = ++this.#lastToken;
    this.#held.set(scope, token);
    return { scope, token };
  }

  release(fence: Fence): void {
    if (this.#holds(fence)) this.#held.delete(fence.scope);
  }

  releaseAll(): void {
    this.#held.clear();
  }

  check(fence: Fence | undefined): void {
    if (fence && !this.#holds(fence)) throw fenceLost(fence.scope);
  }

  #holds(fence: Fence): boolean {
    return this.#held.get(fence.scope) === fence.token;
  }
}
