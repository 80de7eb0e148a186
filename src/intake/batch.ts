import type { Agent } from '../agent/agent.js';
import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import { scopeOf } from '../agent/names.js';
import type { Staging } from '../agent/shared-state.js';
import { BATCH_KIND, type PendingBatch } from '../agent/state.js';
import { lighten, putWake, queueOf, type Wake } from '../agent/wakes.js';
import { REFUSED } from '../core/payload.js';
import type { Write } from '../core/records.js';
import { FRAMEWORK_SCOPE } from '../core/runtime.js';
import type { Receipt } from '../core/server.js';
import type { Change, Store } from '../core/store.js';
import { FROM_BOT, FROM_HUMAN, FROM_SELF, hasTag } from '../core/tags.js';
import { mattersAt } from '../wake/holds.js';
import { endStreak } from '../wake/loop-guards.js';
import { dropWake } from '../wake/scheduler.js';

/** What one conversation gets of an arrival. */
export interface Delivery {
  agent: Agent;
  conversation: string;
  /** Unread writes to take back first. The wake of each goes too, unless `wakes` has another with its id. */
  withdraw?: readonly string[];
  write?: Write | undefined;
  wakes: readonly Wake[];
}

/** A conversation that a batch needs loaded, and what it does to its wakes. */
interface Held {
  conversation: Conversation;
  /** `undefined` for one that goes. */
  wakes: Map<string, Wake | undefined>;
  perQueue: Map<string, number>;
  /** Its unrendered batches that come or go, and by how many they grow. */
  batches: Map<string, PendingBatch | undefined>;
  moreBatches: number;
  /** Present once the batch has stopped the conversation from placing its inbox. */
  unlock?: () => void;
}

/** One transaction of the intake. The conversations that it holds stay loaded until it has ended. */
export class Batch implements Staging {
  readonly #directory: Directory;
  readonly #store: Store;
  readonly #changes: Change[] = [];
  readonly #held = new Map<string, Held>();
  /** The entries that it has put, which the store cannot tell of yet. Only the last value of each is written. */
  readonly #entries = new Map<string, Change & { op: 'put' }>();
  readonly #accepted = new Set<string>();
  /** The agents whose wakes a guard against loops has stopped holding. */
  readonly #freed = new Set<Agent>();
  readonly #effects: (() => void)[] = [];
  #undo: (() => void)[] = [];

  constructor(directory: Directory, store: Store) {
    this.#directory = directory;
    this.#store = store;
  }

  stage(change: Change): void {
    this.#changes.push(change);
  }

  onFailure(undo: () => void): void {
    this.#undo.push(undo);
  }

  afterCommit(effect: () => void): void {
    this.#effects.push(effect);
  }

  put(scope: string, kind: string, key: string, value: unknown): void {
    this.#entries.set(`${kind} ${scope} ${key}`, { op: 'put', scope, kind, key, value });
  }

  async get(scope: string, kind: string, key: string): Promise<unknown> {
    return (
      this.#entries.get(`${kind} ${scope} ${key}`)?.value ?? (await this.#store.lookup(scope, kind, [key]))[0]
    );
  }

  /** Keeps a conversation from reading its inbox until the batch has ended, so that what is unread stays so. */
  async lock(agent: Agent, key: string): Promise<Conversation> {
    const held = await this.#hold(agent, key);
    if (!held.unlock) {
      held.unlock = await held.conversation.inbox.lock();
      await held.conversation.journal.commit();
    }
    return held.conversation;
  }

