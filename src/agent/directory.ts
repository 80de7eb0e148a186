import { Alarm } from '../core/clock.js';
import { EarshotError, failure } from '../core/errors.js';
import { backOff } from '../core/limits.js';
import type { Runtime } from '../core/runtime.js';
import type { Change } from '../core/store.js';
import type { Agent } from './agent.js';
import type { Agents } from './agents.js';
import { Conversation, LOADED_KINDS, type Owner } from './conversation.js';
import { parseScope, scopeOf } from './names.js';
import type { Wake } from './wakes.js';
import type { Watermarks } from './watermarks.js';

export interface DirectoryHooks {
  /** A conversation was loaded into a running framework, and may hold unfinished work. */
  activated(conversation: Conversation): void;
  changed(conversation: Conversation): void;
  scheduleDue: Owner['scheduleDue'];
}

const SAME_TROUBLE_MS = 2 * 60_000;

/** Loads conversations on demand or when something in them is due, and unloads the idle. */
export class Directory {
  readonly #runtime: Runtime;
  readonly #agents: Agents;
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
  /** Rings when something is due in a conversation that is not loaded. */
  readonly #alarm: Alarm;
  #state: 'new' | 'running' | 'stopping' | 'closed' = 'new';
  #trouble = { count: 0, at: 0 };

  constructor(runtime: Runtime, agents: Agents, hooks: DirectoryHooks) {
    this.#runtime = runtime;
    this.#agents = agents;
    this.#hooks = hooks;
    this.#owner = { ...hooks, released: (conversation) => this.#released(conversation) };
    this.#alarm = new Alarm(runtime.clock, () => void runtime.activity.during(this.#loadDue()));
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
    this.change(agent, key, change).catch((cause) => {
      const error = failure('store-failed', 'A change to the conversation was not stored', cause);
      this.#runtime.events.emit('error', { error, agent: agent.name, conversation: key });
    });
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

  /**
   * Commits `changes` that a conversation's memory cannot follow, and loads it anew. No turn may be running. What
   * waits on the old one gets `reason`, and nothing that it stages later is stored.
   */
  async replace(old: Conversation, reason: Error, changes: readonly Change[]): Promise<void> {
    const { agent, key, scope } = old;
    const { store } = this.#runtime;
    old.halted.cancel(reason);
    old.asks.dismissAll(reason);
    old.close();
    this.#loaded.delete(scope);
    this.#idle.delete(old);
    this.#replaced.set(old, new Set(old.wakes.values()));
    // A new fence comes first, or the old one could still commit after `changes`.
    const committed = old.journal.commit().then(async () => store.commit(changes, await store.claim(scope)));
    await this.#load(agent, key, committed);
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
    return this.use(agent, key, ({ scope, watermarks }) => {
      const known = this.#watched.get(scope)?.deref();
      if (known) return known;
      const watched = { watermarks };
      this.#watched.set(scope, new WeakRef(watched));
      this.#unwatch.register(watched, scope);
      return watched;
    });
  }

  async start(): Promise<void> {
    if (this.#state !== 'new') return;
    this.#state = 'running';
    for (const conversation of [...this.loaded()]) this.#activate(conversation);
    await this.#loadDue();
  }

  /** Starts no more work. What is under way can still commit. */
  stop(): void {
    this.#state = 'stopping';
    this.#alarm.set(Infinity);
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

  /** With `after`, whoever wants the conversation waits until that has settled. */
  #load(agent: Agent, key: string, after?: Promise<void>): Promise<Conversation> {
    const scope = scopeOf(agent.name, key);
    let loading = this.#loading.get(scope);
    if (!loading) {
      const read = () => this.#read(agent, key, scope);
      loading = this.#runtime.activity.during(after ? after.then(read, read) : read());
      this.#loading.set(scope, loading);
      const forget = () => this.#loading.delete(scope);
      loading.then(forget, forget);
    }
    return loading;
  }

  async #read(agent: Agent, key: string, scope: string): Promise<Conversation> {
    if (this.#state === 'closed') throw new EarshotError('not-running', 'The framework has stopped.');
    const { store } = this.#runtime;
    const fence = await store.claim(scope);
    const entries = await store.entries(scope, LOADED_KINDS);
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
      this.#retryLater();
    } else if (this.#replaced.has(conversation)) {
      void this.#passOnWakes(conversation);
    } else if (conversation.idle && conversation.state === 'active') {
      this.#idle.delete(conversation);
      this.#idle.set(conversation, this.#runtime.clock.now());
      this.#evict(conversation);
    }
  }

  /** An intake that held a conversation while it was replaced has told the old one of the wakes that it stored. */
  async #passOnWakes(old: Conversation): Promise<void> {
    const known = this.#replaced.get(old);
    const late = [...old.wakes.values()].filter((wake) => !known?.has(wake));
    if (late.length === 0) return;
    const { store, activity } = this.#runtime;
    const passing = this.use(old.agent, old.key, async (conversation) => {
      const { journal, scope, wakes } = conversation;
      await journal.commit();
      const stored = await store.lookup(
        scope,
        'wake',
        late.map(({ id }) => id),
      );
      for (const [index, wake] of late.entries()) if (stored[index] && !wakes.get(wake.id)) wakes.adopt(wake);
      conversation.changed();
    });
    await activity.during(passing).catch(() => this.#retryLater());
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
    this.#ringAt(conversation.timers.next);
    // A fence that cannot be released is replaced by the next claim.
    this.#runtime.store.release(conversation.fence).catch(() => {});
  }

  async #loadDue(): Promise<void> {
    const failed = (cause: unknown) => {
      if (this.#state !== 'running') return;
      const error = failure(
        'store-failed',
        'Work that is due could not be loaded, and is tried again later',
        cause,
      );
      this.#runtime.events.emit('error', { error });
      this.#retryLater();
    };
    const due = await this.#runtime.store.due(this.#runtime.clock.now()).catch(failed);
    this.#ringAt(due?.next ?? Infinity);
    for (const scope of due?.scopes ?? []) {
      const { agent: name, conversation } = parseScope(scope);
      // What an agent that the host has removed left behind waits for its return.
      const agent = this.#agents.find(name);
      if (agent) await this.use(agent, conversation, () => {}).catch(failed);
    }
  }

  /** Backs off while the store keeps failing. Failures that come before the retry count as one. */
  #retryLater(): void {
    const now = this.#runtime.clock.now();
    const { count, at } = this.#trouble;
    // A retry that is further off than its back-off was planned before the clock was set back.
    if (now >= at || at - now > backOff(count)) {
      // A retry may pay for a slow request before it fails again, and that is still the same trouble.
      const next = now - at > Math.max(backOff(count + 1), SAME_TROUBLE_MS) ? 1 : count + 1;
      this.#trouble = { count: next, at: now + backOff(next) };
    }
    this.#ringAt(this.#trouble.at);
  }

  #ringAt(at: number): void {
    if (this.#state === 'running') this.#alarm.setNoLaterThan(at);
  }
}
