import type { Conversation } from '../agent/conversation.js';
import { scopeOf } from '../agent/names.js';
import { noteSaid } from '../agent/said.js';
import type { Post } from '../agent/state.js';
import { newWrite } from '../agent/writes.js';
import { textBlock } from '../core/blocks.js';
import { type Destination, destinationKey, type Locus } from '../core/destination.js';
import type { Poster, PostOutcome, Reading, Settled } from '../core/records.js';
import { FROM_SELF } from '../core/tags.js';
import { isBlank } from '../core/text.js';
import { bounce, holdDraft } from './drafts.js';
import type { Echoes } from './echoes.js';
import { leaveReceipt, tally } from './receipts.js';
import type { Rooms } from './rooms.js';

export interface Words {
  to: Destination;
  text: string;
  /** Present if a send tool has delivered them and knows it. */
  messageId?: string | undefined;
  /** Absent for words from outside the conversation's current turn. */
  reading: Reading | undefined;
  /** The locus of the turn that wrote them. */
  locus: Locus;
}

type Failed = Exclude<PostOutcome, { outcome: 'delivered' }>;

/** The outbox's books: what it means for a conversation that words were delivered, or were not. */
export class Ledger {
  readonly #rooms: Rooms;
  readonly #echoes: Echoes;

  constructor(rooms: Rooms, echoes: Echoes) {
    this.#rooms = rooms;
    this.#echoes = echoes;
  }

  posterOf({ agent, key }: Pick<Conversation, 'agent' | 'key'>, to: Destination, text: string): Poster {
    return { agent: agent.name, copied: this.#rooms.conversationFor(agent, to) !== key && !isBlank(text) };
  }

  /** Remembers a delivered message for its echo, and copies it to the conversation that its channel belongs to. */
  landed(
    conversation: Conversation,
    { to, reading }: Pick<Post, 'to' | 'reading'>,
    text: string,
    messageId?: string,
  ): void {
    const { agent, journal, runtime } = conversation;
    if (!isBlank(text)) noteSaid(conversation, reading, { text, to, messageId });
    const poster = this.posterOf(conversation, to, text);
    if (messageId !== undefined) journal.stage(this.#echoes.remember(poster, to, messageId));
    if (!poster.copied) return;
    const owner = this.#rooms.conversationFor(agent, to);
    const write = newWrite({
      source: 'message',
      at: runtime.clock.now(),
      content: [textBlock(text)],
      channel: { to, name: this.#rooms.registry.nameOf(to) },
      messageId,
      showsId: this.#rooms.registry.get(to)?.showIds,
      tags: [FROM_SELF],
      lane: this.#rooms.laneFor(to),
    });
    journal.stage({ op: 'accept', scope: scopeOf(agent.name, owner), write });
  }

  /** Holds what is left of a post as a draft. Prose also bounces. */
  failed(conversation: Conversation, post: Post, outcome: Failed): Failed & { draft: string } {
    const { id, to, sent, reading } = post;
    const detail = describeOutcome(outcome, this.#rooms.registry.nameOf(to));
    const text = (conversation.postParts.get(id) ?? []).slice(sent).join('\n');
    const draft = holdDraft(conversation, { text, to, reason: outcome.outcome, detail }, reading?.turn);
    if (!post.awaited) bounce(conversation, [draft], post.locus);
    return { ...outcome, draft: draft.id };
  }

  /** Credits delivered words with the reading that they were written with, and tells the host. */
  close(
    conversation: Conversation,
    key: string,
    { to, reading }: Pick<Post, 'to' | 'reading'>,
    outcome: PostOutcome,
  ): Settled {
    const delivered = outcome.outcome === 'delivered';
    if (reading && delivered) {
      conversation.watermarks.notePublished(destinationKey(to), reading);
      conversation.watermarks.prunePublished((queue) => conversation.wakes.waitingIn(queue) > 0);
      tally(conversation, reading.turn, 'delivered', this.#rooms.registry.nameOf(to));
    }
    if (reading) leaveReceipt(conversation, reading.turn);
    conversation.announce('publish:settled', { key, destination: { ...to }, delivered, ...outcome });
    return { ...outcome, destination: { ...to } };
  }
}

/** A failed post's outcome, as the model is told it. */
export function describeOutcome(outcome: Failed, name: string): string {
  if (outcome.outcome === 'withheld') return outcome.reason;
  const reason = JSON.stringify(outcome.reason);
  return outcome.outcome === 'refused'
    ? `${name} refused it (${reason})`
    : `it may have been delivered to ${name} (${reason}), so sending it again could repeat it`;
}
