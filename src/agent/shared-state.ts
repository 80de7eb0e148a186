import type { Locus } from '../core/destination.js';
import type { ApprovalRequest } from '../core/events.js';
import { FRAMEWORK_SCOPE } from '../core/runtime.js';
import type { Change, Store } from '../core/store.js';

/** A transaction in the making. */
export interface Staging {
  stage(change: Change): void;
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
  /** The tokens of one day. */
  spent: { day: number; tokens: number };
  /** By channel: the turns in a row that only bots woke. */
  streak: number;
  /** By the request's id. */
  approval: Approval;
}

const KINDS: (keyof Kinds)[] = [
  'sleep',
  'mute',
  'open',
  'declared',
  'gate',
  'stopped',
  'spent',
  'streak',
  'approval',
];

/**
 * The small state of agents that the intake must know without loading a conversation. It changes in memory at
 * once, joins a transaction through `flushTo`, and changes back if that transaction fails.
 */
export class SharedState {
  readonly #values = new Map<string, Map<string, Map<string, unknown>>>();
  #pending: { change: Change; undo(): void }[] = [];

  async load(store: Store): Promise<void> {
    for (const { kind, key, value } of await store.entries(FRAMEWORK_SCOPE, KINDS)) {
      const [agent, name]: [string, string] = JSON.parse(key);
      this.#table(kind, agent).set(name, value);
    }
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
    const table = this.#table(kind, agent);
    const before = table.get(name);
    const apply = (next: unknown) => (next === undefined ? table.delete(name) : table.set(name, next));
    apply(value);
    const entry = { scope: FRAMEWORK_SCOPE, kind, key: JSON.stringify([agent, name]) };
    const change: Change = value === undefined ? { op: 'delete', ...entry } : { op: 'put', ...entry, value };
    this.#pending.push({ change, undo: () => table.get(name) === value && apply(before) });
  }

  /** Whether a change has yet to join a transaction. */
  get dirty(): boolean {
    return this.#pending.length > 0;
  }

  flushTo(staging: Staging): void {
    if (this.#pending.length === 0) return;
    for (const { change, undo } of this.#pending.splice(0)) {
      staging.stage(change);
      staging.onFailure(undo);
    }
  }

  /** For when there is no other transaction to join. */
  async commit(store: Store): Promise<void> {
    const changes = this.#pending.splice(0).map(({ change }) => change);
    if (changes.length > 0) await store.commit(changes);
  }

  #table(kind: string, agent: string): Map<string, unknown> {
    return this.#values
      .getOrInsertComputed(kind, () => new Map())
      .getOrInsertComputed(agent, () => new Map());
  }
}
