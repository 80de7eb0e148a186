import type { Locus } from '../core/destination.js';
import type { ApprovalRequest } from '../core/events.js';
import type { Limits } from '../core/limits.js';
import type { Peers, Topic } from '../core/peers.js';
import { FRAMEWORK_SCOPE } from '../core/runtime.js';
import { Stale } from '../core/stale.js';
import type { Change, Store } from '../core/store.js';

/** A transaction in the making. */
export interface Staging {
  stage(change: Change): void;
  afterCommit(effect: () => void): void;
  /** Runs if what is staged now is never committed. */
  onFailure(undo: () => void): void;
}

/** An agent is asleep, or with `conversation` only that one is. */
export interface Sleep {
  since: number;
  until: number;
  /** The ids or names of people who end it by addressing the agent. */
  wakeFor: readonly string[];
}

/** Failures have stopped the turns of an agent or a conversation, but for a try now and then. */
export interface Pause {
  reason: string;
  triedAt: number;
}

export interface Mute {
  /** Tells this mute from earlier ones of the channel. */
  id: string;
  /** Absent until it is cancelled. */
  until?: number;
}

/** A schedule of the host's: where it lives, and what was declared. */
export interface Declared {
  conversation: string;
  declaration: string;
}

/** A call that waits for the host's approval. */
export interface Approval extends Omit<ApprovalRequest, 'id' | 'agent' | 'locus'> {
  /** Where its outcome is told. */
  locus: Locus;
  /** An operator or a one-off agent made the call, so the agent is told nothing, and it has no timer. */
  outside: boolean;
}

interface Kinds {
  /** By conversation, or `''` for the whole agent. */
  sleep: Sleep;
  /** By channel. */
  mute: Mute;
  /** By channel: whether the agent hears it, where that is its own choice. */
  open: boolean;
  /** By the schedule's id. */
  declared: Declared;
  gate: unknown;
  /** An operator has paused the agent. */
  stopped: true;
  /** New with each `resume`, so that other processes learn of it. */
  resumed: string;
  /** Failures have paused the agent. */
  pause: Pause;
  /** The tokens of one day, under a name for each process that spent some. */
  spent: { day: number; tokens: number };
  /** By channel: the turns in a row that only bots woke. */
  streak: number;
  /** By the request's id. */
  approval: Approval;
  /** Those that can hold a wake and are not the default, for whoever reads the store without the host's options. */
  limits: Partial<Limits>;
}

const KINDS: (keyof Kinds)[] = [
  'sleep',
  'mute',
  'open',
  'declared',
  'gate',
  'stopped',
  'resumed',
  'pause',
  'spent',
  'streak',
  'approval',
  'limits',
];

/** A change to one of these can let a wake run, or has to turn a caller away. */
const HOLDING: readonly string[] = ['sleep', 'mute', 'stopped', 'resumed', 'pause', 'streak'];

/** An entry's kind, its agent and its name. */
type Place = [kind: keyof Kinds, agent: string, name: string];

interface Pending {
  place: Place;
  value: unknown;
  before: unknown;
}

const keyOf = ([, agent, name]: Place) => JSON.stringify([agent, name]);

/**
 * The small state of agents that the intake must know without loading a conversation. It changes in memory at
 * once, joins a transaction through `flushTo`, and changes back if that transaction fails. Other processes are
 * told in the same transaction, and read the entry again.
 */
export class SharedState {
  /** Called when another process has changed what holds an agent's wakes. */
  onHoldChanged: (agent: string, kind: string) => void = () => {};
  readonly #store: Store;
  readonly #peers: Peers | undefined;
  readonly #topic: Topic<Place[]> | undefined;
  readonly #stale: Stale<Place>;
  readonly #values = new Map<string, Map<string, Map<string, unknown>>>();
  #pending: Pending[] = [];

