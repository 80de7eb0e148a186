import type { Conversation } from '../agent/conversation.js';
import type { Post } from '../agent/state.js';
import type { Alarm } from '../core/clock.js';
import { type Destination, destinationKey } from '../core/destination.js';
import type { Courier } from './courier.js';

/** The order of a loaded conversation's posts. */
interface Desk {
  /** The destinations that a post is being handed to. */
  busy: Set<string>;
  /** The ids of each destination's posts, oldest first. Settled ones are dropped when they come up. */
  queues: Map<string, Set<string>>;
  /** The destinations whose post came back unstarted, with the courier's `chances` when it left. */
  returned: Map<string, number>;
  /** Rings for the next retry. */
  alarm: Alarm;
}

/** Takes a post to its next state. */
type Step = (conversation: Conversation, post: Post) => Promise<void>;

/** Decides when a post takes its next step. Each destination gets one post at a time, in order. */
export class PostQueues {
  readonly #courier: Courier | undefined;
  readonly #step: Step;
  readonly #desks = new WeakMap<Conversation, Desk>();
  /** Those with a post whose server no process has. */
  readonly #stranded = new Set<Conversation>();

  constructor(courier: Courier | undefined, step: Step) {
    this.#courier = courier;
    this.#step = step;
    if (!courier) return;
    courier.onChance = () => {
      const stranded = [...this.#stranded];
      this.#stranded.clear();
      for (const conversation of stranded) this.pump(conversation);
    };
  }

  lineUp(conversation: Conversation, id: string, to: Destination): void {
    this.#desk(conversation)
      .queues.getOrInsertComputed(destinationKey(to), () => new Set())
      .add(id);
  }

  /** The post for `to` came back unstarted. It waits until the courier has had more than these `chances`. */
  noteReturned(conversation: Conversation, to: Destination, chances: number): void {
    this.#desk(conversation).returned.set(destinationKey(to), chances);
  }

  /** Moves on the first post of each destination that is free. */
  pump(conversation: Conversation): void {
    if (conversation.state !== 'active') return;
    const courier = this.#courier;
    const { busy, queues, returned, alarm } = this.#desk(conversation);
    const now = conversation.runtime.clock.now();
    for (const [key, ids] of queues) {
      if (busy.has(key)) continue;
      const post = firstOf(conversation, ids);
      if (!post) {
        queues.delete(key);
        continue;
      }
      if (post.notBefore > now) {
        alarm.setNoLaterThan(post.notBefore);
        continue;
      }
      if (
        courier &&
        post.state === 'queued' &&
        (returned.get(key) === courier.chances || courier.isAway(post.to))
      ) {
        this.#stranded.add(conversation);
        continue;
      }
      returned.delete(key);
      busy.add(key);
      void conversation.spawn(async () => {
        await this.#step(conversation, post);
        busy.delete(key);
        this.pump(conversation);
      });
    }
  }

  #desk(conversation: Conversation): Desk {
    return this.#desks.getOrInsertComputed(conversation, () => ({
      busy: new Set(),
      queues: new Map(),
      returned: new Map(),
      alarm: conversation.newAlarm(() => this.pump(conversation)),
    }));
  }
}

function firstOf({ posts }: Conversation, ids: Set<string>): Post | undefined {
  for (const id of ids) {
    const post = posts.get(id);
    if (post) return post;
    ids.delete(id);
  }
  return undefined;
}
