import type { Agent } from '../agent/agent.js';
import type { Conversation } from '../agent/conversation.js';
import type { Directory, News } from '../agent/directory.js';
import { scopeOf } from '../agent/names.js';
import { BATCH_KIND, type PendingBatch, WAKE_KIND } from '../agent/state.js';
import type { Wake } from '../agent/wakes.js';
import type { Topic } from '../core/peers.js';
import type { Runtime } from '../core/runtime.js';
import type { Change } from '../core/store.js';
import { describeDrop } from '../wake/scheduler.js';
import { adopt } from './news.js';

/** The most entrants in one transaction. */
export const BATCH = 1000;

/** A conversation whose wakes a batch changes, with those changes. */
export interface Recipient {
  conversation: Conversation;
  /**
   * `loaded` in this process. Otherwise another may be running it, and `conversation` is a `copy` of its wakes and
   * batches, or is left `blank` while they are too few to matter.
   */
  is: 'loaded' | 'copy' | 'blank';
  /** `undefined` for one that goes. */
  wakes: Map<string, Wake | undefined>;
  perQueue: Map<string, number>;
  /** Its unrendered batches that come or go, and by how many they grow. */
  batches: Map<string, PendingBatch | undefined>;
  moreBatches: number;
  /** Present once the batch has stopped the conversation from placing its inbox. */
  unlock?: () => void;
}

export interface RecipientParts {
  runtime: Runtime;
  directory: Directory;
  news: Topic<News & { scope: string }> | undefined;
}

const newsOf = ({ wakes, batches }: Recipient): News => ({
  wakes: [...wakes.keys()],
  batches: [...batches.keys()],
});

/** The wakes that a batch takes from a conversation. */
const takenFrom = ({ conversation, wakes }: Recipient): Wake[] =>
  conversation.wakes.among([...wakes.keys()].filter((id) => !wakes.get(id)));

/** The conversations of one batch. They stay loaded until it has ended. Among several processes it claims none. */
export class Recipients {
  readonly #parts: RecipientParts;
  readonly #trustsFences: boolean;
  readonly #byScope = new Map<string, Recipient>();

  /** Without `trustsFences`, even a loaded conversation is treated as another process's. */
  constructor(parts: RecipientParts, trustsFences: boolean) {
    this.#parts = parts;
    this.#trustsFences = trustsFences;
  }

  get size(): number {
    return this.#byScope.size;
  }

  get(scope: string): Recipient | undefined {
    return this.#byScope.get(scope);
  }

  /** With `whole`, it is not left blank. */
  async hold(agent: Agent, key: string, whole: boolean): Promise<Recipient> {
    const scope = scopeOf(agent.name, key);
    const known = this.get(scope);
    if (known && !(whole && known.is === 'blank')) return known;
    const recipient: Recipient = {
      wakes: new Map(),
      perQueue: new Map(),
      batches: new Map(),
      moreBatches: 0,
      ...known,
      ...(known ? await this.#copy(agent, key) : await this.#find(agent, key, whole)),
    };
    this.#byScope.set(scope, recipient);
    return recipient;
  }

  /** What the batch's commit needs for them, besides their writes and wakes. */
  changes(): Change[] {
    const { news, runtime } = this.#parts;
    const changes: Change[] = [];
    for (const [scope, recipient] of this.#byScope) {
      for (const [key, value] of recipient.batches) {
        const entry = { scope, kind: BATCH_KIND, key };
        changes.push(value ? { op: 'put', ...entry, value } : { op: 'delete', ...entry });
      }
      for (const { id } of takenFrom(recipient))
        changes.push({
          op: 'fate',
          scope,
          id,
          fate: { kind: 'dropped', reason: 'gone', at: runtime.clock.now() },
        });
      if (news && recipient.is !== 'loaded')
        changes.push(news.tell('holder', { scope, ...newsOf(recipient) }, scope));
    }
    return [...this.fences(), ...changes];
  }

  /** A loaded one is told in memory, which is enough only while this process still holds it. */
  fences(): Change[] {
    if (!this.#parts.news) return [];
    return this.#loaded().map(({ conversation }) => ({ op: 'fenced', ...conversation.fence }));
  }

  committed(): void {
    const { directory } = this.#parts;
    for (const [scope, recipient] of this.#byScope) {
      const { conversation, is } = recipient;
      const taken = takenFrom(recipient);
      if (is === 'loaded') adopt(conversation, recipient);
      else directory.tell(scope, newsOf(recipient));
      for (const wake of taken) conversation.emit('wake:dropped', describeDrop(wake, 'gone'));
    }
    if (this.#loaded().length < this.size) void directory.due.look();
  }

  /** For a commit that failed, and may have been applied all the same. */
  reload(error: unknown): void {
    for (const { conversation } of this.#loaded()) conversation.storeFailed(error);
  }

  release(): void {
    for (const { conversation, unlock } of this.#byScope.values()) {
      unlock?.();
      conversation.release();
    }
  }

  #loaded(): Recipient[] {
    return [...this.#byScope.values()].filter(({ is }) => is === 'loaded');
  }

  async #find(agent: Agent, key: string, whole: boolean): Promise<Pick<Recipient, 'conversation' | 'is'>> {
    const { directory, runtime } = this.#parts;
    if (!runtime.peers || (this.#trustsFences && directory.peek(agent, key)?.writable))
      return { conversation: await directory.acquire(agent, key), is: 'loaded' };
    const waiting = whole ? Infinity : await runtime.peers.cluster.count(scopeOf(agent.name, key), WAKE_KIND);
    if (waiting + BATCH > agent.limits.waitingWakes) return this.#copy(agent, key);
    return { conversation: await directory.copy(agent, key, []), is: 'blank' };
  }

  async #copy(agent: Agent, key: string): Promise<Pick<Recipient, 'conversation' | 'is'>> {
    return {
      conversation: await this.#parts.directory.copy(agent, key, [WAKE_KIND, BATCH_KIND]),
      is: 'copy',
    };
  }
}