  constructor(store: Store, peers: Peers | undefined) {
    this.#store = store;
    this.#peers = peers;
    this.#stale = new Stale(peers, {
      list: async () => [...this.#places(), ...(await this.#stored()).map(({ place }) => place)],
      read: async (place) => (await store.lookup(FRAMEWORK_SCOPE, place[0], [keyOf(place)]))[0],
      adopt: (place, value) => {
        this.#apply(place, value);
        if (HOLDING.includes(place[0])) this.onHoldChanged(place[1], place[0]);
      },
    });
    this.#topic = peers?.topic('shared', (places) => this.#stale.add(places));
  }

  /** Tells this process's counts from those of others. */
  get writer(): string {
    return this.#peers?.cluster.self ?? '';
  }

  async load(): Promise<void> {
    await this.#stale.after(async () => {
      for (const { place, value } of await this.#stored()) {
        // A restart is how a new key arrives, so it earns a paused agent a try at once.
        this.#apply(place, place[0] === 'pause' ? { ...(value as Pause), triedAt: 0 } : value);
      }
    });
  }

  get<Kind extends keyof Kinds>(kind: Kind, agent: string, name: string): Kinds[Kind] | undefined {
    return this.all(kind, agent).get(name);
  }

  all<Kind extends keyof Kinds>(kind: Kind, agent: string): ReadonlyMap<string, Kinds[Kind]> {
    return this.#table(kind, agent) as Map<string, Kinds[Kind]>;
  }

  /** `undefined` deletes. */
  set<Kind extends keyof Kinds>(
    kind: Kind,
    agent: string,
    name: string,
    value: Kinds[Kind] | undefined,
  ): void {
    const place: Place = [kind, agent, name];
    this.#pending.push({ place, value, before: this.get(kind, agent, name) });
    this.#stale.beginWrite(place);
    this.#apply(place, value);
  }

  /** Whether a change has yet to join a transaction. */
  get dirty(): boolean {
    return this.#pending.length > 0;
  }

  flushTo(staging: Staging): void {
    if (this.#pending.length === 0) return;
    const pending = this.#pending.splice(0);
    for (const change of this.#changesOf(pending)) staging.stage(change);
    staging.afterCommit(() => this.#settle(pending, true));
    staging.onFailure(() => {
      for (const { place, value, before } of pending.toReversed())
        if (this.get(...place) === value) this.#apply(place, before);
      this.#settle(pending, false);
    });
  }

  /** For when there is no other transaction to join. If it fails, the changes still apply in this process. */
  async commit(): Promise<void> {
    const pending = this.#pending.splice(0);
    if (pending.length > 0)
      await this.#store.commit(this.#changesOf(pending)).finally(() => this.#settle(pending, true));
  }

  #changesOf(pending: readonly Pending[]): Change[] {
    const changes = pending.map(({ place, value }): Change => {
      const entry = { scope: FRAMEWORK_SCOPE, kind: place[0], key: keyOf(place) };
      return value === undefined ? { op: 'delete', ...entry } : { op: 'put', ...entry, value };
    });
    const places = pending.map(({ place }) => place);
    return this.#topic ? [...changes, this.#topic.tell('others', places)] : changes;
  }

  #settle(pending: readonly Pending[], kept: boolean): void {
    for (const { place } of pending) this.#stale.endWrite(place, kept);
  }

  async #stored(): Promise<{ place: Place; value: unknown }[]> {
    return (await this.#store.entries(FRAMEWORK_SCOPE, KINDS)).map(({ kind, key, value }) => ({
      place: [kind, ...JSON.parse(key)] as Place,
      value,
    }));
  }

  *#places(): Iterable<Place> {
    for (const kind of KINDS)
      for (const [agent, table] of this.#values.get(kind) ?? [])
        for (const name of table.keys()) yield [kind, agent, name];
  }

  #apply([kind, agent, name]: Place, value: unknown): void {
    if (value === undefined) this.#table(kind, agent).delete(name);
    else this.#table(kind, agent).set(name, value);
  }

  #table(kind: string, agent: string): Map<string, unknown> {
    const agents = this.#values.getOrInsertComputed(kind, () => new Map());
    return agents.getOrInsertComputed(agent, () => new Map());
  }
}
