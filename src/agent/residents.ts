import { EarshotError } from '../core/errors.js';
import type { Runtime } from '../core/runtime.js';
import type { Entry, Fence } from '../core/store.js';
import type { Agent } from './agent.js';
import type { Agents } from './agents.js';
import { Conversation, type Owner } from './conversation.js';
import { DueWork } from './due-work.js';
import { scopeOf } from './names.js';
import { LOADED_KINDS } from './state.js';
import { Workload } from './workload.js';

export interface ResidentHooks extends Omit<Owner, 'released'> {
  loaded(conversation: Conversation): void;
  /** A conversation was loaded into a running framework, and may hold unfinished work. */
  activated(conversation: Conversation): void;
  /** Nothing holds a conversation any more that has been closed. */
  abandoned(conversation: Conversation): void;
}

const stalled = () => new EarshotError('store-locked', 'This process stalled past its lease.');

/** The conversations in memory. Each is loaded on demand or when something in it is due, and unloaded when idle. */
export class Residents {
  readonly due: DueWork;
  readonly workload: Workload;
  readonly #runtime: Runtime;
  readonly #hooks: ResidentHooks;
  readonly #owner: Owner;
  readonly #loaded = new Map<string, Conversation>();
  readonly #loading = new Map<string, Promise<Conversation>>();
  /** When each fell idle, longest idle first. */
  readonly #idle = new Map<Conversation, number>();
  /** Those that another process is waiting for. */
  readonly #wanted = new Map<string, PromiseWithResolvers<void>>();
  #state: 'new' | 'running' | 'stopping' | 'closed' = 'new';

  constructor(runtime: Runtime, agents: Agents, hooks: ResidentHooks) {
    this.#runtime = runtime;
    this.#hooks = hooks;
    this.#owner = { ...hooks, released: (conversation) => this.#released(conversation) };
    this.workload = new Workload(runtime, agents, () => this.due.roomMade());
    this.due = new DueWork(runtime, agents, this.workload, (agent, key, fence) =>
      this.#take(agent, key, fence),
    );
    runtime.peers?.on('lapsed', () => {
      for (const conversation of [...this.all()]) this.#lose(conversation);
    });
  }

  get closed(): boolean {
    return this.#state === 'closed';
  }

  all(): IterableIterator<Conversation> {
    return this.#loaded.values();
  }

  get(scope: string): Conversation | undefined {
    return this.#loaded.get(scope);
  }

  loading(scope: string): Promise<Conversation> | undefined {
    return this.#loading.get(scope);
  }

