import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import type { Post } from '../agent/state.js';
import type { BeforePublish } from '../core/before-publish.js';
import { TIMED_OUT, within } from '../core/clock.js';
import type { Destination } from '../core/destination.js';
import { newId } from '../core/ids.js';
import { backOff } from '../core/limits.js';
import type { PostOutcome, Settled } from '../core/records.js';
import { discardDraft } from './drafts.js';
import type { Echoes } from './echoes.js';
import { lastCheck } from './last-check.js';
import { Ledger, type Words } from './ledger.js';
import { PostQueues } from './post-queues.js';
import type { Rooms } from './rooms.js';
import type { Attempt, Servers } from './servers.js';
import { splitText } from './split.js';

const CUT: Attempt = { outcome: 'unknown', reason: 'the host restarted while it was being posted' };

/** The only code that publishes. A post is committed as handed over before its server sees it. */
export class Outbox {
  readonly beforePublish: BeforePublish | undefined;
  readonly #rooms: Rooms;
  readonly #servers: Servers;
  readonly #echoes: Echoes;
  readonly #directory: Directory;
  readonly #ledger: Ledger;
  readonly #queues: PostQueues;
  /** Who waits for the outcome of a send, by its id. */
  readonly #waiters = new WeakMap<Conversation, Map<string, (outcome: Settled) => void>>();

  constructor(
    rooms: Rooms,
    servers: Servers,
    echoes: Echoes,
    directory: Directory,
    beforePublish: BeforePublish | undefined,
  ) {
    this.beforePublish = beforePublish;
    this.#rooms = rooms;
    this.#servers = servers;
    this.#echoes = echoes;
    this.#directory = directory;
    this.#ledger = new Ledger(rooms, echoes);
    this.#queues = new PostQueues(servers.courier, (conversation, post) => this.#step(conversation, post));
  }

  /** Queues prose, which bounces if it fails. */
  post(conversation: Conversation, words: Words): void {
    this.#enqueue(conversation, newId(), words, false);
  }

  /** Queues a tool's send, whose caller reports the outcome and then calls `forget`. */
  send(conversation: Conversation, id: string, words: Words): Promise<Settled> {
    this.#enqueue(conversation, id, words, true);
    return this.#waitFor(conversation, id);
  }

  /** Books words that a send tool has delivered by its own means. */
  sentByTool(conversation: Conversation, id: string, words: Words): void {
    this.#ledger.landed(conversation, words, words.text, words.messageId);
    this.#ledger.close(conversation, id, words, { outcome: 'delivered' });
  }

  /** The same, once their conversation may have been unloaded. */
  sentByToolEarlier(earlier: Conversation, id: string, words: Words): void {
    this.#directory.revisit(earlier, (conversation) => this.sentByTool(conversation, id, words));
  }

  /** The outcome of the send with this id, if there is one. It is known after a restart too. */
  outcomeOf(conversation: Conversation, id: string): Promise<Settled> | undefined {
    const outcome = conversation.outcomes.get(id);
    if (outcome) return conversation.journal.commit().then(() => outcome);
    return conversation.posts.get(id) && this.#waitFor(conversation, id);
  }

  /** Nobody waits for this send any more. If it is still on its way, a failure now bounces like prose. */
  forget(conversation: Conversation, id: string): void {
    const post = conversation.posts.get(id);
    if (post) conversation.posts.set(id, { ...post, awaited: false });
    conversation.outcomes.delete(id);
    this.#waiters.get(conversation)?.delete(id);
  }

  /** Takes up the posts that a conversation was loaded with. */
  resume(conversation: Conversation): void {
    for (const stored of [...conversation.posts.values()]) {
      // Only a call of the cut turn comes back for its outcome.
      const post = stored.awaited && !stored.reading ? { ...stored, awaited: false } : stored;
      if (post !== stored) conversation.posts.set(post.id, post);
      this.#queues.lineUp(conversation, post.id, post.to);
      if (post.state === 'handed' && !this.#servers.courier) this.#advance(conversation, post, CUT);
    }
    this.#queues.pump(conversation);
  }

  #enqueue(
    conversation: Conversation,
    id: string,
    { to, text, reading, locus }: Words,
    awaited: boolean,
  ): void {
    conversation.postParts.set(id, this.beforePublish ? [text] : this.#split(to, text));
    conversation.posts.set(id, {
      id,
      to,
      sent: 0,
      state: this.beforePublish ? 'unchecked' : 'queued',
      retries: 0,
      notBefore: 0,
      reading,
      locus,
      awaited,
    });
    this.#queues.lineUp(conversation, id, to);
    this.#queues.pump(conversation);
  }

  #waitFor(conversation: Conversation, id: string): Promise<Settled> {
    const waiters = this.#waiters.getOrInsertComputed(conversation, () => new Map());
    return new Promise((resolve) => waiters.set(id, resolve));
  }