  /** For a conversation that is locked. */
  async isUnread({ scope }: Conversation, id: string): Promise<boolean> {
    if (this.#accepted.has(id)) return true;
    const [status] = await this.#store.locate(scope, [id]);
    return status !== undefined && status.position === undefined;
  }

  /** Adds to a conversation's list of unrendered batches, or with `undefined` takes one off. */
  async listBatch(agent: Agent, key: string, id: string, value: PendingBatch | undefined): Promise<void> {
    await this.lock(agent, key);
    const held = await this.#hold(agent, key);
    const listed = held.batches.has(id) ? held.batches.get(id) : held.conversation.batches.get(id);
    held.moreBatches += Number(value !== undefined) - Number(listed !== undefined);
    held.batches.set(id, value);
  }

  async hasRoomForBatch(agent: Agent, key: string): Promise<boolean> {
    const { conversation, moreBatches } = await this.#hold(agent, key);
    if (conversation.batches.size + moreBatches < agent.limits.pendingBatches) return true;
    this.afterCommit(() => conversation.emit('limit:reached', { limit: 'pendingBatches' }));
    return false;
  }

  /** A wake as it will be after the batch. */
  wake(conversation: Conversation, id: string): Wake | undefined {
    const changed = this.#held.get(conversation.scope)?.wakes;
    return changed?.has(id) ? changed.get(id) : conversation.wakes.get(id);
  }

  /** Adds all the deliveries of one arrival, or none. It waits only if a conversation must be loaded. */
  deliver(deliveries: readonly Delivery[]): Receipt | Promise<Receipt> {
    for (const { agent } of deliveries) agent.shared.flushTo(this);
    const next = deliveries.find((delivery) => delivery.wakes.length > 0 && !this.#heldFor(delivery));
    if (next) return this.#hold(next.agent, next.conversation).then(() => this.deliver(deliveries));

    const full = deliveries.find((delivery) => this.#overflows(delivery));
    if (full) {
      const { name, limits } = full.agent;
      this.#heldFor(full)?.conversation.emit('limit:reached', { limit: 'waitingWakes' });
      const reason = `${REFUSED}: agent "${name}" has ${limits.waitingWakes} wakes waiting there (waitingWakes). Send it again later.`;
      return { accepted: false, reason };
    }
    for (const delivery of deliveries) {
      this.#add(delivery);
      this.#noteSpeaker(delivery);
    }
    return { accepted: true };
  }

  async commit(): Promise<void> {
    for (const change of this.#entries.values()) this.stage(change);
    for (const [scope, { batches }] of this.#held) {
      for (const [key, value] of batches) {
        const entry = { scope, kind: BATCH_KIND, key };
        this.stage(value ? { op: 'put', ...entry, value } : { op: 'delete', ...entry });
      }
    }
    try {
      if (this.#changes.length > 0) await this.#store.commit(this.#changes);
    } catch (error) {
      // If it was applied all the same, a repeat would be accepted with a wake that memory lacks.
      if (this.#held.size > 0 && (await this.#mayBeApplied()))
        for (const { conversation } of this.#held.values()) conversation.storeFailed(error);
      throw error;
    }
    this.#undo = [];
    for (const effect of this.#effects) effect();
    for (const { conversation, wakes, batches } of this.#held.values()) {
      for (const [id, value] of batches) conversation.batches.adopt(id, value);
      const now = conversation.runtime.clock.now();
      let next = Infinity;
      for (const [id, wake] of wakes) {
        const known = conversation.wakes.get(id);
        if (wake) conversation.wakes.adopt(wake);
        else if (known) dropWake(conversation, known, 'gone');
        if (wake && !wake.readsDeferredWrite?.ambient) conversation.pressed = true;
        next = Math.min(next, wake ? mattersAt(conversation, wake, now) : now);
      }
      // A look at every waiting wake for each one that is held would make a long hold cost its square.
      if (next > now && conversation.state === 'active') conversation.alarm.setNoLaterThan(next);
      else conversation.changed();
    }
    // Last, so that the person's own wake is there to share the turn.
    for (const agent of this.#freed) this.#directory.agentChanged(agent);
  }

  end(): void {
    for (const undo of this.#undo.reverse()) undo();
    for (const { conversation, unlock } of this.#held.values()) {
      unlock?.();
      conversation.release();
    }
  }

  /** Its last entry of the framework's, such as a duplicate's key, tells. A reload would cut running turns. */
  async #mayBeApplied(): Promise<boolean> {
    const last = this.#changes.findLast(({ op, scope }) => op === 'put' && scope === FRAMEWORK_SCOPE);
    if (last?.op !== 'put') return true;
    return this.#store.lookup(last.scope, last.kind, [last.key]).then(
      ([value]) => JSON.stringify(value) === JSON.stringify(last.value),
      () => true,
    );
  }

  #add(delivery: Delivery): void {
    const { agent, withdraw = [], write } = delivery;
    const scope = scopeOf(agent.name, delivery.conversation);
    const held = this.#held.get(scope);
    for (const id of withdraw) {
      this.stage({ op: 'withdraw', scope, id });
      if (!held || !this.wake(held.conversation, id) || delivery.wakes.some((wake) => wake.id === id))
        continue;
      this.stage({ op: 'delete', scope, kind: 'wake', key: id });
      held.wakes.set(id, undefined);
    }
    if (write) {
      this.stage({ op: 'accept', scope, write });
      this.#accepted.add(write.id);
    }
    if (!held) return;
    for (const wake of delivery.wakes.map((each) => lighten(each, write))) {
      const queued = this.wake(held.conversation, wake.id);
      // A wake that several writes share, such as a muted channel's, is queued once.
      if (queued && !withdraw.includes(wake.id)) continue;
      this.stage(putWake(scope, wake));
      held.wakes.set(wake.id, wake);
      const queue = queueOf(wake.locus);
      if (!queued) held.perQueue.set(queue, (held.perQueue.get(queue) ?? 0) + 1);
    }
  }

  /** Whatever a person says in a channel, to whomever, lets the agent answer bots there again. */
  #noteSpeaker({ agent, write }: Delivery): void {
    if (!write?.channel) return;
    // Some servers send no tags, and one that leaves a channel closed tells of its people by pushes.
    const untagged = write.source === 'message' && !hasTag(write, FROM_BOT) && !hasTag(write, FROM_SELF);
    if (!untagged && !hasTag(write, FROM_HUMAN)) return;
    if (endStreak(agent, write.channel.to)) this.#freed.add(agent);
    agent.shared.flushTo(this);
  }

  #overflows(delivery: Delivery): boolean {
    const held = this.#heldFor(delivery);
    if (!held) return false;
    return delivery.wakes.some(({ id, locus }) => {
      const queue = queueOf(locus);
      const waiting = held.conversation.wakes.waitingIn(queue) + (held.perQueue.get(queue) ?? 0);
      return waiting >= delivery.agent.limits.waitingWakes && !this.wake(held.conversation, id);
    });
  }

  async #hold(agent: Agent, key: string): Promise<Held> {
    const scope = scopeOf(agent.name, key);
    const held = this.#held.get(scope) ?? {
      conversation: await this.#directory.acquire(agent, key),
      wakes: new Map(),
      perQueue: new Map(),
      batches: new Map(),
      moreBatches: 0,
    };
    this.#held.set(scope, held);
    return held;
  }

  #heldFor({ agent, conversation }: Delivery): Held | undefined {
    return this.#held.size === 0 ? undefined : this.#held.get(scopeOf(agent.name, conversation));
  }
}
