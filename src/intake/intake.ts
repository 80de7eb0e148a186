import type { Directory } from '../agent/directory.js';
import type { Echoes } from '../channels/echoes.js';
import type { ChannelRegistry } from '../channels/registry.js';
import type { Destination } from '../core/destination.js';
import { failure } from '../core/errors.js';
import { REFUSED } from '../core/payload.js';
import type { Poster } from '../core/records.js';
import { FRAMEWORK_SCOPE, type Runtime } from '../core/runtime.js';
import type { Coalesced, Receipt } from '../core/server.js';
import { Batch, isOvertaken } from './batch.js';
import { BATCH, type RecipientParts } from './recipients.js';

const SEEN = 'seen';

/** What is kept of an accepted entrant: enough to give a repeat of it the same receipt. */
type Seen = 1 | Coalesced;

const repeat = (seen: Seen): Receipt =>
  seen === 1 ? { accepted: true } : { accepted: true, coalesce: { ...seen } };

/** Each time that a batch is overtaken, another process has got its own through. */
const MOST_TRIES = 20;

/** Anything valid that has come from outside. */
export interface Entrant {
  /** Two with one key are the same. */
  key?: string | undefined;
  /** Present for a channel's message, which may be the echo of an agent's post. */
  message?: { from: Destination; messageId: string } | undefined;
  /** What it counts for against `intakeBytes`. */
  bytes?: number;
  /** Not called for a duplicate, since a gate counts what it judges. It is called again if its batch was overtaken. */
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
  readonly #parts: IntakeParts & RecipientParts;
  readonly #queue: Waiting[] = [];
  #draining = false;
  #bytes = 0;

  constructor(parts: IntakeParts) {
    const news: RecipientParts['news'] = parts.runtime.peers?.topic('news', ({ scope, ...news }) =>
      parts.directory.tell(scope, news),
    );
    this.#parts = { ...parts, news };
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
    const { events, peers } = this.#parts.runtime;
    let trustsFences = true;
    for (let tries = 1; ; tries++) {
      const batch = new Batch(this.#parts, trustsFences);
      try {
        return await this.#storeIn(batch, entrants);
      } catch (cause) {
        if (peers && isOvertaken(cause) && tries < MOST_TRIES) {
          trustsFences &&= cause.code !== 'store-locked';
          continue;
        }
        const error = failure('store-failed', REFUSED, cause);
        events.emit('error', { error });
        return entrants.map(() => ({ accepted: false, reason: error.message }));
      } finally {
        batch.end();
      }
    }
  }

  async #storeIn(batch: Batch, entrants: readonly Entrant[]): Promise<Receipt[]> {
    const { runtime, registry, echoes } = this.#parts;
    // What is private, muted or closed is decided from memory.
    if (runtime.peers) await runtime.peers.catchUp();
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
      batch.swap(FRAMEWORK_SCOPE, SEEN, key, undefined, value);
    }
    await batch.commit();
    return receipts;
  }
}
