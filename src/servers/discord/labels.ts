import { head } from '../../core/text.js';

/** One word, without the `.` and `@` that join a label's parts. */
export const slug = (name: string): string =>
  head(name.toLowerCase().replace(/[^\p{L}\p{M}\p{N}_]+/gu, '-'), 35).replace(/^-|-$/g, '') || 'unnamed';

/** Labels each id with the first of its `choices` that is no other's choice too, or else with its id attached. */
export function uniqueLabels(choices: ReadonlyMap<string, readonly string[]>): Map<string, string> {
  const claims = new Map<string, number>();
  for (const label of [...choices.values()].flat()) claims.set(label, (claims.get(label) ?? 0) + 1);
  return new Map(
    [...choices].map(([id, labels]) => [
      id,
      labels.find((label) => claims.get(label) === 1) ?? `${labels[0]}~${id}`,
    ]),
  );
}
