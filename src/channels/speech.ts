import type { Conversation } from '../agent/conversation.js';
import { noteSaid } from '../agent/said.js';
import type { Draft, Piece, TurnState } from '../agent/state.js';
import { channelOf, destinationKey, locusKey } from '../core/destination.js';
import type { Reading } from '../core/records.js';
import { type Bounced, bounce, discardDraft, holdDraft } from './drafts.js';
import type { Outbox } from './outbox.js';
import { parseProse, type Segment, trimLines } from './prose.js';
import type { Resolved, Rooms } from './rooms.js';
import type { Servers } from './servers.js';

const SILENCED =
  'you sent a message with a tool in this turn, so plain text is held until you hear a new one here';
const NO_PREFIX = 'only text after a line that starts with >>#room is sent';
const NO_LISTENER = 'the turn had no channel, and nothing on the host listens for speech';

/** In backticks it is only being talked about. */
const UNSENT = /(?<!`)\{\{unsent\}\}(?!`)/;

/** One round's prose. */
export interface Prose {
  text: string;
  reading: Reading;
  /** An explicit send has taken the place of its plain part. */
  silenced: boolean;
}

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

  /** Returns the part that is for the caller of an `ask`, who has no other way to be answered in any mode. */
  say(conversation: Conversation, turn: TurnState, { text: prose, reading, silenced }: Prose): string {
    const { locus } = turn;
    const { proseRouting: routing = 'hybrid' } = conversation.agent.config;
    const routed = routing === 'hybrid' || routing === 'explicit';
    const [plain = { text: '' }, ...addressed] = this.#segments(conversation, prose);
    const text = trimLines(plain.text);
    const bounced: Bounced[] = [];
    const hold = (fields: Omit<Draft, 'id' | 'at'>) => holdDraft(conversation, fields, turn.id);

    let forCaller = '';
    if (text && locus.kind === 'ask') {
      forCaller = addressed.length > 0 ? plain.text.trimEnd() : plain.text;
      noteSaid(conversation, reading, { text: forCaller });
      noteSpoke(conversation, true);
    } else if (text && routing !== 'disabled') {
      const to = channelOf(locus);
      if (to && silenced) hold({ text, to, reason: 'silenced', detail: SILENCED });
      else if (to && routing === 'explicit')
        bounced.push(hold({ text, reason: 'no-destination', detail: NO_PREFIX }));
      else if (routed && text === '{{unsent}}')
        bounced.push('{{unsent}} needs a prefix that says where to send it');
      else this.#deliver(conversation, { to, text }, reading);
    }
    for (const segment of addressed) {
      const failed = this.#sayTo(conversation, turn, segment, reading);
      if (failed) bounced.push(failed);
    }
    bounce(conversation, bounced, locus);
    return forCaller;
  }

  /** Posts the prose that was kept for a turn's end, each place's as one. A turn that broke off only holds it. */
  finish(conversation: Conversation, turn: TurnState, brokeOff: boolean): void {
    if (!turn.kept) return;
    for (const { to, text } of turn.kept.pieces) {
      if (brokeOff)
        holdDraft(conversation, { text, to, reason: 'cut', detail: 'its turn did not finish' }, turn.id);
      else this.#send(conversation, turn, { to, text }, turn.kept.reading);
    }
  }

  /** Holds prose that was cut short, a draft for each addressee, so that no resend takes an aside to the locus. */
  holdCut(conversation: Conversation, turn: TurnState, prose: string, detail: string): Draft[] {
    const { proseRouting } = conversation.agent.config;
    const plainTo =
      proseRouting === 'explicit' || proseRouting === 'disabled' ? undefined : channelOf(turn.locus);
    return this.#segments(conversation, prose).flatMap(({ target, text: raw }) => {
      const text = trimLines(raw);
      const to = target === undefined ? plainTo : this.#resolve(conversation, target).to;
      return text ? holdDraft(conversation, { text, to, reason: 'cut', detail }, turn.id) : [];
    });
  }

  #segments({ agent }: Conversation, prose: string): Segment[] {
    const { proseRouting: routing = 'hybrid' } = agent.config;
    const routed = routing === 'hybrid' || routing === 'explicit';
    return routed ? parseProse(prose, routing, (word) => this.#isAddress(word)) : [{ text: prose }];
  }

  /** Returns what bounces, if anything. */
  #sayTo(
    conversation: Conversation,
    turn: TurnState,
    segment: Segment,
    reading: Reading,
  ): Bounced | undefined {
    const text = trimLines(segment.text);
    if (!text) return undefined;
    const target = this.#resolve(conversation, segment.target ?? '');
    const unsent = conversation.unsent.value;
    const quotes = UNSENT.test(text);
    const whole = quotes && unsent ? text.replace(UNSENT, () => unsent.text) : text;
    const hold = (detail: string) =>
      holdDraft(conversation, { text: whole, reason: 'no-destination', detail }, turn.id);
    if (quotes && !unsent) {
      const detail = 'no bounced text is waiting, so {{unsent}} stands for nothing';
      return text === '{{unsent}}'
        ? detail
        : `${detail}. The text around it is held as draft ${hold(detail).id}`;
    }
    if (quotes && unsent) discardDraft(conversation, unsent.id);
    if (!target.to) return hold(target.problem);
    this.#deliver(conversation, { to: target.to, text: whole }, reading);
    return undefined;
  }

  #deliver(conversation: Conversation, piece: Piece, reading: Reading): void {
    const turn = conversation.turn.value;
    if (!turn) return;
    if (!turn.kept) {
      this.#send(conversation, turn, piece, reading);
      return;
    }
    const { pieces } = turn.kept;
    const keyOf = ({ to }: Piece) => to && destinationKey(to);
    const index = pieces.findIndex((other) => keyOf(other) === keyOf(piece));
    const joined =
      index < 0
        ? [...pieces, piece]
        : pieces.with(index, { ...piece, text: `${pieces[index]?.text}\n\n${piece.text}` });
    conversation.turn.update({ kept: { ...turn.kept, pieces: joined } });
  }

  #send(conversation: Conversation, { id, locus }: TurnState, { to, text }: Piece, reading: Reading): void {
    if (to) this.#outbox.post(conversation, { to, text, reading, locus });
    else if (conversation.runtime.events.has('speech')) {
      const channelId = locus.kind === 'host' ? locus.channelId : undefined;
      noteSaid(conversation, reading, { text });
      conversation.announce('speech', channelId === undefined ? { text } : { text, channelId });
    } else {
      holdDraft(conversation, { text, reason: 'no-listener', detail: NO_LISTENER }, id);
      return;
    }
    noteSpoke(conversation, !to || destinationKey(to) === locusKey(locus));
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
  if (turn.value && turn.value.spoke !== 'locus') turn.update({ spoke: inLocus ? 'locus' : 'elsewhere' });
}
