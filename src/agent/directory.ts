import { failure } from '../core/errors.js';
import type { Runtime } from '../core/runtime.js';
import type { Change } from '../core/store.js';
import type { Agent } from './agent.js';
import type { Agents } from './agents.js';
import { Conversation, type Owner } from './conversation.js';
import type { DueWork } from './due-work.js';
import { Handover } from './handover.js';
import { scopeOf } from './names.js';
import { type ResidentHooks, Residents } from './residents.js';
import { LOADED_KINDS } from './state.js';
import type { Wake } from './wakes.js';
import { type Watch, Watched } from './watched.js';
import type { Workload } from './workload.js';

export interface DirectoryHooks extends Omit<ResidentHooks, 'loaded' | 'abandoned'> {
  news(conversation: Conversation, news: News): Promise<void>;
}

/** The entries of a conversation that somebody else has changed in the store. */
export interface News {
  wakes: readonly string[];
  batches: readonly string[];
}

const NOBODY: Owner = { changed() {}, released() {}, scheduleDue() {} };

/** The ways to get at a conversation, whether it is in memory, in the store or in another process. */
export class Directory {
  readonly due: DueWork;
  readonly workload: Workload;
  readonly #runtime: Runtime;
  readonly #hooks: DirectoryHooks;
  readonly #residents: Residents;
  readonly #handover: Handover;
  readonly #watched = new Watched();
  /** Conversations that were replaced while others still held them, with the wakes that they had then. */
  readonly #replaced = new WeakMap<Conversation, Set<Wake>>();

  constructor(runtime: Runtime, agents: Agents, hooks: DirectoryHooks) {
    this.#runtime = runtime;
    this.#hooks = hooks;
    this.#residents = new Residents(runtime, agents, {
      ...hooks,
      loaded: ({ scope, watermarks }) => void this.#watched.update(scope, watermarks),
      abandoned: (conversation) => void this.#passOnWakes(conversation),
    });
    this.#handover = new Handover(runtime, this.#residents);
    this.due = this.#residents.due;
    this.workload = this.#residents.workload;
  }

  get mayRunElsewhere(): boolean {
    return this.#runtime.peers !== undefined;
  }

  loaded(): IterableIterator<Conversation> {
    return this.#residents.all();
  }

  peek(agent: Agent, key: string): Conversation | undefined {
    return this.#residents.get(scopeOf(agent.name, key));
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
    if (this.#residents.closed) return;
    this.insist(agent, key, () => this.change(agent, key, change)).catch((cause) =>
      this.reportLost(agent, key, cause),
    );
  }

  reportLost(agent: Agent, key: string, cause: unknown): void {
    const error = failure('store-failed', 'A change to the conversation was not stored', cause);
    this.#runtime.events.emit('error', { error, agent: agent.name, conversation: key });
  }

  /** See `Handover`. */
  insist<T>(agent: Agent, key: string, work: () => Promise<T>): Promise<T> {
    return this.#handover.insist(scopeOf(agent.name, key), work);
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
      await this.#residents.load(agent, key);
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
      const conversation = this.#residents.get(scope);
      if (conversation?.writable) void conversation.spawn(() => this.#hooks.news(conversation, news));
    };
    const loading = this.#residents.loading(scope);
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
    this.#residents.forget(old);
    this.#replaced.set(old, new Set(old.wakes.values()));
    // A new fence comes first, or the old one could still commit after `changes`.
    const committed = old.journal.commit().then(async () => store.commit(changes, await store.claim(scope)));
    await this.#residents.load(agent, key, { after: committed });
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

  watch(agent: Agent, key: string): Promise<Watch> {
    return this.read(agent, key, ({ scope, watermarks }) =>
      this.#watched.watch(scope, this.#residents.get(scope)?.watermarks ?? watermarks),
    );
  }

  start(dueWork: boolean): Promise<void> {
    return this.#residents.start(dueWork);
  }

  stop(): void {
    this.#residents.stop();
  }

  close(): Promise<void> {
    return this.#residents.close();
  }

  #holdLoaded(agent: Agent, key: string): Conversation | undefined {
    const conversation = this.peek(agent, key);
    conversation?.hold();
    return conversation;
  }

  /** An intake that held a conversation while it was replaced has told the old one of the wakes that it stored. */
  async #passOnWakes(old: Conversation): Promise<void> {
    const known = this.#replaced.get(old);
    if (!known) return;
    const wakes = [...old.wakes.values()].filter((wake) => !known.has(wake)).map(({ id }) => id);
    if (wakes.length === 0) return;
    const passing = this.use(old.agent, old.key, (conversation) =>
      this.#hooks.news(conversation, { wakes, batches: [] }),
    );
    await this.#runtime.activity.during(passing).catch(() => this.due.retryLater());
  }
}
