import { HeldElsewhere } from '../core/cluster.js';
import { EarshotError, failure } from '../core/errors.js';
import type { Topic } from '../core/peers.js';
import type { Runtime } from '../core/runtime.js';
import type { Change, Entry, Fence } from '../core/store.js';
import type { Agent } from './agent.js';
import type { Agents } from './agents.js';
import { Conversation, LOADED_KINDS, type Owner } from './conversation.js';
import { DueWork } from './due-work.js';
import { scopeOf } from './names.js';
import type { Wake } from './wakes.js';
import type { Watermarks } from './watermarks.js';
import { Workload } from './workload.js';

export interface DirectoryHooks {
  /** A conversation was loaded into a running framework, and may hold unfinished work. */
  activated(conversation: Conversation): void;
  changed(conversation: Conversation): void;
  scheduleDue: Owner['scheduleDue'];
  news(conversation: Conversation, news: News): Promise<void>;
}

/** The entries of a conversation that somebody else has changed in the store. */
export interface News {
  wakes: readonly string[];
  batches: readonly string[];
}

const NOBODY: Owner = { changed() {}, released() {}, scheduleDue() {} };

/** Loads conversations on demand or when something in them is due, and unloads the idle. */
export class Directory {
  readonly due: DueWork;
  readonly workload: Workload;
  readonly #runtime: Runtime;
  readonly #hooks: DirectoryHooks;
  readonly #owner: Owner;
  readonly #loaded = new Map<string, Conversation>();
  readonly #loading = new Map<string, Promise<Conversation>>();
  /** When each fell idle, longest idle first. */
  readonly #idle = new Map<Conversation, number>();
  /** Conversations that were replaced while others still held them, with the wakes that they had then. */
  readonly #replaced = new WeakMap<Conversation, Set<Wake>>();
  readonly #watched = new Map<string, WeakRef<{ watermarks: Watermarks }>>();
  readonly #unwatch = new FinalizationRegistry<string>((scope) => {
    if (!this.#watched.get(scope)?.deref()) this.#watched.delete(scope);
  });
  /** What the visits to a conversation that is held elsewhere wait for, so that they stay in order. */
  readonly #awaited = new Map<string, Promise<void>>();
  readonly #wanted: Topic<string> | undefined;
  #state: 'new' | 'running' | 'stopping' | 'closed' = 'new';

  constructor(runtime: Runtime, agents: Agents, hooks: DirectoryHooks) {
    this.#runtime = runtime;
    this.#hooks = hooks;
    this.#owner = { ...hooks, released: (conversation) => this.#released(conversation) };
    this.workload = new Workload(runtime, agents, () => this.due.roomMade());
    this.due = new DueWork(runtime, agents, this.workload, (agent, key, fence) =>
      this.#take(agent, key, fence),
    );
    this.#wanted = runtime.peers?.topic('wanted', (scope) => {
      const conversation = this.#loaded.get(scope);
      if (conversation && !conversation.held) this.#unload(conversation);
    });
    runtime.peers?.on('lapsed', () => {
      const lapsed = new EarshotError('store-locked', 'this process stalled past its lease');
      for (const conversation of [...this.loaded()]) conversation.storeFailed(lapsed);
    });
  }

  get mayRunElsewhere(): boolean {
    return this.#runtime.peers !== undefined;
  }

  loaded(): IterableIterator<Conversation> {
    return this.#loaded.values();
  }

  peek(agent: Agent, key: string): Conversation | undefined {
    return this.#loaded.get(scopeOf(agent.name, key));
  }

  /** Runs `work` with the conversation held: in this very tick, if it is loaded. */
  async use<T>(agent: Agent, key: string, work: (conversation: Conversation) => T | Promise<T>): Promise<T> {
    const conversation = this.#holdLoaded(agent, key) ?? (await this.acquire(agent, key));
    try {
      return await work(conversation);
    } finally {
      conversation.release();
    }
  }

  /** Makes a change, in this very tick if the conversation is loaded, and resolves once it is durable. */
  change<T>(agent: Agent, key: string, change: (conversation: Conversation) => T): Promise<T> {
    return this.use(agent, key, async (conversation) => {
      if (!conversation.writable) throw conversation.halted.reason;
      const result = change(conversation);
      agent.shared.flushTo(conversation.journal);
      conversation.changed();
      await conversation.journal.commit();
      return result;
    });
  }

  /** Makes a change that nobody waits for. A failure goes to the host as an event. */
  visit(agent: Agent, key: string, change: (conversation: Conversation) => void): void {
    if (this.#state === 'closed') return;
    this.insist(agent, key, () => this.change(agent, key, change)).catch((cause) => {
      const error = failure('store-failed', 'A change to the conversation was not stored', cause);
      this.#runtime.events.emit('error', { error, agent: agent.name, conversation: key });
    });
  }

  /** For work that cannot be sent to another process: asks a holder to let go, until `work` gets the conversation. */
  async insist<T>(agent: Agent, key: string, work: () => Promise<T>): Promise<T> {
    const { calls, store } = this.#runtime;
    const scope = scopeOf(agent.name, key);
    for (;;) {
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof HeldElsewhere) || !calls || !this.#wanted) throw error;
        const letter = this.#wanted.tell({ process: error.holder }, scope);
        await this.#awaited.getOrInsertComputed(scope, () =>
          store
            .commit([letter])
            .then(() => calls.nextChance())
            .finally(() => this.#awaited.delete(scope)),
        );
      }
    }
  }

  /** As `visit`, for the late end of something that `earlier` began. What was erased since stays erased. */
  revisit(earlier: Conversation, change: (conversation: Conversation) => void): void {
    if (!this.#replaced.has(earlier)) this.visit(earlier.agent, earlier.key, change);
  }

  /** The conversation, held. The caller releases it. */
  async acquire(agent: Agent, key: string): Promise<Conversation> {
    for (;;) {
      const conversation = this.#holdLoaded(agent, key);
      if (conversation) return conversation;
      await this.#load(agent, key);
    }
  }

  /** As `acquire`, for a reader. Among several processes it claims nothing, and may be a copy of the last commit. */
  async acquireToRead(agent: Agent, key: string): Promise<Conversation> {
    return this.#runtime.peers && !this.peek(agent, key) ? this.copy(agent, key) : this.acquire(agent, key);
  }

  /** A conversation as it was last committed, with the entries of `kinds`. It is held, and can commit nothing. */
  async copy(agent: Agent, key: string, kinds: readonly string[] = LOADED_KINDS): Promise<Conversation> {
    const scope = scopeOf(agent.name, key);
    const entries = kinds.length > 0 ? await this.#runtime.store.entries(scope, kinds) : [];
    const copy = new Conversation(agent, key, this.#runtime, NOBODY, { scope, token: 0 }, entries);
    copy.hold();
    return copy;
  }

  async read<T>(agent: Agent, key: string, work: (conversation: Conversation) => T | Promise<T>): Promise<T> {
    const conversation = await this.acquireToRead(agent, key);
    try {
      return await work(conversation);
    } finally {
      conversation.release();
    }
  }

  /** Passes on news of a conversation, if it is loaded or on its way. A later load finds it in the store. */
  tell(scope: string, news: News): void {
    const pass = () => {
      const conversation = this.#loaded.get(scope);
      if (conversation?.writable) void conversation.spawn(() => this.#hooks.news(conversation, news));
    };
    const loading = this.#loading.get(scope);
    if (loading) loading.then(pass, () => {});
    else pass();
  }

  /**
   * Commits `changes` that a conversation's memory cannot follow, and loads it anew. No turn may be running. What
   * waits on the old one gets `reason`, and nothing that it stages later is stored.
   */
  async replace(old: Conversation, reason: Error, changes: readonly Change[]): Promise<void> {
    const { agent, key, scope } = old;
    const { store } = this.#runtime;
    old.halted.cancel(reason);
    old.asks.dismissAll(reason, false);
    old.close();
    this.#loaded.delete(scope);
    this.#idle.delete(old);
    this.#replaced.set(old, new Set(old.wakes.values()));
    // A new fence comes first, or the old one could still commit after `changes`.
    const committed = old.journal.commit().then(async () => store.commit(changes, await store.claim(scope)));
    await this.#load(agent, key, { after: committed });
    await this.use(agent, key, () => committed);
  }

  /** Has the scheduler look again at each of an agent's conversations, as when its pause is lifted. */
  agentChanged(agent: Agent): void {
    for (const conversation of this.loaded()) if (conversation.agent === agent) conversation.changed();
  }

  /** Commits what has changed in an agent's shared state with `conversation`, and lets its others know. */
  shareChange({ agent, journal }: Conversation): void {
    const tell = () => this.agentChanged(agent);
    agent.shared.flushTo(journal);
    journal.afterCommit(tell);
    journal.onFailure(tell);
  }

  /** The watermarks of a conversation, which stay current while it is unloaded and loaded again. */
  async watch(agent: Agent, key: string): Promise<{ watermarks: Watermarks }> {
    return this.read(agent, key, ({ scope, watermarks }) => {
      const known = this.#watched.get(scope)?.deref();
      if (known)
        return Object.assign(known, { watermarks: this.#loaded.get(scope)?.watermarks ?? watermarks });
      const watched = { watermarks: this.#loaded.get(scope)?.watermarks ?? watermarks };
      this.#watched.set(scope, new WeakRef(watched));
      this.#unwatch.register(watched, scope);
      return watched;
    });
  }

  async start(): Promise<void> {
    if (this.#state !== 'new') return;
    this.#state = 'running';
    for (const conversation of [...this.loaded()]) this.#activate(conversation);
    await this.due.start();
  }

  /** Starts no more work. What is under way can still commit. */
  stop(): void {
    this.#state = 'stopping';
    this.due.stop();
    for (const conversation of this.loaded()) conversation.stop();
  }

  async close(): Promise<void> {
    this.#state = 'closed';
    await Promise.allSettled(this.#loading.values());
    const conversations = [...this.loaded()];
    for (const conversation of conversations) conversation.close();
    await Promise.allSettled(conversations.map(({ journal }) => journal.commit()));
    const stopped = new EarshotError('not-running', 'The framework stopped before the answer was stored.');
    for (const { asks } of conversations) asks.dismissAll(stopped);
  }

  #holdLoaded(agent: Agent, key: string): Conversation | undefined {
    const conversation = this.peek(agent, key);
    conversation?.hold();
    return conversation;
  }

  /** Loads a conversation in which something is due. It may have been claimed already. */
  async #take(agent: Agent, key: string, fence?: Fence): Promise<void> {
    if (fence && (this.#loaded.has(fence.scope) || this.#loading.has(fence.scope))) this.#letGo(fence);
    else if (fence) await this.#load(agent, key, { fence });
    else await this.use(agent, key, () => {});
  }

  /** With `after`, whoever wants the conversation waits until that has settled. */
  #load(
    agent: Agent,
    key: string,
    { after, fence }: { after?: Promise<void>; fence?: Fence } = {},
  ): Promise<Conversation> {
    const scope = scopeOf(agent.name, key);
    let loading = this.#loading.get(scope);
    if (!loading) {
      const read = () => this.#read(agent, key, scope, fence);
      loading = this.#runtime.activity.during(after ? after.then(read, read) : read());
      this.#loading.set(scope, loading);
      const forget = () => this.#loading.delete(scope);
      loading.then(forget, forget);
    }
    return loading;
  }

  async #read(agent: Agent, key: string, scope: string, taken?: Fence): Promise<Conversation> {
    if (this.#state === 'closed') throw new EarshotError('not-running', 'The framework has stopped.');
    const { store, peers } = this.#runtime;
    const fence = taken ?? (await store.claim(scope));
    let entries: Entry[];
    try {
      // Its last holder may have changed what the agent's conversations share, such as a sleep.
      [entries] = await Promise.all([store.entries(scope, LOADED_KINDS), peers?.catchUp()]);
    } catch (error) {
      this.#letGo(fence);
      throw error;
    }
    const conversation = new Conversation(agent, key, this.#runtime, this.#owner, fence, entries);
    this.#loaded.set(scope, conversation);
    const watched = this.#watched.get(scope)?.deref();
    if (watched) watched.watermarks = conversation.watermarks;
    this.#activate(conversation);
    return conversation;
  }

  #activate(conversation: Conversation): void {
    if (this.#state === 'running') {
      conversation.activate();
      this.#hooks.activated(conversation);
    } else if (this.#state !== 'new') conversation.stop();
  }

  #released(conversation: Conversation): void {
    if (conversation.state === 'broken') {
      this.#unload(conversation);
      this.due.retryLater();
    } else if (this.#replaced.has(conversation)) {
      void this.#passOnWakes(conversation);
    } else if (this.workload.sheds(conversation)) {
      this.#unload(conversation);
    } else if (conversation.idle && conversation.state === 'active') {
      this.#idle.delete(conversation);
      this.#idle.set(conversation, this.#runtime.clock.now());
      this.#evict(conversation);
    }
  }

  /** An intake that held a conversation while it was replaced has told the old one of the wakes that it stored. */
  async #passOnWakes(old: Conversation): Promise<void> {
    const known = this.#replaced.get(old);
    const wakes = [...old.wakes.values()].filter((wake) => !known?.has(wake)).map(({ id }) => id);
    if (wakes.length === 0) return;
    const passing = this.use(old.agent, old.key, (conversation) =>
      this.#hooks.news(conversation, { wakes, batches: [] }),
    );
    await this.#runtime.activity.during(passing).catch(() => this.due.retryLater());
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
    conversation.close();
    this.#loaded.delete(conversation.scope);
    this.#idle.delete(conversation);
    this.due.ringAt(conversation.timers.next);
    this.#letGo(conversation.fence);
  }

  /** A fence that cannot be released is replaced by the next claim. */
  #letGo(fence: Fence): void {
    this.#runtime.store.release(fence).catch(() => {});
  }
}
