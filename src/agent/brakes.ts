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

/** What all processes have spent today. A clock that is set back must not refill the budget. */
function spentToday({ shared, name }: Agent, now: number): { day: number; tokens: number } {
  const counts = [...shared.all('spent', name).values()];
  const day = counts.reduce((latest, count) => Math.max(latest, count.day), dayOf(now));
  return { day, tokens: counts.reduce((sum, count) => sum + (count.day === day ? count.tokens : 0), 0) };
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
    const { day, tokens: before } = spentToday(this.#agent, now);
    for (const [key, count] of shared.all('spent', name))
      if (count.day < day) shared.set('spent', name, key, undefined);
    const own = `${day} ${shared.writer}`;
    shared.set('spent', name, own, { day, tokens: (shared.get('spent', name, own)?.tokens ?? 0) + cost });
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
  const spent = limits.tokensPerDay === Infinity ? undefined : spentToday(agent, now);
  if (!spent || spent.tokens < limits.tokensPerDay) return undefined;
  const until = (spent.day + 1) * DAY;
  const message = `Agent "${name}" has used its ${limits.tokensPerDay} tokens for the day (tokensPerDay), so it makes no request until ${timestamp(until)}.`;
  return { until, refusal: () => new EarshotError('over-budget', message) };
}