  #step(conversation: Conversation, post: Post): Promise<void> {
    if (post.state === 'unchecked') return this.#check(conversation, post);
    if (post.state === 'handed') return this.#recover(conversation, post);
    return this.#handOver(conversation, post);
  }

  #split(to: Destination, text: string): string[] {
    const maxLength = this.#rooms.registry.get(to)?.maxLength;
    return maxLength && text.length > maxLength ? splitText(text, maxLength) : [text];
  }

  /** A check that a stop or a crash cuts is made again. */
  async #check(conversation: Conversation, { id, to }: Post): Promise<void> {
    const { posts, postParts, journal, halted } = conversation;
    const [text = ''] = partsOf(conversation, id);
    await journal.commit();
    const clearance = this.beforePublish
      ? await lastCheck(this.beforePublish, conversation, { destination: to, text }, halted)
      : { text };
    const post = posts.get(id);
    if (!clearance || !post) return;
    if (clearance.text === undefined)
      this.#advance(conversation, post, { outcome: 'withheld', reason: clearance.hold });
    else {
      postParts.set(id, this.#split(to, clearance.text));
      posts.set(id, { ...post, state: 'queued' });
    }
    conversation.changed();
  }

  /** For a post that was cut while it was handed over, perhaps to a process that had not got to it. */
  async #recover(conversation: Conversation, { id }: Post): Promise<void> {
    const { courier } = this.#servers;
    const unstarted = await courier?.withdraw(conversation, id);
    const post = conversation.posts.get(id);
    if (!post || !conversation.writable) return;
    courier?.close(conversation, id);
    if (unstarted) conversation.posts.set(id, { ...post, state: 'queued' });
    else this.#advance(conversation, post, CUT);
    conversation.changed();
  }

  async #handOver(conversation: Conversation, post: Post): Promise<void> {
    const { agent, journal, posts, runtime } = conversation;
    const parts = partsOf(conversation, post.id);
    const text = parts[post.sent] ?? '';
    const { courier } = this.#servers;
    const chances = courier?.chances ?? 0;
    const errand = courier?.offer(conversation, post.id, post.to);
    posts.set(post.id, { ...post, state: 'handed' });
    await journal.commit();

    const { serverId, ...channel } = post.to;
    const outgoing = { ...channel, text, key: keyOf(post) };
    const poster = this.#ledger.posterOf(conversation, post.to, text);
    const echoed = this.#echoes.expect(poster, post.to, text);
    const publishing =
      courier && errand
        ? courier.carry(errand, serverId, outgoing, poster)
        : this.#servers.publish(serverId, outgoing);
    try {
      const answer = await within(runtime.clock, agent.limits.postMs, publishing);
      if (!conversation.writable) return;
      const late = answer === TIMED_OUT;
      const silence: Attempt = {
        outcome: 'unknown',
        reason: `the server did not answer within ${agent.limits.postMs} ms`,
      };
      let attempt = late ? silence : answer;
      if (courier && errand) {
        if (attempt?.outcome === 'unknown' && (await courier.withdraw(conversation, post.id)))
          attempt = undefined;
        if (!conversation.writable) return;
        courier.close(conversation, post.id);
      }
      const current = posts.get(post.id) ?? post;
      if (attempt) {
        const draft = this.#advance(conversation, current, attempt);
        if (late && draft)
          void publishing.then((result) => this.#landedLate(conversation, post, parts, draft, result));
      } else {
        posts.set(post.id, { ...current, state: 'queued' });
        this.#queues.noteReturned(conversation, post.to, chances);
      }
      conversation.changed();
      await journal.commit();
    } finally {
      echoed();
    }
  }

  /** Moves a post on after an attempt at its next part. Returns the id of its draft, if it failed for good. */
  #advance(
    conversation: Conversation,
    post: Post,
    { retryAfterMs, ...outcome }: Attempt,
  ): string | undefined {
    const { posts, agent, runtime } = conversation;
    if (outcome.outcome === 'delivered') {
      const parts = partsOf(conversation, post.id);
      this.#ledger.landed(conversation, post, parts[post.sent] ?? '', outcome.messageId);
      const sent = post.sent + 1;
      if (sent < parts.length) {
        posts.set(post.id, { ...post, sent, state: 'queued', retries: 0, unsure: false });
        return undefined;
      }
      this.#settle(conversation, post, outcome);
      return undefined;
    }

    const repeatable = outcome.outcome === 'unknown' && this.#servers.get(post.to.serverId)?.honoursKey;
    const delay = repeatable ? post.retries && backOff(post.retries) : retryAfterMs;
    const unsure = post.unsure || outcome.outcome === 'unknown';
    if (delay !== undefined && post.retries < agent.limits.postRetries) {
      posts.set(post.id, {
        ...post,
        state: 'queued',
        retries: post.retries + 1,
        unsure,
        notBefore: runtime.clock.now() + delay,
      });
      return undefined;
    }
    const failed = this.#ledger.failed(
      conversation,
      post,
      unsure ? { ...outcome, outcome: 'unknown' } : outcome,
    );
    this.#settle(conversation, post, failed);
    return failed.draft;
  }

  #settle(conversation: Conversation, post: Post, outcome: PostOutcome): void {
    conversation.posts.delete(post.id);
    conversation.postParts.delete(post.id);
    const settled = this.#ledger.close(conversation, keyOf(post), post, outcome);
    if (!post.awaited) return;
    conversation.outcomes.set(post.id, settled);
    conversation.journal.afterCommit(() => {
      const waiters = this.#waiters.get(conversation);
      waiters?.get(post.id)?.(settled);
      waiters?.delete(post.id);
    });
  }

  /** A part that had timed out was delivered after all. If it was the last, its draft goes and the post counts. */
  #landedLate(
    earlier: Conversation,
    post: Post,
    parts: readonly string[],
    draft: string,
    attempt: Attempt | undefined,
  ): void {
    if (attempt?.outcome !== 'delivered') return;
    this.#directory.revisit(earlier, (conversation) => {
      this.#ledger.landed(conversation, post, parts[post.sent] ?? '', attempt.messageId);
      if (post.sent + 1 < parts.length) return;
      discardDraft(conversation, draft);
      this.#settle(conversation, { ...post, awaited: false }, attempt);
    });
  }
}

const keyOf = ({ id, sent }: Post) => `${id}.${sent}`;

const partsOf = ({ postParts }: Conversation, id: string) => postParts.get(id) ?? [];
