import type { Directory } from '../agent/directory.js';
import type { Echoes } from '../channels/echoes.js';
import type { ChannelRegistry } from '../channels/registry.js';
import type { Destination } from '../core/destination.js';
import { failure } from '../core/errors.js';
import { REFUSED } from '../core/payload.js';
import type { Poster } from '../core/records.js';
import { FRAMEWORK_SCOPE, type Runtime } from '../core/runtime.js';
import type { Coalesced, Receipt } from '../core/server.js';
import { Batch } from './batch.js';

const SEEN = 'seen';

/** What is kept of an accepted entrant: enough to give a repeat of it the same receipt. */
type Seen = 1 | Coalesced;

const repeat = (seen: Seen): Receipt =>
  seen === 1 ? { accepted: true } : { accepted: true, coalesce: { ...seen } };

/** The most entrants in one transaction. */
const BATCH = 1000;

/** Anything valid that has come from outside. */
export interface Entrant {
  /** Two with one key are the same. */
  key?: string | undefined;
  /** Present for a channel's message, which may be the echo of an agent's post. */
  message?: { from: Destination; messageId: string } | undefined;
  /** What it counts for against `intakeBytes`. */
  bytes?: number;
  /** Called once, and not for a duplicate, since a gate counts what it judges. */
  enter(batch: Batch, postedBy: Poster | undefined): Receipt | Promise<Receipt>;
}

interface Waiting {
  entrant: Entrant;
  acknowledge(receipt: Receipt): void;
}

interface IntakeParts {
  runtime: Runtime;
  directory: Directory;
  registry: ChannelRegistry;
  echoes: Echoes;
}

/** The way in for all that comes from outside: drop duplicates, commit, and only then acknowledge. */
export class Intake {
  readonly #parts: IntakeParts;
  readonly #queue: Waiting[] = [];
  #draining = false;
  #bytes = 0;

  constructor(parts: IntakeParts) {
    this.#parts = parts;
  }

  /** Entrants are stored in the order of these calls, and those of one tick share a transaction. */
  accept(entrant: Entrant): Promise<Receipt> {
    const { intakeBytes } = this.#parts.runtime.limits;
    if (entrant.bytes && this.#bytes >= intakeBytes) {
      const reason = `${REFUSED}: ${intakeBytes} bytes are waiting to be stored (intakeBytes). Send it again once earlier writes have their receipts.`;
      return Promise.resolve({ accepted: false, reason });
    }
    this.#bytes += entrant.bytes ?? 0;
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
      const receipts = await this.#store(waiting.map(({ entrant }) => entrant));
      for (const { entrant } of waiting) this.#bytes -= entrant.bytes ?? 0;
      for (const [index, receipt] of receipts.entries()) waiting[index]?.acknowledge(receipt);
    }
    this.#draining = false;
  }

  async #store(entrants: readonly Entrant[]): Promise<Receipt[]> {
    const { runtime, directory, registry, echoes } = this.#parts;
    const batch = new Batch(directory, runtime.store);
    try {
      await registry.settle();
      const postedBy = await echoes.authorsOf(entrants.flatMap(({ message }) => message ?? []));
      const keys = entrants.flatMap(({ key }) => key ?? []);
      const stored = (await runtime.store.lookup(FRAMEWORK_SCOPE, SEEN, keys)) as (Seen | undefined)[];
      const seen = new Map(keys.map((key, index) => [key, stored[index]]));

      const receipts: Receipt[] = [];
      for (const { key, message, enter } of entrants) {
        const first = key === undefined ? undefined : seen.get(key);
        const entering = first ? repeat(first) : enter(batch, message && postedBy.get(message));
        const receipt = entering instanceof Promise ? await entering : entering;
        receipts.push(receipt);
        if (first || key === undefined || !receipt.accepted) continue;
        const value: Seen = receipt.coalesce ? { ...receipt.coalesce } : 1;
        seen.set(key, value);
        batch.stage({ op: 'put', scope: FRAMEWORK_SCOPE, kind: SEEN, key, value });
      }
      await batch.commit();
      return receipts;
    } catch (cause) {
      const error = failure('store-failed', REFUSED, cause);
      runtime.events.emit('error', { error });
      return entrants.map(() => ({ accepted: false, reason: error.message }));
    } finally {
      batch.end();
    }
  }
}
