import { Alarm, type Clock } from '../core/clock.js';
import type { Locus } from '../core/destination.js';
import type { Inbox } from './inbox.js';
import { type Stored, Table } from './table.js';
import { markedWake, newNotice } from './writes.js';

export interface Timer {
  /** Setting a timer replaces the one with its id. */
  id: string;
  dueAt: number;
  notice: string;
  reason: string;
  locus?: Locus;
}

/** A conversation's durable timers. A fired timer's removal, its notice and its wake are one commit. */
export class Timers {
  readonly #table: Table<Timer>;
  readonly #clock: Clock;
  readonly #inbox: Inbox;
  readonly #alarm: Alarm;
  #running = false;

  constructor(stored: Stored, clock: Clock, inbox: Inbox, onFired: () => void) {
    this.#table = new Table<Timer>(stored, 'timer', (timer) => timer.dueAt);
    this.#clock = clock;
    this.#inbox = inbox;
    this.#alarm = new Alarm(clock, () => {
      this.#fire();
      onFired();
    });
  }

  get next(): number {
    let next = Infinity;
    for (const timer of this.#table.values()) next = Math.min(next, timer.dueAt);
    return next;
  }

  set(timer: Timer): void {
    this.#table.set(timer.id, timer);
    if (this.#running) this.#alarm.set(this.next);
  }

  /** Returns a function that puts the timer with this id back as it is now, set or not. */
  checkpoint(id: string): () => void {
    const timer = this.#table.get(id);
    return () => {
      if (timer) this.#table.set(id, timer);
      else this.#table.delete(id);
      if (this.#running) this.#alarm.set(this.next);
    };
  }

  /** Fires those that came due while the conversation was not loaded. */
  start(): void {
    this.#running = true;
    this.#fire();
  }

  stop(): void {
    this.#running = false;
    this.#alarm.set(Infinity);
  }

  #fire(): void {
    const now = this.#clock.now();
    const due = [...this.#table.values()].filter((timer) => timer.dueAt <= now);
    for (const timer of due.sort((a, b) => a.dueAt - b.dueAt)) {
      this.#table.delete(timer.id);
      const notice = newNotice(timer.notice, now, timer.locus);
      this.#inbox.accept(notice, markedWake(timer.reason, notice, timer.locus));
    }
    this.#alarm.set(this.next);
  }
}
