import type { Change, Fence, Store } from '../core/store.js';

/** A cell changes many times in a turn, and its name then costs no new string. No kind has a line break. */
const entryName = (kind: string, key: string) => (key === '' ? kind : `${kind}\n${key}`);

/**
 * A conversation's changes on their way to the store. Memory changes first and stages the same change here, so
 * whatever is staged without an `await` in between is committed together. After one failed commit every later
 * one fails too, and the conversation is loaded anew.
 */
export class Journal {
  readonly scope: string;
  readonly #store: Store;
  readonly #fence: Fence;
  readonly #onFailure: (error: unknown) => void;
  #changes: Change[] = [];
  #entries = new Map<string, Change>();
  #effects: (() => void)[] = [];
  #undo: (() => void)[] = [];
  #failed = false;
  #last: Promise<void> = Promise.resolve();
  #queued = false;

  constructor(store: Store, fence: Fence, onFailure: (error: unknown) => void) {
    this.scope = fence.scope;
    this.#store = store;
    this.#fence = fence;
    this.#onFailure = onFailure;
  }

  stage(change: Change): void {
    this.#changes.push(change);
  }

  put(kind: string, key: string, value: unknown, dueAt?: number): void {
    this.#entries.set(entryName(kind, key), { op: 'put', scope: this.scope, kind, key, value, dueAt });
  }

  delete(kind: string, key: string): void {
    this.#entries.set(entryName(kind, key), { op: 'delete', scope: this.scope, kind, key });
  }

  /** Runs `effect` once all that is staged now is durable, and never if it fails. */
  afterCommit(effect: () => void): void {
    this.#effects.push(effect);
  }

  /** Runs `undo` if what is staged now is never committed. It is for memory that a reload does not replace. */
  onFailure(undo: () => void): void {
    if (this.#failed) undo();
    else this.#undo.push(undo);
  }

  /** Resolves once all that is staged by the end of this tick is durable. A failure is already reported. */
  commit(): Promise<void> {
    if (!this.#queued && this.#changes.length + this.#entries.size + this.#effects.length > 0) {
      this.#queued = true;
      this.#last = this.#last.then(() => this.#flush());
      this.#last.catch((error) => this.#fail(error));
    }
    return this.#last;
  }

  /** As `commit`, but with nothing staged it still finds out whether the fence holds, where it can be lost. */
  confirm(): Promise<void> {
    if (this.#store.cluster && this.#changes.length + this.#entries.size === 0)
      this.stage({ op: 'fenced', ...this.#fence });
    return this.commit();
  }

  #fail(error: unknown): void {
    this.#failed = true;
    for (const undo of this.#undo.splice(0).reverse()) undo();
    this.#onFailure(error);
  }

  async #flush(): Promise<void> {
    const changes = this.#changes;
    const effects = this.#effects;
    for (const entry of this.#entries.values()) changes.push(entry);
    this.#changes = [];
    if (this.#entries.size > 0) this.#entries = new Map();
    this.#effects = [];
    this.#queued = false;
    const undoable = this.#undo.length;
    if (changes.length > 0) await this.#store.commit(changes, this.#fence);
    if (undoable > 0) this.#undo.splice(0, undoable);
    for (const effect of effects) effect();
  }
}
