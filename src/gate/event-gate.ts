import { after, type Clock, systemClock } from '../core/clock.js';
import type { Destination } from '../core/destination.js';
import { anyGlob } from '../core/glob.js';
import { clampSelfWake } from '../core/self-wake.js';
import { AMBIENT, closeTags, FROM_SELF } from '../core/tags.js';
import { plural, quoted, timestamp } from '../core/text.js';
import { validate } from '../core/validate.js';
import { Behaviors } from './behaviors.js';
import { defaultVerdict, type GateEvent, type GateVerdict } from './event.js';
import { Candidate, matches } from './match.js';
import { type GateMemory, volatileMemory } from './memory.js';
import { OwnPolicies } from './own-policies.js';
import { type Allowance, type GateConfig, gateConfig, type Policy } from './policy.js';
import { PolicyFile } from './policy-file.js';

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
  /** Keeps counts and the agents' own policies across restarts. */
  memory?: GateMemory;
  /** Told of a broken policy file. Without it, that is a process warning. */
  report?(error: Error): void;
}

/** The policies that apply to one agent, in the order in which they are tried. */
export interface GateStatus {
  host: Policy[];
  own: Policy[];
  default: string;
  allowed: Required<Allowance>;
}

export const SELF_WAKE_REASON = 'your self-wake timer';

/** Decides which writes earn a wake, and keeps the self-wake timer. */
export class EventGate {
  /** The framework's clock, on which a verdict's `notBefore` is an instant. */
  protected readonly clock: Clock;
  readonly #hooks: GateHooks;
  readonly #config: GateConfig;
  readonly #behaviors: Behaviors;
  readonly #own: OwnPolicies;
  readonly #file: PolicyFile | undefined;
  readonly #timers = new Map<string, () => void>();

  constructor(hooks: GateHooks, config: GateConfig = {}) {
    const {
      clock = systemClock,
      memory = volatileMemory(),
      report = (error) => process.emitWarning(error),
    } = hooks;
    this.#hooks = hooks;
    this.#config = validate(gateConfig, config, 'invalid-option', 'The gate was not created');
    this.clock = clock;
    this.#behaviors = new Behaviors(memory);
    this.#own = new OwnPolicies(memory, this.#config.agentPolicies);
    this.#file = config.file === undefined ? undefined : new PolicyFile(config.file, memory, report);
  }

  /** Checks the policy file and watches it. The framework calls this once its store is open. */
  open(): void {
    this.#file?.start();
  }

  /** Override to decide wakes in code. A write that earns no wake is still heard at the next turn. */
  evaluate(given: GateEvent): GateVerdict {
    const event = { ...given, tags: closeTags(given.tags) };
    const candidate = new Candidate(event);
    const file = this.#file?.current;
    const decide = (owner: string, policies: readonly Policy[] = []) => {
      const policy = policies.find((each) => matches(each, candidate));
      return policy && this.#behaviors.verdict(policy, owner, event, this.clock.now());
    };
    // Only the host may have an agent woken by its own messages, since that can go on for ever.
    const ownApply =
      !event.tags.includes(FROM_SELF) && (this.#own.allowance.addressed || event.tags.includes(AMBIENT));
    return (
      decide('host', this.#config.policies) ??
      decide('file', file?.policies) ??
      (ownApply ? decide('agent', this.#own.of(event.agent)) : undefined) ??
      defaultVerdict(event, file?.default ?? this.#config.default)
    );
  }

  describe(agentName: string): GateStatus {
    const file = this.#file?.current;
    const host = [...(this.#config.policies ?? []), ...(file?.policies ?? [])];
    return structuredClone({
      host: host.filter(({ match }) => anyGlob(match.agent ?? '*')(agentName)),
      own: this.#own.of(agentName),
      default:
        file?.default ??
        this.#config.default ??
        'ambient messages wait for the next turn, and all else wakes',
      allowed: this.#own.allowance,
    });
  }

  /** Adds or replaces one of an agent's own policies. It throws if the host does not allow it. */
  setOwnPolicy(agentName: string, policy: Policy): void {
    this.#own.set(agentName, policy);
  }

  /** Returns whether there was one. */
  removeOwnPolicy(agentName: string, name: string): boolean {
    return this.#own.remove(agentName, name);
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
    const now = this.clock.now();
    const why = reason ? ` Your reason: ${quoted(reason, 1000)}` : '';
    const notice = `[self-wake] At ${timestamp(now)} you asked to be woken in ${plural(armed, 'second')}.${why}`;
    const wake = { ...where, dueAt: now + armed * 1000, notice };
    if (this.#hooks.setSelfWake) this.#hooks.setSelfWake(agentName, wake);
    else this.#keepInMemory(agentName, wake);
    return armed;
  }

  dispose(): void {
    this.#file?.stop();
    for (const cancel of this.#timers.values()) cancel();
    this.#timers.clear();
  }

  #keepInMemory(agentName: string, { dueAt, notice, ...placement }: SelfWake): void {
    const key = JSON.stringify([agentName, placement.conversation]);
    this.#timers.get(key)?.();
    const cancel = after(this.clock, dueAt - this.clock.now(), () => {
      this.#timers.delete(key);
      this.#hooks.addMessage(agentName, notice, placement);
      this.#hooks.requestInference(agentName, SELF_WAKE_REASON, placement);
    });
    this.#timers.set(key, cancel);
  }
}
