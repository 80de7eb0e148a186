import type { Write } from '../core/records.js';
import type { Store, Unread, UnreadQuery } from '../core/store.js';
import type { Journal } from './journal.js';
import { lighten, type Wake, type Wakes } from './wakes.js';

/** The writes that no request has seen. They stay in the store, so a backlog costs no memory. */
export class Inbox {
  readonly #journal: Journal;
  readonly #store: Store;
  readonly #wakes: Wakes;
  /** How many changes this conversation has made to it, and how many of those are durable. */
  #changes = 0;
  #committed = 0;
  /** Those who wait for the lock, while somebody has it. */
  #line: (() => void)[] | undefined;

  constructor(journal: Journal, store: Store, wakes: Wakes) {
    this.#journal = journal;
    this.#store = store;
    this.#wakes = wakes;
  }

  /** For a write that must share a commit with its cause, such as a notice with the timer that it replaces. */
  accept(write: Write, wake?: Wake): void {
    this.#journal.stage({ op: 'accept', scope: this.#journal.scope, write });
    this.#noteChange();
    if (!wake) return;
    this.#wakes.add(lighten(wake, write));
    this.#wakes.found(write.id, 'unread');
  }

  withdraw(id: string): void {
    this.#journal.stage({ op: 'withdraw', scope: this.#journal.scope, id });
    this.#noteChange();
  }

  /** Placing a write and replacing it exclude each other. Resolves with the function that unlocks. */
  async lock(): Promise<() => void> {
    const line = this.#line;
    if (line) await new Promise<void>((resume) => line.push(resume));
    else this.#line = [];
    let held = true;
    return () => {
      if (!held) return;
      held = false;
      const next = this.#line?.shift();
      if (next) next();
      else this.#line = undefined;
    };
  }

  /** Reads again if this conversation changed its inbox meanwhile, so the answer is safe to place. */
  async read(query: UnreadQuery): Promise<Unread> {
    for (;;) {
      const changes = this.#changes;
      if (this.#committed < changes) await this.#journal.commit();
      const unread = await this.#store.unread(this.#journal.scope, query);
      if (this.#changes === changes) return unread;
    }
  }

  #noteChange(): void {
    this.#changes++;
    this.#journal.afterCommit(() => this.#committed++);
  }
}
