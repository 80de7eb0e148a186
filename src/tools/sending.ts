import { describeOutcome, type Outbox } from '../channels/outbox.js';
import type { Resolved, Rooms } from '../channels/rooms.js';
import { TIMED_OUT, within } from '../core/clock.js';
import { channelOf, type Destination, destination, destinationKey, locusKey } from '../core/destination.js';
import { type Call, type Outcome, refused, succeeded } from './call.js';

/** Where a tool was told to send. With no channel, that is the locus. */
export interface Target {
  channelId?: string | undefined;
  threadId?: string | undefined;
}

const HELD_FROM_NOW =
  ' Plain text that you write in this turn is now held as a draft and not posted, until you hear a new message there.';

/** What the built-in tools that send have in common. */
export class Sending {
  readonly #rooms: Rooms;
  readonly #outbox: Outbox;

  constructor(rooms: Rooms, outbox: Outbox) {
    this.#rooms = rooms;
    this.#outbox = outbox;
  }

  resolve({ conversation, locus }: Call, { channelId, threadId }: Target): Resolved {
    const resolved = channelId
      ? this.#rooms.resolve(conversation, channelId)
      : { to: channelOf(locus), problem: 'this turn has no channel of its own, so give a channelId' };
    if (!resolved.to) return { problem: resolved.problem };
    const { to } = resolved;
    return { to: threadId ? destination(to.serverId, to.channelId, threadId) : to };
  }

  /** A send that may have been meant for the locus silences the plain prose beside it. */
  silences(call: Call, target: Target): boolean {
    const { to } = this.resolve(call, target);
    return !to || isLocus(call, to);
  }

  /** Posts `text` and reports what came of it. A call that a restart cut finds its post, and does not post again. */
  async send(call: Call, to: Destination, text: string): Promise<Outcome | undefined> {
    const { conversation, key, reading, locus, cancel } = call;
    const { clock, activity } = conversation.runtime;
    let settling = this.#outbox.outcomeOf(conversation, key);
    if (!settling) {
      this.#outbox.send(conversation, key, { to, text, reading, locus });
      conversation.changed();
      settling = this.#outbox.outcomeOf(conversation, key);
    }
    const waiting = within(clock, conversation.agent.limits.toolMs, cancel.race(Promise.resolve(settling)));
    const outcome = await activity.except(waiting);
    if (!outcome) return undefined;

    const name = this.#rooms.registry.nameOf(to);
    if (outcome === TIMED_OUT) {
      return refused(
        `The post to ${name} is still waiting for its server. Do not send it again: you are told if it fails.`,
      );
    }
    const data = { ...outcome, destination: to };
    if (outcome.outcome !== 'delivered') {
      return refused(`Your message is held as draft ${outcome.draft}: ${describeOutcome(outcome, name)}.`, {
        data,
      });
    }
    return isLocus(call, to)
      ? succeeded(`Delivered to ${name}.${HELD_FROM_NOW}`, { data, effect: 'sent-to-locus' })
      : succeeded(`Delivered to ${name}.`, { data, effect: 'sent-elsewhere' });
  }
}

const isLocus = ({ locus }: Call, to: Destination) => destinationKey(to) === locusKey(locus);
