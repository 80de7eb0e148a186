import type { Agent } from '../agent/agent.js';
import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import { scopeOf } from '../agent/names.js';
import type { Staging } from '../agent/shared-state.js';
import { type PendingBatch, WAKE_KIND } from '../agent/state.js';
import { lighten, putWake, queueOf, type Wake } from '../agent/wakes.js';
import { Conflict } from '../core/cluster.js';
import { EarshotError } from '../core/errors.js';
import { REFUSED } from '../core/payload.js';
import type { Write } from '../core/records.js';
import { FRAMEWORK_SCOPE } from '../core/runtime.js';
import type { Receipt } from '../core/server.js';
import type { Change, Store } from '../core/store.js';
import { FROM_BOT, FROM_HUMAN, FROM_SELF, hasTag } from '../core/tags.js';
import { endStreak } from '../wake/loop-guards.js';
import { type Recipient, type RecipientParts, Recipients } from './recipients.js';

/** What one conversation gets of an arrival. */
export interface Delivery {
  agent: Agent;
  conversation: string;
  /** Unread writes to take back first. The wake of each goes too, unless `wakes` has another with its id. */
  withdraw?: readonly string[];
  write?: Write | undefined;
  wakes: readonly Wake[];
}

/** An entry as a batch first read it, and the last value that the batch gave it. */
interface Entry {
  scope: string;
  kind: string;
  key: string;
  was: unknown;
  value?: unknown;
}

/** Whether a batch failed only because another process got in first, and stored nothing. */
export const isOvertaken = (error: unknown): error is EarshotError =>
  error instanceof Conflict || (error instanceof EarshotError && error.code === 'store-locked');

/** One transaction of the intake. */
export class Batch implements Staging {
  readonly #directory: Directory;
  readonly #store: Store;
  readonly #changes: Change[] = [];
  readonly #held: Recipients;
  readonly #entries = new Map<string, Entry>();
  readonly #accepted = new Set<string>();
  /** The agents whose wakes a guard against loops has stopped holding. */
  readonly #freed = new Set<Agent>();
  readonly #effects: (() => void)[] = [];
  #undo: (() => void)[] = [];

  constructor(parts: RecipientParts, trustsFences: boolean) {
    this.#directory = parts.directory;
    this.#store = parts.runtime.store;
    this.#held = new Recipients(parts, trustsFences);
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

  /** Puts an entry that was read as `was`. The commit fails if another process has changed it since. */
  swap(scope: string, kind: string, key: string, was: unknown, value: unknown): void {
    this.stage(
      this.#store.cluster
        ? { op: 'swap', scope, kind, key, was, value }
        : { op: 'put', scope, kind, key, value },
    );
  }

  async put(scope: string, kind: string, key: string, value: unknown): Promise<void> {
    (await this.#entry(scope, kind, key)).value = value;
  }

  async get(scope: string, kind: string, key: string): Promise<unknown> {
    const { value, was } = await this.#entry(scope, kind, key);
    return value ?? was;
  }

  /** Keeps a conversation from reading its inbox until the batch has ended, so that what is unread stays so. */
  async lock(agent: Agent, key: string): Promise<Conversation> {
    const held = await this.#held.hold(agent, key, true);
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
    if (status === undefined || status.position !== undefined) return false;
    if (this.#held.get(scope)?.is === 'loaded') return true;
    // No lock reaches the process that runs it, so the store has the last word.
    if (!status.reserved) this.#changes.unshift({ op: 'still-unread', scope, id });
    return !status.reserved;
  }

  /** Adds to a conversation's list of unrendered batches, or with `undefined` takes one off. */
  async listBatch(agent: Agent, key: string, id: string, value: PendingBatch | undefined): Promise<void> {
    await this.lock(agent, key);
    const held = await this.#held.hold(agent, key, true);
    const listed = held.batches.has(id) ? held.batches.get(id) : held.conversation.batches.get(id);
    held.moreBatches += Number(value !== undefined) - Number(listed !== undefined);
    held.batches.set(id, value);
  }

  async hasRoomForBatch(agent: Agent, key: string): Promise<boolean> {
    const { conversation, moreBatches } = await this.#held.hold(agent, key, true);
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
    const next = deliveries.find((delivery) => this.#lacksRecipient(delivery));
    if (next)
      return this.#held
        .hold(next.agent, next.conversation, sharesWake(next))
        .then(() => this.deliver(deliveries));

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
    for (const { was, ...entry } of this.#entries.values())
      if (entry.value !== undefined) this.swap(entry.scope, entry.kind, entry.key, was, entry.value);
    for (const change of this.#held.changes()) this.stage(change);
    try {
      if (this.#changes.length > 0) await this.#store.commit(this.#changes);
    } catch (error) {
      // If it was applied all the same, a repeat would be accepted with a wake that memory lacks.
      if (this.#held.size > 0 && !isOvertaken(error) && (await this.#mayBeApplied()))
        this.#held.reload(error);
      throw error;
    }
    this.#undo = [];
    for (const effect of this.#effects) effect();
    this.#held.committed();
    // Last, so that the person's own wake is there to share the turn.
    for (const agent of this.#freed) this.#directory.agentChanged(agent);
  }

  end(): void {
    for (const undo of this.#undo.reverse()) undo();
    this.#held.release();
  }

  async #entry(scope: string, kind: string, key: string): Promise<Entry> {
    const name = `${kind} ${scope} ${key}`;
    const entry = this.#entries.get(name) ?? {
      scope,
      kind,
      key,
      was: (await this.#store.lookup(scope, kind, [key]))[0],
    };
    this.#entries.set(name, entry);
    return entry;
  }

  /** Its last entry of the framework's, such as a duplicate's key, tells. A reload would cut running turns. */
  async #mayBeApplied(): Promise<boolean> {
    const last = this.#changes.findLast(
      ({ op, scope }) => (op === 'put' || op === 'swap') && scope === FRAMEWORK_SCOPE,
    );
    if (last?.op !== 'put' && last?.op !== 'swap') return true;
    try {
      // A database may still be at work on it, and then makes this wait.
      const fences = this.#held.fences();
      if (fences.length > 0) await this.#store.commit(fences);
      const [value] = await this.#store.lookup(last.scope, last.kind, [last.key]);
      return JSON.stringify(value) === JSON.stringify(last.value);
    } catch {
      return true;
    }
  }

  #add(delivery: Delivery): void {
    const { agent, withdraw = [], write } = delivery;
    const scope = scopeOf(agent.name, delivery.conversation);
    const held = this.#held.get(scope);
    for (const id of withdraw) {
      this.stage({ op: 'withdraw', scope, id });
      if (!held || !this.wake(held.conversation, id) || delivery.wakes.some((wake) => wake.id === id))
        continue;
      this.stage({ op: 'delete', scope, kind: WAKE_KIND, key: id });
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

  /** A wake with no write of its own may be queued already, which a blank recipient cannot tell. */
  #lacksRecipient(delivery: Delivery): boolean {
    if (delivery.wakes.length === 0) return false;
    const recipient = this.#heldFor(delivery);
    return !recipient || (recipient.is === 'blank' && sharesWake(delivery));
  }

  #heldFor({ agent, conversation }: Delivery): Recipient | undefined {
    return this.#held.size === 0 ? undefined : this.#held.get(scopeOf(agent.name, conversation));
  }
}

const sharesWake = ({ wakes, write }: Delivery) => wakes.some(({ id }) => id !== write?.id);
