import { z } from 'zod';
import { describeOutcome } from '../channels/ledger.js';
import type { Outbox } from '../channels/outbox.js';
import { NO_CHANNEL, type Resolved, type Rooms } from '../channels/rooms.js';
import { TIMED_OUT, within } from '../core/clock.js';
import { channelOf, type Destination, destination, destinationKey, locusKey } from '../core/destination.js';
import type { Settled } from '../core/records.js';
import { type Call, type Outcome, refused, succeeded } from './call.js';

/** Where a tool was told to send. With no channel, that is the locus. */
export const target = z.object({
  channelId: z
    .string()
    .optional()
    .describe('#label, an id or serverId:channelId. By default, where your plain text goes.'),
  threadId: z.string().max(1000).optional(),
});

type Target = z.infer<typeof target>;

export const HELD_FROM_NOW =
  'Plain text that you write in this turn is now held as a draft and not posted, until you hear a new message there.';

export const isLocus = ({ locus }: Call, to: Destination): boolean => destinationKey(to) === locusKey(locus);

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
      : { to: channelOf(locus), problem: NO_CHANNEL };
    if (!resolved.to) return { problem: resolved.problem };
    const { to } = resolved;
    return { to: threadId ? destination(to.serverId, to.channelId, threadId) : to };
  }

  /** A send that may have been meant for the locus silences the plain prose beside it. */
  silences(call: Call, target: Target): boolean {
    const { to } = this.resolve(call, target);
    return !to || isLocus(call, to);
  }

  /** Posts `text` and reports what came of it. */
  send(call: Call, to: Destination, text: string): Promise<Outcome | undefined> {
    const { conversation, key, reading, locus } = call;
    const settling = this.#outbox.send(conversation, key, { to, text, reading, locus });
    conversation.changed();
    return this.#await(call, settling);
  }

  /** For a call that a restart cut: what came of its post, if it had made one. It must not make another. */
  report(call: Call): Promise<Outcome | undefined> | undefined {
    const settling = this.#outbox.outcomeOf(call.conversation, call.key);
    return settling && this.#await(call, settling);
  }

  async #await(call: Call, settling: Promise<Settled>): Promise<Outcome | undefined> {
    const { agent, runtime } = call.conversation;
    const data = await runtime.activity.except(
      within(runtime.clock, agent.limits.toolMs, call.cancel.race(settling)),
    );
    if (!data) return undefined;
    if (data === TIMED_OUT) {
      return refused(
        'The post is still waiting for its server. Do not send it again: you are told if it fails.',
        { effect: 'missed-locus' },
      );
    }
    const name = this.#rooms.registry.nameOf(data.destination);
    const here = call.reading !== undefined && isLocus(call, data.destination);
    if (data.outcome !== 'delivered') {
      const held = `Your message is held as draft ${data.draft}: ${describeOutcome(data, name)}.`;
      return refused(held, { data, effect: here ? 'missed-locus' : undefined });
    }
    return here
      ? succeeded(`Delivered to ${name}. ${HELD_FROM_NOW}`, { data, effect: 'sent-to-locus' })
      : succeeded(`Delivered to ${name}.`, { data, effect: 'sent-elsewhere' });
  }
}
