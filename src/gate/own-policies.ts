import { EarshotError } from '../core/errors.js';
import { validate } from '../core/validate.js';
import { longestDelay, nameOf } from './behaviors.js';
import type { GateMemory } from './memory.js';
import { type Allowance, BEHAVIORS, type Policy, policySchema } from './policy.js';

const KEY = 'policies';

const REFUSED = 'The policy was not set';

/** The policies that agents have set for themselves, within what the host allows. */
export class OwnPolicies {
  readonly allowance: Required<Allowance>;
  readonly #memory: GateMemory;

  constructor(memory: GateMemory, allowance: Allowance = {}) {
    const { max = 20, behaviors = [...BEHAVIORS], maxDelayMs = 60 * 60_000, addressed = false } = allowance;
    this.allowance = { max, behaviors, maxDelayMs, addressed };
    this.#memory = memory;
  }

  /** What the host has stopped allowing stays stored and does not apply. */
  of(agentName: string): Policy[] {
    return this.#stored(agentName)
      .filter((policy) => !this.#objection(policy))
      .slice(0, this.allowance.max);
  }

  set(agentName: string, given: Policy): void {
    const policy = validate(policySchema, given, 'invalid-input', REFUSED);
    const policies = this.#stored(agentName);
    const index = policies.findIndex(({ name }) => name === policy.name);
    const full = this.of(agentName).filter(({ name }) => name !== policy.name).length >= this.allowance.max;
    const objection = full
      ? `the host allows ${this.allowance.max} policies. Remove one first`
      : this.#objection(policy);
    if (objection) throw new EarshotError('invalid-input', `${REFUSED}: ${objection}.`);
    this.#memory.set(agentName, KEY, index < 0 ? [...policies, policy] : policies.with(index, policy));
  }

  remove(agentName: string, name: string): boolean {
    const stored = this.#stored(agentName);
    const rest = stored.filter((policy) => policy.name !== name);
    if (rest.length < stored.length) this.#memory.set(agentName, KEY, rest);
    return rest.length < stored.length;
  }

  #stored(agentName: string): readonly Policy[] {
    return (this.#memory.all(agentName).get(KEY) as Policy[] | undefined) ?? [];
  }

  #objection({ behavior }: Policy): string | undefined {
    const { behaviors, maxDelayMs } = this.allowance;
    if (!behaviors.includes(nameOf(behavior)))
      return `the host allows only these behaviors: ${behaviors.join(', ') || 'none'}`;
    if (longestDelay(behavior) <= maxDelayMs) return undefined;
    return `it could hold a wake for ${longestDelay(behavior)} ms, and the host allows ${maxDelayMs}. Lower maxWait or perMs`;
  }
}
