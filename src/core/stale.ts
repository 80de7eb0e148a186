import type { Peers } from './peers.js';

/** A copy in memory of some entries. A key is JSON. */
export interface Copy<Key> {
  /** Every key that the copy or the store has. */
  list(): Promise<Key[]>;
  read(key: Key): Promise<unknown>;
  adopt(key: Key, value: unknown): void;
}

/**
 * The entries of a copy that other processes have changed, until they are read again. One that this process is
 * writing is read only after that write, so whichever was committed last ends up in every copy.
 */
export class Stale<Key> {
  readonly #copy: Copy<Key>;
  readonly #shared: boolean;
  readonly #keys = new Map<string, Key>();
  readonly #writing = new Map<string, number>();
  /** The keys being read, less those that have been written since. */
  readonly #reading = new Set<string>();
  /** Letters were lost, so any entry may have changed. */
  #all = false;
  #last: Promise<unknown> = Promise.resolve();

  constructor(peers: Peers | undefined, copy: Copy<Key>) {
    this.#copy = copy;
    this.#shared = peers !== undefined;
    peers?.keepFresh(() => this.after(() => this.#refresh()));
    peers?.on('beat', () => this.add([]));
    peers?.on('lapsed', () => {
      this.#all = true;
    });
  }

  add(keys: readonly Key[]): void {
    for (const key of keys) this.#keys.set(JSON.stringify(key), key);
    // After a failure the keys stay, for the next beat.
    if (this.#all || this.#keys.size > 0) this.after(() => this.#refresh()).catch(() => {});
  }

  beginWrite(key: Key): void {
    if (!this.#shared) return;
    const id = JSON.stringify(key);
    this.#writing.set(id, (this.#writing.get(id) ?? 0) + 1);
    this.#reading.delete(id);
  }

  /** A write that is not `kept` may have been committed all the same. */
  endWrite(key: Key, kept: boolean): void {
    if (!this.#shared) return;
    const id = JSON.stringify(key);
    const others = (this.#writing.get(id) ?? 1) - 1;
    if (others > 0) this.#writing.set(id, others);
    else this.#writing.delete(id);
    if (!kept || this.#keys.has(id)) this.add([key]);
  }

  /** Runs `read` after the reads before it, so that an older value never replaces a newer. */
  after(read: () => Promise<void>): Promise<void> {
    const reading = this.#last.then(read, read);
    this.#last = reading;
    return reading;
  }

  async #refresh(): Promise<void> {
    if (this.#all) {
      for (const key of await this.#copy.list()) this.#keys.set(JSON.stringify(key), key);
      this.#all = false;
    }
    const due = [...this.#keys].filter(([id]) => !this.#writing.has(id));
    for (const read of await Promise.allSettled(due.map(([id, key]) => this.#read(id, key))))
      if (read.status === 'rejected') throw read.reason;
  }

  async #read(id: string, key: Key): Promise<void> {
    this.#keys.delete(id);
    this.#reading.add(id);
    try {
      const value = await this.#copy.read(key);
      if (this.#reading.has(id)) this.#copy.adopt(key, value);
      else this.#keys.set(id, key);
    } catch (error) {
      this.#keys.set(id, key);
      throw error;
    } finally {
      this.#reading.delete(id);
    }
  }
}
