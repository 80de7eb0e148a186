import { after, type Clock, systemClock } from '../core/clock.js';
import type { Destination } from '../core/destination.js';
import { clampSelfWake } from '../core/self-wake.js';
import type { Author } from '../core/server.js';
import { AMBIENT, closeTags, FROM_SELF } from '../core/tags.js';
import { plural, quoted, timestamp } from '../core/text.js';

/** Where a write went. `addMessage` fills it at once, and `requestInference` takes it to mark the wake. */
export interface WritePlacement {
  agentName?: string;
  writeId?: string;
  /** Set these beforehand to write somewhere other than the main conversation and the agent's `home`. */
  conversation?: string;
  locus?: Destination | 'host';
}

export interface SelfWakeOptions {
  conversation?: string;
  /** Where the woken turn speaks. By default that is the agent's `home`. */
  locus?: Destination | 'host';
  reason?: string;
}

export interface SelfWake extends Omit<SelfWakeOptions, 'reason'> {
  dueAt: number;
  notice: string;
}

export interface GateHooks {
  addMessage(agentName: string, content: string, placement?: WritePlacement): void;
  requestInference(agentName: string, reason: string, after?: WritePlacement): void;
  clock?: Clock;
  /** Keeps a self-wake across restarts. Without it the gate keeps its own timers, in memory. */
  setSelfWake?(agentName: string, wake: SelfWake): void;
}

export interface GateConfig {
  policies?: never[];
  /** For what no policy matches, in place of "ambient defers, all else wakes". */
  default?: 'always' | 'defer';
}

export interface GateEvent {
  agent: string;
  conversation?: string;
  source?: 'message' | 'push';
  text: string;
  /** With the tags that others imply. */
  tags: readonly string[];
  serverId?: string;
  channelId?: string;
  threadId?: string;
  author?: Author;
}

export interface GateVerdict {
  trigger: boolean;
  /** The instant, on the framework's clock, before which the wake starts no turn. */
  notBefore?: number;
  /** The name of what decided, which is stored with the write. */
  policy?: string;
}

export const SELF_WAKE_REASON = 'your self-wake timer';

/** The agent's own messages never wake it, ambient ones wait for its next turn, and all else wakes it. */
export function defaultVerdict({ tags }: GateEvent, otherwise?: GateConfig['default']): GateVerdict {
  if (tags.includes(FROM_SELF)) return { trigger: false, policy: 'from-self' };
  if (otherwise) return { trigger: otherwise === 'always', policy: 'default' };
  return closeTags(tags).includes(AMBIENT)
    ? { trigger: false, policy: 'ambient' }
    : { trigger: true, policy: 'default' };
}

/** Decides which writes earn a wake, and keeps the self-wake timer. */
export class EventGate {
  readonly #hooks: GateHooks;
  readonly #config: GateConfig;
  readonly #clock: Clock;
  readonly #timers = new Map<string, () => void>();

  constructor(hooks: GateHooks, config: GateConfig = {}) {
    this.#hooks = hooks;
    this.#config = config;
    this.#clock = hooks.clock ?? systemClock;
  }

  /** Override to decide wakes in code. A write that earns no wake is still heard at the next turn. */
  evaluate(event: GateEvent): GateVerdict {
    return defaultVerdict(event, this.#config.default);
  }

  /** Floors, clamps to 1–3600, and returns the seconds armed. It replaces that conversation's earlier timer. */
  armSelfWake(agentName: string, seconds: number, options: SelfWakeOptions = {}): number {
    if (typeof seconds !== 'number' || Number.isNaN(seconds)) {
      throw new TypeError(
        `armSelfWake takes a number of seconds and got ${String(seconds)}. No wake was set.`,
      );
    }
    const armed = clampSelfWake(seconds);
    const { reason, ...where } = options;
    const now = this.#clock.now();
    const why = reason ? ` Your reason: ${quoted(reason, 1000)}` : '';
    const notice = `[self-wake] At ${timestamp(now)} you asked to be woken in ${plural(armed, 'second')}.${why}`;
    const wake = { ...where, dueAt: now + armed * 1000, notice };
    if (this.#hooks.setSelfWake) this.#hooks.setSelfWake(agentName, wake);
    else this.#keepInMemory(agentName, wake);
    return armed;
  }

  dispose(): void {
    for (const cancel of this.#timers.values()) cancel();
    this.#timers.clear();
  }

  #keepInMemory(agentName: string, { dueAt, notice, ...placement }: SelfWake): void {
    const key = JSON.stringify([agentName, placement.conversation]);
    this.#timers.get(key)?.();
    const cancel = after(this.#clock, dueAt - this.#clock.now(), () => {
      this.#timers.delete(key);
      this.#hooks.addMessage(agentName, notice, placement);
      this.#hooks.requestInference(agentName, SELF_WAKE_REASON, placement);
    });
    this.#timers.set(key, cancel);
  }
}
