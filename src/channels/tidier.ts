import type { Cluster } from '../core/cluster.js';
import type { Runtime } from '../core/runtime.js';
import type { Listings } from './listings.js';

/**
 * Removes what processes that have gone said of their servers: once this one runs the server in their place, or once
 * nobody has for `serverAwayMs`.
 */
export class Tidier {
  readonly #runtime: Runtime;
  readonly #cluster: Cluster;
  readonly #listings: Listings;

  constructor(runtime: Runtime, cluster: Cluster, listings: Listings) {
    this.#runtime = runtime;
    this.#cluster = cluster;
    this.#listings = listings;
  }

  tidy(): void {
    const suspects = new Set(this.#chores().map(({ process }) => process));
    if (suspects.size === 0) return;
    // A process that has only just started is absent from an old list too. After a failure, the next beat tries again.
    this.#cluster.receive().then(
      () => {
        for (const { process, run } of this.#chores()) if (suspects.has(process)) run();
      },
      () => {},
    );
  }

  #chores(): { process: string; run(): void }[] {
    const { clock, limits } = this.#runtime;
    const listings = this.#listings;
    return listings.serverIds().flatMap((serverId) => {
      const all = [...listings.of(serverId)];
      const replaced = listings.holders(serverId)[0] === this.#cluster.self;
      if (!replaced && all.some(([process]) => listings.lives(process))) return [];
      const described = all.some(([, { description }]) => description);
      return all.flatMap(([process, { description }]) => {
        if (listings.lives(process)) return [];
        const since = description?.awaySince;
        const forgotten = !described || (since !== undefined && clock.now() - since >= limits.serverAwayMs);
        if (replaced || forgotten) return { process, run: () => listings.remove(serverId, process) };
        if (!description || since !== undefined) return [];
        const value = { ...description, awaySince: clock.now() };
        return { process, run: () => listings.write({ serverId, process, value }) };
      });
    });
  }
}
