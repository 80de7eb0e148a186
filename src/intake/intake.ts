import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import { scopeOf } from '../agent/names.js';
import { putWake, queueOf } from '../agent/wakes.js';
import type { Echoes } from '../channels/echoes.js';
import type { ChannelRegistry } from '../channels/registry.js';
import { failure } from '../core/errors.js';
import { FRAMEWORK_SCOPE, type Runtime } from '../core/runtime.js';
import type { Receipt } from '../core/server.js';
import type { Change } from '../core/store.js';
import type { Addressing, Arrival, Delivery } from './arrival.js';
import { REFUSED } from './inbound.js';

const SEEN = 'seen';

/** The most arrivals in one transaction. */
const BATCH = 1000;

interface Waiting {
  arrival: Arrival;
  acknowledge(receipt: Receipt): void;
}

/** What one transaction takes in. The conversations that it wakes are held until it has ended. */
class Batch {
  readonly changes: Change[] = [];
  readonly keys = new Set<string>();
  readonly held = new Map<string, Conversation>();
  readonly woken: { conversation: Conversation; delivery: Delivery }[] = [];
  /** Its new wakes, by conversation and queue. */
  readonly waiting = new Map<string, number>();
}

/** The way in for all that comes from outside: drop duplicates, commit, and only then acknowledge. */
export class Intake {
  readonly #runtime: Runtime;
  readonly #directory: Directory;
  readonly #registry: ChannelRegistry;
  readonly #echoes: Echoes;
  readonly #addressing: Addressing;
  readonly #queue: Waiting[] = [];
  #draining = false;

  constructor(
    runtime: Runtime,
    directory: Directory,
    registry: ChannelRegistry,
    echoes: Echoes,
    addressing: Addressing,
  ) {
    this.#runtime = runtime;
    this.#directory = directory;
    this.#registry = registry;
    this.#echoes = echoes;
    this.#addressing = addressing;
  }

  /** Arrivals are stored in the order of these calls, and those of one tick share a transaction. */
  accept(arrival: Arrival): Promise<Receipt> {
    return new Promise((acknowledge) => {
      this.#queue.push({ arrival, acknowledge });
      if (!this.#draining) void this.#runtime.activity.during(this.#drain());
    });
  }

  async #drain(): Promise<void> {
    this.#draining = true;
    await undefined;
    while (this.#queue.length > 0) {
      const waiting = this.#queue.splice(0, BATCH);
      const batch = new Batch();
      try {
        const receipts = await this.#take(
          waiting.map(({ arrival }) => arrival),
          batch,
        );
        for (const [index, { acknowledge }] of waiting.entries())
          acknowledge(receipts[index] ?? { accepted: true });
      } catch (cause) {
        const error = failure('store-failed', REFUSED, cause);
        this.#runtime.events.emit('error', { error });
        for (const { acknowledge } of waiting) acknowledge({ accepted: false, reason: error.message });
      }
      for (const conversation of batch.held.values()) conversation.release();
    }
    this.#draining = false;
  }

  /** Returns the refusals, at the indexes of their arrivals. */
  async #take(arrivals: Arrival[], batch: Batch): Promise<(Receipt | undefined)[]> {
    const { store } = this.#runtime;
    await this.#registry.settle();
    await this.#recogniseEchoes(arrivals);
    const seen = await store.lookup(
      FRAMEWORK_SCOPE,
      SEEN,
      arrivals.map(({ key }) => key),
    );

    const refusals: (Receipt | undefined)[] = [];
    for (const [index, arrival] of arrivals.entries()) {
      if (seen[index] || batch.keys.has(arrival.key)) continue;
      const deliveries = arrival.agents.map((agent) => this.#addressing.deliveryFor(agent, arrival));
      for (const { agent, conversation, wake } of deliveries) {
        const scope = scopeOf(agent.name, conversation);
        if (wake && !batch.held.has(scope))
          batch.held.set(scope, await this.#directory.acquire(agent, conversation));
      }
      refusals[index] = add(batch, arrival, deliveries);
    }
    if (batch.changes.length > 0) await store.commit(batch.changes);

    for (const {
      conversation,
      delivery: { wake },
    } of batch.woken) {
      if (wake) conversation.wakes.adopt(wake);
      if (!wake?.readsDeferredWrite?.ambient) conversation.pressed = true;
    }
    for (const conversation of batch.held.values()) conversation.changed();
    return refusals;
  }

  async #recogniseEchoes(arrivals: Arrival[]): Promise<void> {
    const messages = arrivals.flatMap((arrival) => {
      const { from, messageId } = arrival;
      return from && messageId !== undefined ? { arrival, from, messageId } : [];
    });
    const authors = await this.#echoes.authorsOf(messages);
    for (const [index, { arrival }] of messages.entries())
      arrival.postedBy = authors[index] ?? arrival.postedBy;
  }
}

/** Adds an arrival for all of its agents, or refuses it for all. */
function add(batch: Batch, arrival: Arrival, deliveries: readonly Delivery[]): Receipt | undefined {
  const waking = deliveries.flatMap((delivery) => {
    const conversation = delivery.wake && batch.held.get(scopeOf(delivery.agent.name, delivery.conversation));
    const queue = queueOf(delivery.wake?.locus);
    return conversation ? { conversation, delivery, queue, tally: `${conversation.scope} ${queue}` } : [];
  });
  for (const { conversation, queue, tally } of waking) {
    const limit = conversation.agent.limits.waitingWakes;
    if (conversation.wakes.waitingIn(queue) + (batch.waiting.get(tally) ?? 0) < limit) continue;
    conversation.emit('limit:reached', { limit: 'waitingWakes' });
    const reason = `${REFUSED}: agent "${conversation.agent.name}" has ${limit} wakes waiting there (waitingWakes). Send it again later.`;
    return { accepted: false, reason };
  }

  batch.keys.add(arrival.key);
  batch.changes.push({ op: 'put', scope: FRAMEWORK_SCOPE, kind: SEEN, key: arrival.key, value: 1 });
  for (const { agent, conversation, write, wake } of deliveries) {
    const scope = scopeOf(agent.name, conversation);
    batch.changes.push({ op: 'accept', scope, write });
    if (wake) batch.changes.push(putWake(scope, wake));
  }
  for (const woken of waking) {
    batch.waiting.set(woken.tally, (batch.waiting.get(woken.tally) ?? 0) + 1);
    batch.woken.push(woken);
  }
  return undefined;
}
