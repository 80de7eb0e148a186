import * as fc from 'fast-check';
import { check } from './check.js';
import { type Logged, transcript } from './log.js';
import { plansFor } from './plan.js';
import { play } from './play.js';

/** How often each fault and feature has occurred. */
export type Coverage = Map<string, number>;

const settings = (seed: number) => ({ seed, numRuns: 1, plugins: [fc.unbiased()] });

export const planOf = async (seed: number) => (await fc.sample(plansFor(seed), settings(seed)))[0];

/** Plays the plan of one seed, and returns what it broke. */
export async function simulate(seed: number, coverage: Coverage = new Map()) {
  const plan = await planOf(seed);
  const log = await play(plan);
  for (const feature of log.map(featureOf)) coverage.set(feature, (coverage.get(feature) ?? 0) + 1);
  return check(plan, log);
}

/** Shrinks a seed's plan to a small one that breaks the same invariant, and tells its story. */
export async function explain(seed: number, invariant: string): Promise<string> {
  let story = `Seed ${seed} did not break "${invariant}" a second time.`;
  const holds = async (plan) => {
    const log = await play(plan);
    const found = check(plan, log).filter((violation) => violation.invariant === invariant);
    if (found.length === 0) return true;
    story = [
      `Seed ${seed} breaks "${invariant}": ${found[0].what}`,
      `Replay it with: npm run simulate -- --from ${seed} --count 1`,
      JSON.stringify(plan),
      transcript(log),
    ].join('\n');
    return false;
  };
  const { plugins, ...rest } = settings(seed);
  // Its failure is the story.
  await fc
    .assert(fc.property(plansFor(seed), holds), { ...rest, plugins: [...plugins, fc.ignoreEqualValues()] })
    .catch(() => {});
  return story;
}

function featureOf(entry: Logged): string {
  const { is, what, kind, fate, how, outcome, reason, resumed, accepted, error } = entry;
  if (is === 'turn') return resumed ? 'turn resumed' : 'turn';
  if (is === 'answer') return error ? 'ask rejected' : 'ask answered';
  if (is === 'receipt' && !accepted) return 'receipt refused';
  if (is === 'error' || is === 'restless') return is;
  return `${is} ${what ?? kind ?? fate ?? how ?? outcome ?? reason ?? ''}`.trim();
}
