import type { Agent } from '../agent/agent.js';
import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import { scopeOf } from '../agent/names.js';
import type { Staging } from '../agent/shared-state.js';
import { putWake, queueOf, type Wake } from '../agent/wakes.js';
import type { Write } from '../core/records.js';
import type { Change, Store } from '../core/store.js';
import { mattersAt } from '../wake/holds.js';
import { REFUSED } from './inbound.js';

/** What one conversation gets of an arrival. */
export interface Delivery {
  agent: Agent;
  conversation: string;
  write?: Write;
  wakes: readonly Wake[];
}

/** A conversation that a batch wakes, and the wakes that it gets. */
interface Woken {
  conversation: Conversation;
  wakes: Map<string, Wake>;
  perQueue: Map<string, number>;
}

/** One transaction of the intake. The conversations that it wakes stay loaded until it has ended. */
export class Batch implements Staging {
  readonly #directory: Directory;
  readonly #changes: Change[] = [];
  readonly #woken = new Map<string, Woken>();
  #undo: (() => void)[] = [];

  constructor(directory: Directory) {
    this.#directory = directory;
  }

  stage(change: Change): void {
    this.#changes.push(change);
  }

  onFailure(undo: () => void): void {
    this.#undo.push(undo);
  }

  /** Loads what `add` needs, if anything. */
  prepare(deliveries: readonly Delivery[]): Promise<void> | undefined {
    const next = deliveries.find((delivery) => delivery.wakes.length > 0 && !this.#wokenBy(delivery));
    if (!next) return undefined;
    return this.#directory.acquire(next.agent, next.conversation).then((conversation) => {
      this.#woken.set(conversation.scope, { conversation, wakes: new Map(), perQueue: new Map() });
      return this.prepare(deliveries);
    });
  }

  /** Adds all the deliveries of one arrival, or returns why it adds none. */
  add(deliveries: readonly Delivery[]): string | undefined {
    for (const delivery of deliveries) {
      const woken = this.#wokenBy(delivery);
      const limit = delivery.agent.limits.waitingWakes;
      if (!woken || this.#newWakes(woken, delivery).every((wake) => waitingWith(woken, wake) < limit))
        continue;
      woken.conversation.emit('limit:reached', { limit: 'waitingWakes' });
      return `${REFUSED}: agent "${delivery.agent.name}" has ${limit} wakes waiting there (waitingWakes). Send it again later.`;
    }
    for (const delivery of deliveries) {
      const scope = scopeOf(delivery.agent.name, delivery.conversation);
      if (delivery.write) this.stage({ op: 'accept', scope, write: delivery.write });
      const woken = this.#woken.get(scope);
      if (!woken) continue;
      for (const wake of this.#newWakes(woken, delivery)) {
        this.stage(putWake(scope, wake));
        woken.wakes.set(wake.id, wake);
        woken.perQueue.set(queueOf(wake.locus), (woken.perQueue.get(queueOf(wake.locus)) ?? 0) + 1);
      }
    }
    return undefined;
  }

  async commit(store: Store): Promise<void> {
    if (this.#changes.length > 0) await store.commit(this.#changes);
    this.#undo = [];
    for (const { conversation, wakes } of this.#woken.values()) {
      const now = conversation.runtime.clock.now();
      let next = Infinity;
      for (const wake of wakes.values()) {
        conversation.wakes.adopt(wake);
        if (!wake.readsDeferredWrite?.ambient) conversation.pressed = true;
        next = Math.min(next, mattersAt(conversation, wake, now));
      }
      // A look at every waiting wake for each one that is held would make a long hold cost its square.
      if (next > now && conversation.state === 'active') conversation.alarm.setNoLaterThan(next);
      else conversation.changed();
    }
  }

  end(): void {
    for (const undo of this.#undo.reverse()) undo();
    for (const { conversation } of this.#woken.values()) conversation.release();
  }

  #wokenBy({ agent, conversation }: Delivery): Woken | undefined {
    return this.#woken.size === 0 ? undefined : this.#woken.get(scopeOf(agent.name, conversation));
  }

  /** A wake that several writes share, such as a muted channel's, is queued once. */
  #newWakes(woken: Woken, delivery: Delivery): Wake[] {
    return delivery.wakes.filter(({ id }) => !woken.wakes.has(id) && !woken.conversation.wakes.get(id));
  }
}

function waitingWith({ conversation, perQueue }: Woken, { locus }: Wake): number {
  const queue = queueOf(locus);
  return conversation.wakes.waitingIn(queue) + (perQueue.get(queue) ?? 0);
}
