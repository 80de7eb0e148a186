import type { WritesQuery } from '../core/store.js';

/** How many items pass `test`, in a list that has all of those first. */
export function countWhile<T>(items: readonly T[], test: (item: T) => boolean): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    const item = items[middle];
    if (item !== undefined && test(item)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** One page, from a page of each of several queues. */
export function pageOf<T extends { seq: number }>(
  candidates: T[],
  { order, limit }: Pick<WritesQuery, 'order' | 'limit'>,
): T[] {
  return candidates.sort((a, b) => (order === 'oldest' ? a.seq - b.seq : b.seq - a.seq)).slice(0, limit);
}
