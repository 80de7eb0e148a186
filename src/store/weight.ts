/** Takes from each queue in turn, up to and including the item that brings the total weight to `bound`. */
export function takeWeight<T extends { weight: number }>(queues: readonly Iterable<T>[], bound: number): T[] {
  const taken: T[] = [];
  if (bound <= 0) return taken;
  let total = 0;
  for (const queue of queues) {
    for (const item of queue) {
      taken.push(item);
      total += item.weight;
      if (total >= bound) return taken;
    }
  }
  return taken;
}

/** The same for queues that each run newest first, merged by `seq`. None is read past the bound. */
export function takeNewest<T extends { seq: number; weight: number }>(
  queues: readonly Iterable<T>[],
  bound: number,
): T[] {
  if (queues.length < 2) return takeWeight(queues, bound);
  const merged = queues.flatMap((queue) => takeWeight([queue], bound)).sort((a, b) => b.seq - a.seq);
  return takeWeight([merged], bound);
}
