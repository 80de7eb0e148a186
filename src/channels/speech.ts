import type { Conversation } from '../agent/conversation.js';
import type { Draft, TurnState } from '../agent/state.js';
import { channelOf, type Destination, destinationKey, locusKey } from '../core/destination.js';
import type { Reading } from '../core/records.js';
import { bounce, holdDraft } from './drafts.js';
import type { Outbox } from './outbox.js';
import { parseProse, trimLines } from './prose.js';
import type { Resolved, Rooms } from './rooms.js';
import type { Servers } from './servers.js';

const SILENCED =
  'you sent a message with a tool in this turn, so plain text is held until you hear a new one here';

/** Sends each piece of a turn's prose where it was meant to go, or holds it. Nothing is ever sent elsewhere. */
export class Speech {
  readonly #rooms: Rooms;
  readonly #servers: Servers;
  readonly #outbox: Outbox;

  constructor(rooms: Rooms, servers: Servers, outbox: Outbox) {
    this.#rooms = rooms;
    this.#servers = servers;
    this.#outbox = outbox;
  }

  /** Returns the part that is for the caller of an `ask`. */
  say(
    conversation: Conversation,
    turn: TurnState,
    prose: string,
    reading: Reading,
    silenced: boolean,
  ): string {
    const { locus } = turn;
    const bounced: Draft[] = [];
    let forCaller = '';
    const post = (to: Destination, text: string) => {
      this.#outbox.post(conversation, { to, text, reading, locus });
      noteSpoke(conversation, destinationKey(to) === locusKey(locus));
    };

    const segments = parseProse(prose, (word) => this.#isAddress(word));
    for (const segment of segments) {
      const text = trimLines(segment.text);
      if (!text) continue;
      if (segment.target !== undefined) {
        const target = this.#resolve(conversation, segment.target);
        if (target.to) post(target.to, text);
        else
          bounced.push(
            holdDraft(conversation, { text, reason: 'no-destination', detail: target.problem }, turn.id),
          );
      } else if (locus.kind === 'ask') {
        forCaller = segments.length > 1 ? segment.text.trimEnd() : segment.text;
        noteSpoke(conversation, true);
      } else if (locus.kind === 'host') this.#tellHost(conversation, text, turn);
      else if (!silenced) post(locus.to, text);
      else
        holdDraft(
          conversation,
          { text, to: channelOf(locus), reason: 'silenced', detail: SILENCED },
          turn.id,
        );
    }
    bounce(conversation, bounced, locus);
    return forCaller;
  }

  #tellHost(conversation: Conversation, text: string, turn: TurnState): void {
    if (conversation.runtime.events.has('speech')) {
      conversation.announce('speech', { text });
      noteSpoke(conversation, true);
      return;
    }
    const detail = 'the turn had no channel, and nothing on the host listens for speech';
    holdDraft(conversation, { text, reason: 'no-listener', detail }, turn.id);
  }

  /** Models write `>>>#room: text` as readily as `>>>#room text`. */
  #resolve(conversation: Conversation, target: string): Resolved {
    const exact = this.#rooms.resolve(conversation, target);
    // Any word passes for a thread's id, so only a channel's own name can vouch for the mark.
    const whole = !/[:,]$/.test(target) || (exact.to && exact.to.threadId === undefined);
    return whole ? exact : this.#rooms.resolve(conversation, target.slice(0, -1));
  }

  #isAddress(word: string): boolean {
    if (!word.includes(':')) return false;
    return (
      this.#servers.all.some(({ id }) => word.startsWith(`${id}:`)) ||
      this.#rooms.registry.match(word).length > 0
    );
  }
}

export function noteSpoke({ turn }: Conversation, inLocus: boolean): void {
  if (turn.value?.spoke !== 'locus') turn.update({ spoke: inLocus ? 'locus' : 'elsewhere' });
}
