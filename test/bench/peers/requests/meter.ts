import { answersIn } from '../../replay/script.js';
import type { Part } from './model.js';

/** Counts what a runtime sends to the model and to the rooms, in the same way for each. */
export class Meter {
  requests = 0;
  inputBytes = 0;
  uncachedBytes = 0;
  /** Answers that were given before, or that went to another room than their question's. */
  strays = 0;
  readonly open = new Map<number, string>();
  #previous: readonly Part[] = [];

  /** A request made `aside`, such as one for a summary, finds no cache and leaves the conversation's in place. */
  requested(parts: readonly Part[], aside = false): void {
    this.requests++;
    let cached = !aside;
    for (const [at, { kind, text }] of parts.entries()) {
      cached &&= this.#previous[at]?.kind === kind && this.#previous[at].text === text;
      const bytes = Buffer.byteLength(text);
      this.inputBytes += bytes;
      if (!cached) this.uncachedBytes += bytes;
    }
    if (!aside) this.#previous = parts;
  }

  posted(room: string, text: string): void {
    for (const number of answersIn(text)) {
      if (this.open.get(number) === room) this.open.delete(number);
      else this.strays++;
    }
  }
}
