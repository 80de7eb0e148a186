import { type Destination, destinationKey } from '../core/destination.js';
import type { Poster } from '../core/records.js';
import { FRAMEWORK_SCOPE } from '../core/runtime.js';
import type { Change, Store } from '../core/store.js';

const KIND = 'posted';

const idKey = ({ serverId, channelId }: Destination, messageId: string) =>
  JSON.stringify([serverId, channelId, messageId]);

/** Knows an agent's post when its server sends it back as a message. */
export class Echoes {
  readonly #store: Store;
  /** An echo can come before its post's id is known or stored. Until then its text gives it away. */
  readonly #inFlight = new Set<{ poster: Poster; to: string; text: string }>();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Returns a function to call once the post's outcome is stored. */
  expect(poster: Poster, to: Destination, text: string): () => void {
    const post = { poster, to: destinationKey(to), text };
    this.#inFlight.add(post);
    return () => void this.#inFlight.delete(post);
  }

  /** As `expect`, for a post of another process. This one stores the id too, since it cannot tell when that one has. */
  expectForOther(poster: Poster, to: Destination, text: string, landed: Promise<string | undefined>): void {
    const done = this.expect(poster, to, text);
    landed
      .then((id) => (id === undefined ? undefined : this.#store.commit([this.remember(poster, to, id)])))
      .then(done, done);
  }

  remember(poster: Poster, to: Destination, messageId: string): Change {
    return { op: 'put', scope: FRAMEWORK_SCOPE, kind: KIND, key: idKey(to, messageId), value: poster };
  }

  /** The agent that is posting these very words there now. */
  authorInFlight(from: Destination, text: string): Poster | undefined {
    for (const post of this.#inFlight)
      if (post.text === text && post.to === destinationKey(from)) return post.poster;
    return undefined;
  }

  /** The agent that posted each of these messages, where one did. */
  async authorsOf<T extends { from: Destination; messageId: string }>(
    messages: readonly T[],
  ): Promise<Map<T, Poster>> {
    const keys = messages.map(({ from, messageId }) => idKey(from, messageId));
    const authors = (await this.#store.lookup(FRAMEWORK_SCOPE, KIND, keys)) as (Poster | undefined)[];
    const posted = new Map<T, Poster>();
    for (const [index, message] of messages.entries()) {
      const author = authors[index];
      if (author) posted.set(message, author);
    }
    return posted;
  }
}
