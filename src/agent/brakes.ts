import { inspect } from 'node:util';
import { EarshotError } from '../core/errors.js';
import type { MembraneEvent, Usage } from '../core/membrane.js';
import { timestamp } from '../core/text.js';
import { textTokens } from '../core/tokens.js';
import type { Agent } from './agent.js';

const DAY = 24 * 60 * 60_000;

/** A call's input need not be JSON, and `inspect` never throws on it. */
const WHOLE = { depth: 20, maxArrayLength: null, maxStringLength: null, compact: true };

/** Days are those of UTC. */
const dayOf = (at: number) => Math.floor(at / DAY);

/** What keeps an agent from making any request, and until when. */
export interface Brake {
  until: number;
  refusal(): EarshotError;
}

function tokensToday(agent: Agent, now: number): number {
  const spent = agent.shared.get('spent', agent.name, '');
  // A clock that is set back must not refill the budget.
  return spent && spent.day >= dayOf(now) ? spent.tokens : 0;
}

/** Follows one response for the day's budget, where there is one. A response that breaks off costs tokens too. */
export class Meter {
  readonly #agent: Agent;
  #usage: Usage | undefined;
  /** Absent until the model has sent something. */
  #output: string | undefined;

  constructor(agent: Agent) {
    this.#agent = agent;
  }

  add(event: MembraneEvent): void {
    if (this.#agent.limits.tokensPerDay === Infinity) return;
    this.#output ??= '';
    if (event.type === 'finish') this.#usage = event.usage;
    else if (event.type === 'text' || event.type === 'reasoning') this.#output += event.text;
    else if (event.type === 'tool-call') this.#output += inspect(event.input, WHOLE);
  }

  /** Charges the provider's count, or else an estimate. Returns whether that used the budget up. */
  charge(estimateInput: () => number, now: number): boolean {
    if (this.#output === undefined) return false;
    const { name, shared, limits } = this.#agent;
    const cost = isCounted(this.#usage)
      ? this.#usage.inputTokens + this.#usage.outputTokens
      : estimateInput() + textTokens(this.#output);
    const before = tokensToday(this.#agent, now);
    const day = Math.max(dayOf(now), shared.get('spent', name, '')?.day ?? 0);
    shared.set('spent', name, '', { day, tokens: before + cost });
    return before < limits.tokensPerDay && before + cost >= limits.tokensPerDay;
  }
}

/** A membrane's count is believed only if it is a count. */
const isCounted = (usage: Usage | undefined): usage is Usage =>
  usage != null &&
  usage.inputTokens > 0 &&
  usage.outputTokens >= 0 &&
  Number.isFinite(usage.inputTokens + usage.outputTokens);

/** Checked before each request. */
export function brakeOn(agent: Agent, now: number): Brake | undefined {
  const { name, shared, limits } = agent;
  if (shared.get('stopped', name, '')) {
    return {
      until: Infinity,
      refusal: () =>
        new EarshotError(
          'paused',
          `An operator has paused agent "${name}", so it makes no request until resume is called.`,
        ),
    };
  }
  if (limits.tokensPerDay === Infinity || tokensToday(agent, now) < limits.tokensPerDay) return undefined;
  const until = ((shared.get('spent', name, '')?.day ?? 0) + 1) * DAY;
  const message = `Agent "${name}" has used its ${limits.tokensPerDay} tokens for the day (tokensPerDay), so it makes no request until ${timestamp(until)}.`;
  return { until, refusal: () => new EarshotError('over-budget', message) };
}
