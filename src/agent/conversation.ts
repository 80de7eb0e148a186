import { Cancel } from '../core/cancel.js';
import { Alarm } from '../core/clock.js';
import type { Destination } from '../core/destination.js';
import { ConversationBroken, EarshotError } from '../core/errors.js';
import type { ConversationEvents, FrameworkEvents, Origin } from '../core/events.js';
import type { Settled } from '../core/records.js';
import type { Runtime } from '../core/runtime.js';
import type { Entry, Fence } from '../core/store.js';
import type { Agent } from './agent.js';
import { Asks } from './asks.js';
import { Branch } from './branch.js';
import { Inbox } from './inbox.js';
import { Journal } from './journal.js';
import { destinationOf } from './names.js';
import {
  BATCH_KIND,
  COUNTERS_KIND,
  type Counters,
  type Draft,
  type Failures,
  type PendingBatch,
  PIN_KIND,
  type Post,
  type Refusals,
  SCRIPT_KIND,
  type ScriptRecord,
  type Tally,
  type TurnState,
  WINDOW_KIND,
  type WindowState,
} from './state.js';
import { Cell, Table } from './table.js';
import { type ScheduleTimer, Timers } from './timers.js';
import { Wakes } from './wakes.js';
import { Watermarks } from './watermarks.js';

/** What a conversation tells whoever loaded it. */
export interface Owner {
  changed(conversation: Conversation): void;
  released(conversation: Conversation): void;
  scheduleDue(conversation: Conversation, timer: ScheduleTimer): void;
}

/** One history of an agent, as it is held in memory while there is work in it. */
export class Conversation {
  readonly agent: Agent;
  readonly key: string;
  readonly scope: string;
  readonly origin: Origin;
  /** The destination that it belongs to, if it is not the main one or a host's. */
  readonly channel: Destination | undefined;
  readonly runtime: Runtime;
  readonly fence: Fence;
  readonly journal: Journal;

  readonly watermarks: Watermarks;
  readonly branch: Branch;
  readonly wakes: Wakes;
  readonly inbox: Inbox;
  readonly batches: Table<PendingBatch>;
  readonly timers: Timers;
  readonly asks: Asks;
  readonly turn: Cell<TurnState | undefined>;
  readonly posts: Table<Post>;
  /** Each post's text, split to the channel's length. It is apart, so that sending a part does not store all again. */
  readonly postParts: Table<readonly string[]>;
  /** The outcomes of posts, until the tool calls that made them have reported them. */
  readonly outcomes: Table<Settled>;
  readonly tallies: Table<Tally>;
  readonly scripts: Table<ScriptRecord>;
  /** The latest draft that bounced, which `{{unsent}}` stands for. */
  readonly unsent: Cell<Draft | undefined>;
  readonly counters: Cell<Counters>;
  readonly failures: Cell<Failures | undefined>;
  readonly window: Cell<WindowState>;
  /** When its turns of the last hour began that no person woke. */
  readonly unprompted: Cell<readonly number[]>;
  readonly refusals: Cell<Refusals | undefined>;
  /** The host's notes, by name. */
  readonly pins: Table<string>;

  /** Brings the scheduler back when the next wake is due. */
  readonly alarm: Alarm;
  /** Cancelled when the framework stops or the store fails. */
  readonly halted = new Cancel();
  /** Cancels the running turn. */
  running: Cancel | undefined;
  /** Somebody has addressed the agent here since its last turn began, which earns a paused one an early try. */
  pressed = false;
  /** Rises whenever the past changes, which outdates all that was built from it. */
  epoch = 0;
  /** Work that waits for a moment between turns. None of it rejects. */
  readonly errands: (() => Promise<void>)[] = [];
  /** It starts work only while `active`. `broken` follows a store's failure, and ends with a reload. */
  #state: 'loaded' | 'active' | 'stopping' | 'broken' | 'closed' = 'loaded';
  #holds = 0;
  readonly #alarms: Alarm[] = [];
  readonly #owner: Owner;

