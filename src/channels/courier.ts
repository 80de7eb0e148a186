import type { Conversation } from '../agent/conversation.js';
import { Conflict } from '../core/cluster.js';
import { type Destination, destination } from '../core/destination.js';
import { messageOf } from '../core/errors.js';
import { newId } from '../core/ids.js';
import type { Poster } from '../core/records.js';
import type { OutgoingPost } from '../core/server.js';
import type { Change } from '../core/store.js';
import type { Echoes } from './echoes.js';
import { type Relay, type Relayed, ServerAway } from './relay.js';
import type { Attempt, Servers } from './servers.js';

/**
 * A post for another process has a ticket in its conversation's scope. That process takes the ticket before it
 * posts, and the conversation can withdraw it. Only one of the two succeeds, so a withdrawn post was never started.
 */
const TICKET = 'post-ticket';
const TAKEN = 'taken';
const WITHDRAWN = 'withdrawn';

interface Ticket {
  scope: string;
  key: string;
  was: unknown;
}

/** One try at getting a post to another process. */
export interface Errand {
  process: string;
  ticket: Ticket;
}

interface Parcel {
  ticket: Ticket;
  post: OutgoingPost;
  poster: Poster;
}

const stamp = (ticket: Ticket, value: string): Change => ({ op: 'swap', kind: TICKET, ...ticket, value });

/** Carries posts to the process that has their server. */
export class Courier {
  /** Rises whenever a post that found no process is worth another try. */
  chances = 0;
  onChance: () => void = () => {};
  readonly #relay: Relay;
  readonly #servers: Servers;
  readonly #publish: Relayed<Parcel, Attempt>;

  constructor(relay: Relay, servers: Servers, echoes: Echoes) {
    this.#relay = relay;
    this.#servers = servers;
    this.#publish = relay.define<Parcel, Attempt>(
      'publish',
      ({ server }, { post, poster }) => {
        const to = destination(server.id, post.channelId, post.threadId);
        const publishing = Promise.withResolvers<Attempt>();
        const landed = publishing.promise.then((each) =>
          each.outcome === 'delivered' ? each.messageId : undefined,
        );
        echoes.expectForOther(poster, to, post.text, landed);
        publishing.resolve(servers.publish(server.id, post));
        return publishing.promise;
      },
      ({ ticket }) => [stamp(ticket, TAKEN)],
    );
  }

  newChance(): void {
    this.chances++;
    this.onChance();
  }

  /** Whether a post has to wait for its server. One for a server that nobody knows of is refused instead. */
  isAway(to: Destination): boolean {
    return this.#servers.get(to.serverId) !== undefined && this.#relay.holders(to).length === 0;
  }

  /** Stages a ticket, unless the post is for this process. */
  offer({ journal, scope, runtime }: Conversation, id: string, to: Destination): Errand | undefined {
    const [process] = this.#relay.holders(to);
    if (process === undefined || process === runtime.peers?.cluster.self) return undefined;
    const ticket = { scope, key: id, was: newId() };
    journal.put(TICKET, id, ticket.was);
    return { process, ticket };
  }

  /** Resolves with `undefined` if the post was not started. Never rejects. */
  carry(
    { process, ticket }: Errand,
    serverId: string,
    post: OutgoingPost,
    poster: Poster,
  ): Promise<Attempt | undefined> {
    return this.#publish({ serverId }, { ticket, post, poster }, { among: [process] }).catch(
      (error): Attempt | undefined =>
        error instanceof ServerAway ? undefined : { outcome: 'unknown', reason: messageOf(error) },
    );
  }

  /** Whether a post that was handed over has not been started, and now never will be. */
  async withdraw({ runtime: { store }, scope, fence }: Conversation, id: string): Promise<boolean> {
    const [was] = await store.lookup(scope, TICKET, [id]);
    if (was === undefined || was === TAKEN) return false;
    try {
      await store.commit([stamp({ scope, key: id, was }, WITHDRAWN)], fence);
      return true;
    } catch (error) {
      if (error instanceof Conflict) return false;
      throw error;
    }
  }

  /** Stages the end of a ticket, to be committed with its post's next state. */
  close({ journal }: Conversation, id: string): void {
    journal.delete(TICKET, id);
  }
}
