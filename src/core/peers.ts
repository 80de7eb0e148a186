import { AsyncLocalStorage } from 'node:async_hooks';
import { EventEmitter } from 'eventemitter3';
import type { Cluster, ClusterChange } from './cluster.js';
import type { Change } from './store.js';

/** The scope of a letter that is about no conversation. */
const NO_SCOPE = '';

type Tell = Extract<ClusterChange, { op: 'tell' }>;

/** One kind of letter. */
export interface Topic<Body> {
  /** A change that leaves the letter if its commit succeeds. */
  tell(to: Tell['to'], body: Body, scope?: string): Change;
}

/** The other processes on a shared store, as the parts of one framework hear from them. */
export class Peers {
  readonly cluster: Cluster;
  readonly #readers = new Map<string, (body: never, from: string) => void>();
  readonly #emitter = new EventEmitter<{ due: []; beat: [recovered: boolean]; lapsed: [] }>();
  readonly #caches: (() => Promise<void> | undefined)[] = [];

  constructor(cluster: Cluster) {
    this.cluster = cluster;
    // A letter may be fetched on behalf of a tool call, and has nothing to do with it.
    const apart = AsyncLocalStorage.snapshot();
    cluster.listen({
      // A topic that is unknown here comes from a later release.
      letter: ({ topic, body }, from) => apart(() => this.#readers.get(topic)?.(body as never, from)),
      due: () => void this.#emitter.emit('due'),
      beat: (recovered) => void this.#emitter.emit('beat', recovered),
      lapsed: () => void this.#emitter.emit('lapsed'),
    });
  }

  /** `read` must not throw. */
  topic<Body>(topic: string, read: (body: Body, from: string) => void): Topic<Body> {
    this.#readers.set(topic, read);
    return { tell: (to, body, scope = NO_SCOPE) => ({ op: 'tell', scope, to, letter: { topic, body } }) };
  }

  /** See `ClusterListener`. */
  on(event: 'due' | 'beat' | 'lapsed', listener: (recovered?: boolean) => void): void {
    this.#emitter.on(event, listener);
  }

  /** Adds to what `catchUp` waits for. `refresh` reads again whatever letters have outdated. */
  keepFresh(refresh: () => Promise<void> | undefined): void {
    this.#caches.push(refresh);
  }

  /** Resolves once memory has all that other processes committed before this call. */
  async catchUp(): Promise<void> {
    await this.cluster.receive();
    await Promise.all(this.#caches.map((refresh) => refresh()));
  }
}
