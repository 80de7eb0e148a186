import type { Runtime } from '../core/runtime.js';
import type { Agent } from './agent.js';
import type { Agents } from './agents.js';
import type { Conversation } from './conversation.js';

/** Half as many again as there are requests in flight, so that a slot never waits for a conversation to load. */
const PER_SLOT = 1.5;

/** How much of the work on a shared store this process takes on. What it has no room for is left to the others. */
export class Workload {
  readonly #runtime: Runtime;
  readonly #agents: Agents;
  readonly #capacity: number;
  readonly #onRoom: () => void;
  readonly #served = new Set<Conversation>();
  /** They are let go as soon as nothing holds them, unless room is made first. */
  readonly #surplus = new Set<Conversation>();

  constructor(runtime: Runtime, agents: Agents, onRoom: () => void) {
    this.#runtime = runtime;
    this.#agents = agents;
    this.#capacity = Math.ceil(runtime.limits.requestsInFlight * PER_SLOT);
    this.#onRoom = onRoom;
    // A turn that has gone on to its tools has made room without a word.
    runtime.peers?.on('beat', () => this.#retrySurplus());
  }

  begin(conversation: Conversation): void {
    if (!this.#runtime.peers) return;
    this.#surplus.delete(conversation);
    this.#served.add(conversation);
  }

  end(conversation: Conversation): void {
    if (!this.#served.delete(conversation) || this.#surplus.has(conversation)) return;
    this.#retrySurplus();
    this.#onRoom();
  }

  /** Whose conversations it can take, and how many. Each agent has a part that the others cannot fill. */
  room(counts = (_: Conversation) => true): { agents: readonly Agent[]; size: number } {
    const { all } = this.#agents;
    // A turn that waits for its tools needs no slot.
    const busy = [...this.#served].filter((each) => !each.turn.value?.open && counts(each));
    if (busy.length < this.#capacity) return { agents: all, size: this.#capacity - busy.length };
    const part = this.#capacity / all.length;
    return {
      agents: all.filter((agent) => busy.filter((each) => each.agent === agent).length < part),
      size: 1,
    };
  }

  /** Whether a conversation's next turn is better left to another process. Only what waits here must run here. */
  declines(conversation: Conversation): boolean {
    const { agent, wakes, asks, posts, scripts } = conversation;
    if (!this.#runtime.peers?.cluster.others.length || wakes.size === 0) return false;
    if (asks.waiting || posts.size > 0 || [...scripts.values()].some(({ result }) => !result)) return false;
    if (this.#hasRoomFor(agent)) return false;
    this.#surplus.add(conversation);
    return true;
  }

  /** Whether a conversation that nothing holds any more is to be let go. */
  sheds(conversation: Conversation): boolean {
    return this.#surplus.delete(conversation);
  }

  #hasRoomFor(agent: Agent): boolean {
    return this.room(({ running }) => running !== undefined).agents.includes(agent);
  }

  #retrySurplus(): void {
    for (const conversation of [...this.#surplus]) {
      if (!conversation.writable) this.#surplus.delete(conversation);
      else if (this.#hasRoomFor(conversation.agent)) conversation.changed();
    }
  }
}
