import { basename, dirname } from 'node:path';

/** All tests, each next one being that which reaches the most that earlier ones did not, for its cost. */
export function byVariety({ costs, coverage }) {
  const weights = [];
  const left = new Map(
    Object.keys(costs).map((test) => [test, Object.keys(coverage[test] ?? {}).map(Number)]),
  );
  const worth = (test) =>
    left.get(test).reduce((sum, id) => sum + (weights[id] ?? 1), 0) / (costs[test].ms + 10);
  const order = [];
  while (left.size > 0 && order.length < 200) {
    const [best] = sortedBy([...left.keys()], worth);
    for (const id of left.get(best)) weights[id] = (weights[id] ?? 1) / 4;
    left.delete(best);
    order.push(best);
  }
  return [...order, ...left.keys()];
}

/** The tests that reach a mutant, likeliest killer first. Four guesses take turns. */
export function likeliestFirst(mutant, tests, { costs, coverage, reach, variety }, history) {
  const { killer, passed } = history.of(mutant);
  const nearby = Array.from({ length: 61 }, (_, index) => Number(mutant.id) + index - 30);
  const rarity = (test) => nearby.reduce((sum, id) => sum + (coverage[test]?.[id] ? 1 / reach[id] : 0), 0);
  const folder = `test/${basename(dirname(mutant.fileName))}/`;
  const reaching = new Set(tests);
  const untried = (test) => reaching.has(test) && !passed.has(test);
  const byRarity = sortedBy(tests.filter(untried), (test) => rarity(test) / (costs[test].ms + 10));
  const guesses = [
    history.killersNear(mutant).filter(untried),
    byRarity,
    byRarity.filter((test) => costs[test].name.startsWith(folder)),
    variety.filter(untried),
  ];
  const mixed = byRarity.flatMap((_, index) => guesses.map((guess) => guess[index]));
  return [...new Set([killer, ...mixed, ...tests])].filter((test) => reaching.has(test));
}

/** Highest first. */
function sortedBy(items, score) {
  return items
    .map((item) => ({ item, score: score(item) }))
    .sort((a, b) => b.score - a.score)
    .map(({ item }) => item);
}
