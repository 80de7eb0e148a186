import { holdDraft } from '../channels/drafts.js';
import { lastCheck } from '../channels/last-check.js';
import type { Outbox } from '../channels/outbox.js';
import type { Rooms } from '../channels/rooms.js';
import { textBlock } from '../core/blocks.js';
import type { Cancel } from '../core/cancel.js';
import { nextTick, TIMED_OUT, within } from '../core/clock.js';
import { type Destination, destination } from '../core/destination.js';
import type { Sends } from '../core/tool.js';
import { type Call, type Outcome, refused } from './call.js';
import { HELD_FROM_NOW, isLocus } from './sending.js';

/** What a host's tool was given and gave back. Without `value`, it failed or was cut. */
export interface Invocation {
  input?: { parsed: unknown };
  value?: { returned: unknown };
  /** It was put off until the host approves. */
  pending?: boolean;
}

/** Accounts for what a tool of the host sends by its own means, as if it had been posted. */
export class SendTools {
  readonly #rooms: Rooms;
  readonly #outbox: Outbox;

  constructor(rooms: Rooms, outbox: Outbox) {
    this.#rooms = rooms;
    this.#outbox = outbox;
  }

  offeredTo(conversation: Call['conversation']): boolean {
    return !this.#rooms.isConfined(conversation);
  }

  /** Has the host check the text first. Returns the input to send with, or the outcome of a call that is held. */
  async check(
    sends: Sends<unknown>,
    serverId: string | undefined,
    call: Call,
    input: unknown,
    cancel: Cancel,
  ): Promise<{ input: unknown } | Outcome> {
    const { beforePublish } = this.#outbox;
    if (!beforePublish) return { input };
    const { conversation, name: tool, reading } = call;
    const text = String((await sends.text(input)) ?? '');
    const to = (await cancel.race(this.#resolve(sends, serverId, input, undefined)))?.to;
    const clearance = await lastCheck(beforePublish, conversation, { destination: to, text, tool }, cancel);
    if (!clearance) throw cancel.reason;
    const changed =
      clearance.text === undefined ? undefined : await withText(sends, input, text, clearance.text);
    if (changed) return changed;
    const detail =
      clearance.text === undefined
        ? clearance.hold
        : `the host changed it, and ${tool} has no one field that holds it`;
    const draft = holdDraft(conversation, { text, to, reason: 'withheld', detail }, reading?.turn);
    return refused(`${tool} was not run, and your message is held as draft ${draft.id}: ${detail}.`);
  }

  /** Adds to a call's outcome what it means for the turn. `serverId` is the tool's own server, if it has one. */
  async account(
    sends: Sends<unknown>,
    serverId: string | undefined,
    call: Call,
    { input, value, pending }: Invocation,
    outcome: Outcome,
  ): Promise<Outcome> {
    const { conversation, reading, locus, cancel } = call;
    const { runtime, agent } = conversation;
    if (pending) return outcome;
    if (!input) return { ...outcome, effect: 'missed-locus' };
    const resolving = this.#resolve(sends, serverId, input.parsed, value?.returned);
    // Even a turn that is being cut waits a tick, so that a send which it made is not lost to its books.
    const waiting = cancel
      .race(resolving)
      .then((sent) => sent ?? Promise.race([resolving, nextTick().then(() => undefined)]));
    const found = await within(runtime.clock, agent.limits.postMs, waiting);
    const sent = found === TIMED_OUT ? undefined : found;
    const here = !sent || isLocus(call, sent.to);
    if (!value) return here ? { ...outcome, effect: 'missed-locus' } : outcome;

    const text = await textSent(sends, input.parsed);
    if (sent) this.#outbox.sentByTool(conversation, call.key, { ...sent, text, reading, locus });
    else {
      // However late the channel becomes known, the words keep the reading that they were written with.
      void resolving.then(
        (late) =>
          late && this.#outbox.sentByToolEarlier(conversation, call.key, { ...late, text, reading, locus }),
      );
    }
    if (!here || !reading || locus.kind !== 'channel') return { ...outcome, effect: 'sent-elsewhere' };
    return { ...outcome, content: [...outcome.content, textBlock(HELD_FROM_NOW)], effect: 'sent-to-locus' };
  }

  /** An id that is unknown or ambiguous, like a resolver that fails, gives nothing. */
  async #resolve(
    sends: Sends<unknown>,
    serverId: string | undefined,
    input: unknown,
    result: unknown,
  ): Promise<{ to: Destination; messageId: string | undefined } | undefined> {
    try {
      const named = await sends.channel(input, result);
      const { channelId, threadId, messageId } =
        typeof named === 'string' ? { channelId: named } : (named ?? {});
      if (typeof channelId !== 'string') return undefined;
      const { registry } = this.#rooms;
      const own = serverId !== undefined && registry.get(destination(serverId, channelId));
      const [to, other] = own
        ? [destination(serverId, channelId)]
        : registry.match(channelId).filter((each) => (serverId ?? each.serverId) === each.serverId);
      if (!to || other) return undefined;
      return { to: destination(to.serverId, to.channelId, threadId || to.threadId), messageId };
    } catch {
      return undefined;
    }
  }
}

/** The input with `after` in place of `before`, if the tool agrees that this is then what it sends. */
async function withText(
  sends: Sends<unknown>,
  input: unknown,
  before: string,
  after: string,
): Promise<{ input: unknown } | undefined> {
  if (after === before) return { input };
  for (const [field, value] of Object.entries(Object(input))) {
    const changed = { ...Object(input), [field]: after };
    if (value === before && (await sends.text(changed)) === after) return { input: changed };
  }
  return undefined;
}

async function textSent(sends: Sends<unknown>, input: unknown): Promise<string> {
  try {
    return String((await sends.text(input)) ?? '');
  } catch {
    return '';
  }
}
