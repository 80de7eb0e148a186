import { Alarm, type Clock } from '../core/clock.js';
import type { Locus } from '../core/destination.js';
import type { Inbox } from './inbox.js';
import { TIMER_KIND } from './state.js';
import { type Stored, Table } from './table.js';
import { markedWake, newNotice } from './writes.js';

export type Timing = { at: number } | { everyMs: number } | { cron: string; timeZone: string };

export interface Schedule {
  name: string;
  owner: 'host' | 'agent';
  timing: Timing;
  message: string;
  /** The name of the host's check that decides whether a firing wakes the agent. */
  check?: string;
  /** The notice of its last firing. */
  lastWrite?: string;
}

/** Setting a timer replaces the one with its id. */
export type Timer = { id: string; dueAt: number; locus?: Locus } & (
  | { kind: 'notice'; notice: string; reason: string }
  | { kind: 'schedule'; schedule: Schedule }
);

export type ScheduleTimer = Extract<Timer, { kind: 'schedule' }>;

export interface TimerHooks {
  fired(): void;
  /** The timer stays, and is not due again, until it is replaced or cancelled. */
  scheduleDue(timer: ScheduleTimer): void;
}

/** A conversation's durable timers. A fired timer's removal, its notice and its wake are one commit. */
export class Timers {
  readonly #table: Table<Timer>;
  readonly #clock: Clock;
  readonly #inbox: Inbox;
  readonly #hooks: TimerHooks;
  readonly #alarm: Alarm;
  readonly #handedOn = new WeakSet<Timer>();
  #running = false;

  constructor(stored: Stored, clock: Clock, inbox: Inbox, hooks: TimerHooks) {
    this.#table = new Table<Timer>(stored, TIMER_KIND, (timer) => timer.dueAt);
    this.#clock = clock;
    this.#inbox = inbox;
    this.#hooks = hooks;
    this.#alarm = new Alarm(clock, () => {
      this.#fire();
      hooks.fired();
    });
  }

  get next(): number {
    let next = Infinity;
    for (const timer of this.values()) if (!this.#handedOn.has(timer)) next = Math.min(next, timer.dueAt);
    return next;
  }

  get(id: string): Timer | undefined {
    return this.#table.get(id);
  }

  values(): IterableIterator<Timer> {
    return this.#table.values();
  }

  set(timer: Timer): void {
    const replaced = this.get(timer.id);
    this.#table.set(timer.id, timer);
    this.#rearm(replaced, timer.dueAt);
  }

  cancel(id: string): void {
    const cancelled = this.get(id);
    this.#table.delete(id);
    this.#rearm(cancelled, Infinity);
  }

  /** Returns a function that puts the timer with this id back as it is now, set or not. */
  checkpoint(id: string): () => void {
    const timer = this.get(id);
    return () => (timer ? this.set(timer) : this.cancel(id));
  }

  /** Writes a timer's notice with its wake, and returns their id. */
  ring(text: string, reason: string, locus: Locus | undefined): string {
    const notice = newNotice(text, this.#clock.now(), locus);
    this.#inbox.accept(notice, markedWake(reason, notice, locus));
    return notice.id;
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

  /** Looks at every timer only if the alarm may have been set for the one that has gone. */
  #rearm(gone: Timer | undefined, dueAt: number): void {
    if (!this.#running) return;
    if (gone && !this.#handedOn.has(gone) && gone.dueAt <= this.#alarm.at) this.#alarm.set(this.next);
    else this.#alarm.setNoLaterThan(dueAt);
  }

  #fire(): void {
    const now = this.#clock.now();
    const due = [...this.values()].filter((timer) => timer.dueAt <= now && !this.#handedOn.has(timer));
    for (const timer of due.sort((a, b) => a.dueAt - b.dueAt)) {
      if (timer.kind === 'schedule') {
        this.#handedOn.add(timer);
        this.#hooks.scheduleDue(timer);
      } else {
        this.#table.delete(timer.id);
        this.ring(timer.notice, timer.reason, timer.locus);
      }
    }
    this.#alarm.set(this.next);
  }
}
