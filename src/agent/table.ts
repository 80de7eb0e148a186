import type { Entry } from '../core/store.js';
import type { Journal } from './journal.js';
import type { LoadedKind } from './state.js';

/** What a conversation's parts are built from: the entries that were loaded, and the way to change them. */
export interface Stored {
  journal: Journal;
  entries: readonly Entry[];
}

/** The entries of one kind, held in memory in the order in which they came. A value is replaced, never changed. */
export class Table<T> {
  readonly #journal: Journal;
  readonly #kind: string;
  readonly #dueAt: ((value: T) => number) | undefined;
  readonly #values = new Map<string, T>();

  /** `dueAt` says when a value needs its conversation loaded, after a restart too. */
  constructor({ journal, entries }: Stored, kind: LoadedKind, dueAt?: (value: T) => number) {
    this.#journal = journal;
    this.#kind = kind;
    this.#dueAt = dueAt;
    for (const entry of entries) if (entry.kind === kind) this.#values.set(entry.key, entry.value as T);
  }

  get size(): number {
    return this.#values.size;
  }

  get(key: string): T | undefined {
    return this.#values.get(key);
  }

  keys(): IterableIterator<string> {
    return this.#values.keys();
  }

  values(): IterableIterator<T> {
    return this.#values.values();
  }

  set(key: string, value: T): void {
    this.#values.set(key, value);
    this.#journal.put(this.#kind, key, value, this.#dueAt?.(value));
  }

  /** Takes in a value that somebody else has committed, or with `undefined` its deletion. */
  adopt(key: string, value: T | undefined): void {
    if (value === undefined) this.#values.delete(key);
    else this.#values.set(key, value);
  }

  delete(key: string): void {
    if (this.#values.delete(key)) this.#journal.delete(this.#kind, key);
  }
}

/** A single entry, which is `initial` until it is set. */
export class Cell<T> {
  readonly #journal: Journal;
  readonly #kind: string;
  readonly #initial: T;
  readonly #dueAt: ((value: T) => number) | undefined;
  #value: T | undefined;

  constructor({ journal, entries }: Stored, kind: LoadedKind, initial: T, dueAt?: (value: T) => number) {
    this.#journal = journal;
    this.#kind = kind;
    this.#initial = initial;
    this.#dueAt = dueAt;
    this.#value = entries.find((entry) => entry.kind === kind && entry.key === '')?.value as T | undefined;
  }

  get value(): T {
    return this.#value ?? this.#initial;
  }

  set(value: T): void {
    this.#value = value;
    this.#journal.put(this.#kind, '', value, this.#dueAt?.(value));
  }

  update(changes: Partial<T>): void {
    this.set({ ...this.value, ...changes });
  }

  reset(): void {
    if (this.#value === undefined) return;
    this.#value = undefined;
    this.#journal.delete(this.#kind, '');
  }
}
