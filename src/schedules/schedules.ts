import type { Conversation } from '../agent/conversation.js';
import type { Schedule, ScheduleTimer } from '../agent/timers.js';
import type { Locus } from '../core/destination.js';
import { failure } from '../core/errors.js';
import type { Origin } from '../core/events.js';
import { guarded } from '../core/guarded.js';
import { quoted, timestamp } from '../core/text.js';
import { firstFiring, nextFiring, wrong } from './timing.js';

/** Runs before a schedule wakes its agent. `true` wakes it, text wakes it with that text, and all else lets it be. */
export type ScheduleCheck = (
  firing: Origin & { schedule: string; signal: AbortSignal },
) => boolean | string | undefined | Promise<boolean | string | undefined>;

const timerId = (owner: Schedule['owner'], name: string) => `schedule ${owner} ${name}`;

/** Schedules are timers that come again. Checks are known by name, so a stored schedule finds its own after a restart. */
export class Schedules {
  readonly #checks: ReadonlyMap<string, ScheduleCheck>;

  constructor(checks: Record<string, ScheduleCheck> = {}) {
    this.#checks = new Map(Object.entries(checks));
  }

  get checkNames(): string[] {
    return [...this.#checks.keys()].sort();
  }

  assertCheck(check: string | undefined): void {
    if (check === undefined || this.#checks.has(check)) return;
    throw wrong(
      `the host has no check named ${quoted(check)}. It has ${this.checkNames.join(', ') || 'none'}`,
    );
  }

  /** Replaces the owner's schedule of that name. Returns when it first fires. */
  set({ timers, runtime }: Conversation, schedule: Schedule, locus: Locus | undefined): number {
    const dueAt = firstFiring(schedule.timing, runtime.clock.now());
    timers.set({ kind: 'schedule', id: timerId(schedule.owner, schedule.name), dueAt, locus, schedule });
    return dueAt;
  }

  list({ timers }: Conversation): ScheduleTimer[] {
    return [...timers.values()].filter((timer) => timer.kind === 'schedule');
  }

  /** Returns whether there was one. */
  cancel({ timers }: Conversation, owner: Schedule['owner'], name: string): boolean {
    const found = timers.get(timerId(owner, name));
    if (found) timers.cancel(found.id);
    return found !== undefined;
  }

  /** However many firings were missed, this is the one that stands for them. */
  async fire(conversation: Conversation, timer: ScheduleTimer): Promise<void> {
    const { timers, wakes, runtime } = conversation;
    const { schedule, dueAt, locus } = timer;
    // While the agent cannot run, one waiting firing is enough.
    const waiting = schedule.lastWrite === undefined ? undefined : wakes.get(schedule.lastWrite);
    const piledUp =
      waiting &&
      !conversation.turn.value?.wakes.includes(waiting.id) &&
      typeof wakes.whereIs(waiting) !== 'number';
    const found =
      !piledUp &&
      (schedule.check === undefined || (await this.#check(conversation, schedule.name, schedule.check)));
    if (conversation.state !== 'active' || timers.get(timer.id) !== timer) return;

    const now = runtime.clock.now();
    let { lastWrite } = schedule;
    if (found) {
      const name = quoted(schedule.name);
      const lines = [`[schedule] ${name}, due at ${timestamp(dueAt)}: ${quoted(schedule.message, Infinity)}`];
      if (found !== true) lines.push(`[schedule] Its check found: ${quoted(found, 10_000)}`);
      lastWrite = timers.ring(lines.join('\n'), `the schedule ${name}`, locus);
    }
    const next = nextFiring(schedule.timing, dueAt, now);
    if (next === undefined) timers.cancel(timer.id);
    else timers.set({ ...timer, dueAt: next, schedule: { ...schedule, lastWrite } });
    conversation.changed();
  }

  /** A check that fails wakes nobody, since it would do so at every firing. The host is told instead. */
  async #check(conversation: Conversation, schedule: string, name: string): Promise<boolean | string> {
    const { runtime, agent, halted, origin } = conversation;
    try {
      const check = this.#checks.get(name);
      if (!check) throw new Error('the checks option no longer has it');
      const found = await guarded(runtime.clock, agent.limits.hookMs, halted, (signal) =>
        check({ ...origin, schedule, signal }),
      );
      return typeof found === 'string' ? found : found === true;
    } catch (cause) {
      conversation.report(
        failure(
          'check-failed',
          `Schedule ${quoted(schedule)} woke nobody, because its check "${name}" failed`,
          cause,
        ),
      );
      return false;
    }
  }
}