  /** With `after`, whoever wants the conversation waits until that has settled. */
  load(
    agent: Agent,
    key: string,
    { after, fence }: { after?: Promise<void>; fence?: Fence } = {},
  ): Promise<Conversation> {
    const scope = scopeOf(agent.name, key);
    return this.#loading.getOrInsertComputed(scope, () => {
      const read = () => this.#read(agent, key, scope, fence);
      const loading = this.#runtime.activity.during(after ? after.then(read, read) : read());
      const forget = () => this.#loading.delete(scope);
      loading.then(forget, forget);
      return loading;
    });
  }

  /** Takes a conversation out of memory, and keeps its claim. */
  forget(conversation: Conversation): void {
    conversation.close();
    this.#loaded.delete(conversation.scope);
    this.#idle.delete(conversation);
  }

  /** Resolves once this process has let the conversation go, which it does when nothing holds it. */
  async giveUp(scope: string): Promise<void> {
    await this.#loading.get(scope);
    const conversation = this.get(scope);
    if (!conversation) return;
    const { promise } = this.#wanted.getOrInsertComputed(scope, () => Promise.withResolvers());
    if (!conversation.held) this.#unload(conversation);
    await promise;
  }

  async start(dueWork: boolean): Promise<void> {
    if (this.#state !== 'new') return;
    this.#state = 'running';
    for (const conversation of [...this.all()]) this.#activate(conversation);
    if (dueWork) await this.due.start();
  }

  /** Starts no more work. What is under way can still commit. */
  stop(): void {
    this.#state = 'stopping';
    this.due.stop();
    for (const conversation of this.all()) conversation.stop();
  }

  async close(): Promise<void> {
    this.#state = 'closed';
    await Promise.allSettled(this.#loading.values());
    const conversations = [...this.all()];
    for (const conversation of conversations) conversation.close();
    await Promise.allSettled(conversations.map(({ journal }) => journal.commit()));
    const stopped = new EarshotError('not-running', 'The framework stopped before the answer was stored.');
    for (const { asks } of conversations) asks.dismissAll(stopped);
  }

  /** Loads a conversation in which something is due. It may have been claimed already. */
  async #take(agent: Agent, key: string, fence?: Fence): Promise<void> {
    const scope = scopeOf(agent.name, key);
    const known = this.get(scope);
    if (fence && (known || this.#loading.has(scope))) {
      void this.#letGo(fence);
      // Letting go makes it due again at once, and it cannot be loaded anew while something holds the old one.
      if (known?.state === 'broken') this.due.retryLater();
    } else if (!known) await this.load(agent, key, { fence });
    const conversation = this.get(scope);
    conversation?.hold();
    conversation?.release();
  }

  async #read(agent: Agent, key: string, scope: string, taken?: Fence): Promise<Conversation> {
    if (this.#state === 'closed') throw new EarshotError('not-running', 'The framework has stopped.');
    const { store, peers } = this.#runtime;
    const lease = peers?.cluster.self;
    const fence = taken ?? (await store.claim(scope));
    let entries: Entry[];
    try {
      // Its last holder may have changed what the agent's conversations share, such as a sleep.
      [entries] = await Promise.all([store.entries(scope, LOADED_KINDS), peers?.catchUp()]);
    } catch (error) {
      void this.#letGo(fence);
      throw error;
    }
    // The fence has gone with the lease, and no letter would keep these entries current.
    if (peers?.cluster.self !== lease) return this.#read(agent, key, scope);
    const conversation = new Conversation(agent, key, this.#runtime, this.#owner, fence, entries);
    this.#loaded.set(scope, conversation);
    this.#hooks.loaded(conversation);
    this.#activate(conversation);
    return conversation;
  }

  #activate(conversation: Conversation): void {
    if (this.#state === 'running') {
      conversation.activate();
      this.#hooks.activated(conversation);
    } else if (this.#state !== 'new') conversation.stop();
  }

  /** Only one that had something under way is worth an error. */
  #lose(conversation: Conversation): void {
    if (conversation.held) conversation.storeFailed(stalled());
    else this.#unload(conversation);
  }

  #released(conversation: Conversation): void {
    if (conversation.state === 'closed') {
      this.#hooks.abandoned(conversation);
    } else if (conversation.state === 'broken') {
      this.#unload(conversation);
      this.due.retryLater();
    } else if (this.workload.sheds(conversation) || this.#wanted.has(conversation.scope)) {
      this.#unload(conversation);
    } else if (conversation.idle && conversation.state === 'active') {
      this.#idle.delete(conversation);
      this.#idle.set(conversation, this.#runtime.clock.now());
      this.#evict(conversation);
    }
  }

  /** Runs whenever a conversation falls idle, so it needs no timer that would keep the process alive. */
  #evict(newest: Conversation): void {
    const { clock, limits } = this.#runtime;
    for (const [conversation, since] of this.#idle) {
      const stays = this.#idle.size <= limits.idleConversations && clock.now() - since < limits.idleMs;
      if (stays || conversation === newest) return;
      this.#idle.delete(conversation);
      if (conversation.idle) this.#unload(conversation);
    }
  }

  #unload(conversation: Conversation): void {
    const { scope, timers, fence } = conversation;
    this.forget(conversation);
    this.due.ringAt(timers.next);
    const released = this.#letGo(fence);
    this.#wanted.get(scope)?.resolve(released);
    this.#wanted.delete(scope);
  }

  /** A fence that cannot be released is replaced by the next claim. */
  #letGo(fence: Fence): Promise<void> {
    return this.#runtime.store.release(fence).catch(() => {});
  }
}
