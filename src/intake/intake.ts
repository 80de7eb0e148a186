import type { Directory } from '../agent/directory.js';
import type { SharedState } from '../agent/shared-state.js';
import type { Echoes } from '../channels/echoes.js';
import type { ChannelRegistry } from '../channels/registry.js';
import type { Destination } from '../core/destination.js';
import { failure } from '../core/errors.js';
import { FRAMEWORK_SCOPE, type Runtime } from '../core/runtime.js';
import type { Receipt } from '../core/server.js';
import { Batch, type Delivery } from './batch.js';
import { REFUSED } from './inbound.js';

const SEEN = 'seen';

/** The most entrants in one transaction. */
const BATCH = 1000;

/** Anything valid that has come from outside. */
export interface Entrant {
  /** Two with one key are the same. */
  key?: string | undefined;
  /** Present for a channel's message, which may be the echo of an agent's post. */
  message?: { from: Destination; messageId: string } | undefined;
  /** Called once, and not for a duplicate, since a gate counts what it judges. */
  deliveries(postedBy: string | undefined): Delivery[];
}

interface Waiting {
  entrant: Entrant;
  acknowledge(receipt: Receipt): void;
}

interface IntakeParts {
  runtime: Runtime;
  directory: Directory;
  shared: SharedState;
  registry: ChannelRegistry;
  echoes: Echoes;
}

/** The way in for all that comes from outside: drop duplicates, commit, and only then acknowledge. */
export class Intake {
  readonly #parts: IntakeParts;
  readonly #queue: Waiting[] = [];
  #draining = false;

  constructor(parts: IntakeParts) {
    this.#parts = parts;
  }

  /** Entrants are stored in the order of these calls, and those of one tick share a transaction. */
  accept(entrant: Entrant): Promise<Receipt> {
    return new Promise((acknowledge) => {
      this.#queue.push({ entrant, acknowledge });
      if (!this.#draining) void this.#parts.runtime.activity.during(this.#drain());
    });
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    await undefined;
    while (this.#queue.length > 0) {
      const waiting = this.#queue.splice(0, BATCH);
      const refusals = await this.#store(waiting.map(({ entrant }) => entrant));
      for (const [index, { acknowledge }] of waiting.entries()) {
        const reason = refusals[index];
        acknowledge(reason === undefined ? { accepted: true } : { accepted: false, reason });
      }
    }
    this.#draining = false;
  }

  /** Returns the reason for each refusal, at the index of its entrant. */
  async #store(entrants: readonly Entrant[]): Promise<(string | undefined)[]> {
    const { runtime, directory, shared, registry, echoes } = this.#parts;
    const batch = new Batch(directory);
    try {
      await registry.settle();
      const postedBy = await echoes.authorsOf(entrants.flatMap(({ message }) => message ?? []));
      const keys = entrants.flatMap(({ key }) => key ?? []);
      const stored = await runtime.store.lookup(FRAMEWORK_SCOPE, SEEN, keys);
      const seen = new Set(keys.filter((_, index) => stored[index]));

      const refusals: (string | undefined)[] = [];
      for (const [index, { key, message, deliveries: deliver }] of entrants.entries()) {
        if (key !== undefined && seen.has(key)) continue;
        const deliveries = deliver(message && postedBy.get(message));
        shared.flushTo(batch);
        const loading = batch.prepare(deliveries);
        if (loading) await loading;
        refusals[index] = batch.add(deliveries);
        if (key === undefined || refusals[index]) continue;
        seen.add(key);
        batch.stage({ op: 'put', scope: FRAMEWORK_SCOPE, kind: SEEN, key, value: 1 });
      }
      await batch.commit(runtime.store);
      return refusals;
    } catch (cause) {
      const error = failure('store-failed', REFUSED, cause);
      runtime.events.emit('error', { error });
      return entrants.map(() => error.message);
    } finally {
      batch.end();
    }
  }
}
