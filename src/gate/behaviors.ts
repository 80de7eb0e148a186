import type { GateEvent, GateVerdict } from './event.js';
import type { GateMemory } from './memory.js';
import type { Behavior, BehaviorName, Policy, PolicyKey } from './policy.js';

/** What a policy has counted for one key. After `expires` it is as good as forgotten. */
type Count = { expires: number } & ({ grants: number[] } | { seen: number });

const COUNT = 'count ';

/** A sample's count for a key that has been quiet this long starts again. */
const SAMPLE_MEMORY_MS = 30 * 24 * 60 * 60_000;

/** A debounce with no longest wait of its own still must not hold a busy room's messages for ever. */
const maxWaitOf = ({ debounce, maxWait }: { debounce: number; maxWait?: number }) => maxWait ?? debounce * 10;

export function nameOf(behavior: Behavior): BehaviorName {
  if (typeof behavior === 'string') return behavior;
  if ('debounce' in behavior) return 'debounce';
  return 'rate_limit' in behavior ? 'rate_limit' : 'passive_sample';
}

export function longestDelay(behavior: Behavior): number {
  if (typeof behavior === 'string' || 'passive_sample' in behavior) return 0;
  return 'debounce' in behavior ? maxWaitOf(behavior) : behavior.rate_limit.perMs;
}

/** Gives the verdicts of policies, and keeps their counts. */
export class Behaviors {
  readonly #memory: GateMemory;
  readonly #untilSweep = new Map<string, number>();

  constructor(memory: GateMemory) {
    this.#memory = memory;
  }

  /** `owner` keeps apart the counts of policies that have one name and come from different places. */
  verdict({ name: policy, behavior }: Policy, owner: string, event: GateEvent, now: number): GateVerdict {
    if (typeof behavior === 'string') return { trigger: behavior === 'always', policy };
    const keyFor = (key: PolicyKey = 'channel') => JSON.stringify([owner, policy, ...groupOf(key, event)]);

    if ('debounce' in behavior) {
      const maxWait = maxWaitOf(behavior);
      const debounce = { group: keyFor(behavior.key), policy, maxWait };
      return { trigger: true, notBefore: now + Math.min(behavior.debounce, maxWait), policy, debounce };
    }

    if ('passive_sample' in behavior) {
      const { every, key } = behavior.passive_sample;
      const count = this.#read(event.agent, keyFor(key), now);
      const seen = ((count && 'seen' in count ? count.seen : 0) + 1) % every;
      this.#write(event.agent, keyFor(key), { seen, expires: now + SAMPLE_MEMORY_MS }, now);
      return { trigger: seen === 0, policy };
    }

    // A wake over the limit is held and never dropped. All that are held share the next free slot, and so one turn.
    const { max, perMs, key } = behavior.rate_limit;
    const count = this.#read(event.agent, keyFor(key), now);
    // A slot further off than one period was given before the policy was changed.
    const grants = (count && 'grants' in count ? count.grants : []).filter(
      (at) => Math.abs(at - now) <= perMs,
    );
    const latest = grants.at(-1) ?? now;
    if (latest > now) return { trigger: true, notBefore: latest, policy };
    const slot = Math.max(now, (grants.at(-max) ?? -Infinity) + perMs);
    this.#write(
      event.agent,
      keyFor(key),
      { grants: [...grants, slot].slice(-max), expires: slot + perMs },
      now,
    );
    return slot > now ? { trigger: true, notBefore: slot, policy } : { trigger: true, policy };
  }

  #read(agent: string, key: string, now: number): Count | undefined {
    const count = this.#memory.all(agent).get(COUNT + key) as Count | undefined;
    return count && count.expires > now ? count : undefined;
  }

  /** Expired counts are swept once there have been as many writes as there are counts, so each write pays for one. */
  #write(agent: string, key: string, count: Count, now: number): void {
    this.#memory.set(agent, COUNT + key, count);
    const untilSweep = this.#untilSweep.get(agent) ?? 0;
    this.#untilSweep.set(agent, untilSweep - 1);
    if (untilSweep > 0) return;
    const all = this.#memory.all(agent);
    for (const [other, value] of all) {
      if (other.startsWith(COUNT) && (value as Count).expires <= now)
        this.#memory.set(agent, other, undefined);
    }
    this.#untilSweep.set(agent, all.size);
  }
}

function groupOf(key: PolicyKey, { serverId, channelId, threadId, author }: GateEvent): unknown[] {
  const groups = {
    channel: [serverId, channelId, threadId],
    author: [serverId, author?.id],
    server: [serverId],
    all: [],
  };
  return groups[key];
}
