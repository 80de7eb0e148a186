import { z } from 'zod';
import { textBlock } from '../../core/blocks.js';
import type { Clock } from '../../core/clock.js';
import type { OutgoingPost, PublishResult } from '../../core/server.js';
import { quoted } from '../../core/text.js';
import { validate } from '../../core/validate.js';
import { NotSent, RpcError } from '../mcp/rpc.js';
import { digest } from './binding.js';
import { takesThreads } from './descriptor.js';
import type { Directory } from './directory.js';
import { CAPABILITY_DENIED, CHANNEL_NOT_PERMITTED, UNKNOWN_CHANNEL } from './errors.js';
import type { Link } from './link.js';
import type { Session } from './session.js';
import { hint, id } from './wire.js';

const result = z.object({
  delivered: z.boolean(),
  messageId: hint(id),
  threadId: hint(id.nullable()),
  partial: hint(z.boolean()),
  reason: hint(z.string()),
});

/** The errors which say that nothing was posted. After any other, something may have been. */
const REFUSALS = [RpcError.METHOD_NOT_FOUND, CAPABILITY_DENIED, CHANNEL_NOT_PERMITTED, UNKNOWN_CHANNEL];

/** Sends a server what the outbox has cleared. */
export class Publisher {
  readonly #link: Link;
  readonly #directory: Directory;
  readonly #clock: Clock;
  #unreachableSince: number | undefined;

  constructor(link: Link, directory: Directory, clock: Clock) {
    this.#link = link;
    this.#directory = directory;
    this.#clock = clock;
  }

  async publish({ channelId, threadId, text, key }: OutgoingPost): Promise<PublishResult> {
    const { session, policy, offered } = this.#link;
    if (this.#directory.isStandIn(channelId) || this.#directory.wasRemoved(channelId))
      return refused('its server has not registered that channel, so only its tools can post there');
    if (!(offered?.has('channels.publish', channelId) ?? policy.allows('channels.publish', channelId)))
      return refused('its server has no grant of channels.publish for that channel');
    const channel = session && this.#directory.registered(session, channelId);
    if (!channel || !session.grant.has('channels.publish', channelId)) return this.#later();
    this.#unreachableSince = undefined;

    // `null` is the channel itself. Where none is sent, the server chooses.
    const thread = takesThreads(channel.descriptor) ? (threadId ?? null) : undefined;
    const place = { conversationId: digest(channelId), channelId, threadId: thread };
    stream(session, { ...place, inferenceId: digest(key) }, text);
    try {
      const answer = await session.rpc.request('channels/publish', { ...place, content: [textBlock(text)] });
      return outcomeOf(session, answer, thread);
    } catch (error) {
      if (error instanceof NotSent) return this.#later();
      if (error instanceof RpcError && REFUSALS.includes(error.code)) return refused(error.message);
      throw error;
    }
  }

  typing({ channelId, active }: { channelId: string; active: boolean }): void {
    const { session } = this.#link;
    if (session?.grant.has('channels.typing', channelId) && this.#directory.registered(session, channelId))
      void session.rpc.notify('channels/typing', { channelId, op: active ? 'start' : 'stop' });
  }

  /** Waits as long again as the outage has lasted, so that a few tries span a long one. */
  #later(): PublishResult {
    const now = this.#clock.now();
    this.#unreachableSince ??= now;
    const retryAfterMs = Math.min(Math.max(now - this.#unreachableSince, 5000), 5 * 60_000);
    return { ...refused('its server is down, or has not registered that channel again'), retryAfterMs };
  }
}

const refused = (reason: string): PublishResult => ({ delivered: false, reason });

/** Each post is a stream of its own. Before 0.5 a server could take the end of a stream as a post, and so post twice. */
function stream(
  { rpc, grant }: Session,
  place: { channelId: string; inferenceId: string },
  text: string,
): void {
  if (grant.manifest.legacy || !grant.has('channels.streaming', place.channelId)) return;
  void rpc.notify('channels/outgoing/chunk', { ...place, index: 0, delta: text });
  void rpc.notify('channels/outgoing/complete', { ...place, content: [textBlock(text)] });
}

/** Throws where the answer leaves it open what was posted, or where. */
function outcomeOf(session: Session, answer: unknown, thread: string | null | undefined): PublishResult {
  const said = validate(result, answer, 'server-failed', 'the server did not say whether it was delivered');
  const { delivered, messageId, partial, reason } = said;
  if (!delivered && (messageId || partial)) throw new Error('the server both refused it and named a post');
  if (delivered && thread !== undefined && said.threadId !== thread)
    throw new Error('the server did not confirm where it was posted');
  if (partial) session.warn(`it delivered only part of a post, saying ${quoted(reason ?? '', 300)}`);
  return { delivered, messageId, reason };
}
