import { EarshotError } from '../core/errors.js';
import type { Usage } from '../core/membrane.js';
import { timestamp } from '../core/text.js';
import type { Agent } from './agent.js';

const DAY = 24 * 60 * 60_000;

/** Days are those of UTC. */
const dayOf = (at: number) => Math.floor(at / DAY);

/** What keeps an agent from making any request, and until when. */
export interface Brake {
  until: number;
  refusal(): EarshotError;
}

export function tokensToday(agent: Agent, now: number): number {
  const spent = agent.shared.get('spent', agent.name, '');
  // A clock that is set back must not refill the budget.
  return spent && spent.day >= dayOf(now) ? spent.tokens : 0;
}

/** Counts a request against the day's budget, where there is one. Returns whether that used it up. */
export function charge(agent: Agent, { inputTokens, outputTokens }: Usage, now: number): boolean {
  const { tokensPerDay } = agent.limits;
  if (tokensPerDay === Infinity) return false;
  const before = tokensToday(agent, now);
  const tokens = before + inputTokens + outputTokens;
  const day = Math.max(dayOf(now), agent.shared.get('spent', agent.name, '')?.day ?? 0);
  agent.shared.set('spent', agent.name, '', { day, tokens });
  return before < tokensPerDay && tokens >= tokensPerDay;
}

/** A membrane's count is believed only if it is a count. */
export const isCounted = (usage: Usage | undefined): usage is Usage =>
  usage !== undefined &&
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