  constructor(agent: Agent, key: string, runtime: Runtime, owner: Owner, fence: Fence, entries: Entry[]) {
    this.agent = agent;
    this.key = key;
    this.scope = fence.scope;
    this.origin = { agent: agent.name, conversation: key };
    this.channel = destinationOf(key);
    this.runtime = runtime;
    this.fence = fence;
    this.#owner = owner;
    this.journal = new Journal(runtime.store, fence, (error) => this.storeFailed(error));

    const stored = { journal: this.journal, entries };
    const atOnce = () => 0;
    this.watermarks = new Watermarks(stored);
    this.branch = new Branch(stored, runtime.store, this.watermarks);
    this.wakes = new Wakes(stored, runtime.store, this.branch);
    this.inbox = new Inbox(this.journal, runtime.store, this.wakes);
    this.batches = new Table(stored, BATCH_KIND);
    this.timers = new Timers(stored, runtime.clock, this.inbox, {
      fired: () => this.changed(),
      scheduleDue: (timer) => owner.scheduleDue(this, timer),
    });
    this.asks = new Asks(this, agent.callers);
    this.turn = new Cell<TurnState | undefined>(stored, 'turn', undefined, atOnce);
    this.posts = new Table(stored, 'post', atOnce);
    this.postParts = new Table(stored, 'post-parts');
    this.outcomes = new Table(stored, 'outcome');
    this.tallies = new Table(stored, 'tally');
    this.scripts = new Table(stored, SCRIPT_KIND);
    this.unsent = new Cell<Draft | undefined>(stored, 'unsent', undefined);
    this.counters = new Cell<Counters>(stored, COUNTERS_KIND, { drafts: 0, bounces: 0 });
    this.failures = new Cell<Failures | undefined>(stored, 'failures', undefined);
    this.window = new Cell<WindowState>(stored, WINDOW_KIND, { from: 1, kept: [] });
    this.unprompted = new Cell<readonly number[]>(stored, 'unprompted', []);
    this.refusals = new Cell<Refusals | undefined>(stored, 'refusals', undefined);
    this.pins = new Table(stored, PIN_KIND);
    this.alarm = this.newAlarm(() => this.changed());
  }

  get state() {
    return this.#state;
  }

  /** Whether what it stages can still be committed. */
  get writable(): boolean {
    return this.#state !== 'broken' && this.#state !== 'closed';
  }

  get held(): boolean {
    return this.#holds > 0;
  }

  /** Nothing is left in it but what the store will bring back in time. */
  get idle(): boolean {
    return !this.held && !this.turn.value && this.wakes.size + this.posts.size === 0;
  }

  /** Keeps it loaded until `release`. */
  hold(): void {
    this.#holds++;
  }

  release(): void {
    if (--this.#holds === 0) this.#owner.released(this);
  }

  /** Runs `work` in the background. If it throws, memory can no longer be trusted and is loaded anew. */
  async spawn(work: () => Promise<unknown>): Promise<void> {
    this.hold();
    this.runtime.activity.begin();
    try {
      await work();
    } catch (error) {
      this.#break(error);
    } finally {
      this.runtime.activity.end();
      this.release();
    }
  }

  /** An alarm that is turned off when the conversation stops or is unloaded. */
  newAlarm(run: () => void): Alarm {
    const alarm = new Alarm(this.runtime.clock, run);
    this.#alarms.push(alarm);
    return alarm;
  }

  /** Commits what is staged, and has the scheduler look again. */
  changed(): void {
    if (!this.writable) return;
    void this.spawn(() => this.journal.commit());
    if (this.#state === 'active') this.#owner.changed(this);
  }

  emit<Name extends keyof ConversationEvents>(name: Name, fields: ConversationEvents[Name]): void {
    this.runtime.events.emit(name, {
      agent: this.agent.name,
      conversation: this.key,
      ...fields,
    } as FrameworkEvents[Name]);
  }

  /** Emits an event once what it tells of is durable. */
  announce<Name extends keyof ConversationEvents>(name: Name, fields: ConversationEvents[Name]): void {
    this.journal.afterCommit(() => this.emit(name, fields));
  }

  /** What requests show of the past has changed, so the next is built anew. */
  rewritten(reason: ConversationEvents['context:changed']['reason']): void {
    this.epoch++;
    this.announce('context:changed', { reason });
  }

  report(error: Error): void {
    this.runtime.events.emit('error', { ...this.origin, error });
  }

  activate(): void {
    if (this.#state !== 'loaded') return;
    this.#state = 'active';
    this.asks.withdrawAbandoned();
    this.timers.start();
  }

  /** Starts nothing more. A running turn is left for the next start to resume. */
  stop(): void {
    const error = new EarshotError('not-running', 'The framework is stopping, so the turn was cut short.');
    if (this.writable) this.#halt('stopping', error);
  }

  close(): void {
    this.#state = 'closed';
    this.#silence();
  }

  /** A commit of its changes has failed, so memory may differ from the store and is loaded anew. */
  storeFailed(error: unknown): void {
    if (this.writable) this.agent.cutByStore.add(this.key);
    this.#break(error);
  }

  #break(cause: unknown): void {
    if (!this.writable) return;
    const error = new ConversationBroken(cause);
    this.hold();
    this.#halt('broken', error);
    this.report(error);
    this.release();
  }

  #halt(state: 'stopping' | 'broken', error: Error): void {
    this.#state = state;
    this.#silence();
    this.halted.cancel(error);
    this.running?.cancel(error);
    this.asks.dismissAll(error);
  }

  #silence(): void {
    this.timers.stop();
    for (const alarm of this.#alarms) alarm.set(Infinity);
  }
}
