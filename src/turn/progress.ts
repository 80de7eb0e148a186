import type { Progress } from '../agent/asks.js';
import type { Conversation } from '../agent/conversation.js';
import type { Locus } from '../core/destination.js';
import { isBlank } from '../core/text.js';

/** Between the prose of two rounds in the answer to an `ask`. */
export const ROUND_BREAK = '\n\n';

/** A line that begins with two arrows, or could still turn out to. */
const MAYBE_MARKER = /(^|\n)[ \t]*>(>|$)/;

/** Streams a turn to the callers of its `ask`. The deltas that are not retracted add up to the answer. */
export class ProgressFeed {
  readonly #conversation: Conversation;
  readonly #askId: string | undefined;
  /** What this round has streamed, and what it keeps back because it may be meant for a channel. */
  #sent = '';
  #withheld = '';
  #frozen = false;
  /** What was streamed since a delta last needed to know about its line, after one character for all before. */
  #tail = '';
  /** The answer as of the last round, from which a caller who joins late catches up. */
  #answer: string;

  constructor(conversation: Conversation, locus: Locus, said: readonly { text: string }[]) {
    this.#conversation = conversation;
    this.#askId = locus.kind === 'ask' ? locus.id : undefined;
    this.#answer = said.map(({ text }) => text).join(ROUND_BREAK);
  }

  get #lead(): string {
    return this.#answer ? ROUND_BREAK : '';
  }

  delta(text: string): void {
    if (this.#askId === undefined || this.#frozen || text === '') return;
    let clear = this.#withheld + text;
    this.#withheld = '';
    if (clear.includes('>')) {
      // One character stands for the line so far: whether it is blank is all that matters.
      const line = this.#lineIsBlank() ? ' ' : '.';
      const marker = MAYBE_MARKER.exec(line + clear);
      if (marker) {
        const at = Math.max(0, marker.index - 1);
        this.#frozen = marker[2] === '>';
        this.#withheld = clear.slice(at);
        clear = clear.slice(0, at);
      }
    }
    if (clear) this.#send(clear);
  }

  /** Ends a round. `text` is what it turned out to have said to the caller. */
  settle(text: string): void {
    if (text.slice(0, this.#sent.length) !== this.#sent) {
      this.tell({ type: 'retract', text: this.#lead + this.#sent });
      this.#sent = '';
    }
    if (text.length > this.#sent.length) this.#send(text.slice(this.#sent.length));
    if (text) this.#answer += this.#lead + text;
    this.#tail = '';
    this.#sent = '';
    this.#withheld = '';
    this.#frozen = false;
  }

  tell(progress: Progress): void {
    if (this.#askId === undefined) return;
    for (const caller of this.#conversation.asks.callersOf(this.#askId) ?? []) {
      if (!caller.onProgress) continue;
      if (caller.following !== this) {
        caller.following = this;
        const missed = this.#answer + (this.#sent && this.#lead + this.#sent);
        if (missed) caller.onProgress({ type: 'delta', text: missed });
      }
      caller.onProgress(progress);
    }
  }

  #send(text: string): void {
    this.tell({ type: 'delta', text: this.#sent ? text : this.#lead + text });
    this.#sent += text;
    this.#tail += text;
  }

  #lineIsBlank(): boolean {
    const blank = isBlank(this.#tail.slice(this.#tail.lastIndexOf('\n') + 1));
    this.#tail = blank ? '' : '.';
    return blank;
  }
}
