import { z } from 'zod';
import type { ChannelPort, Receipt } from '../../core/server.js';
import { PRIVATE } from '../../core/tags.js';
import { describeIssues } from '../../core/validate.js';
import { type Binding, onWire } from './binding.js';
import { type Directory, threadIn } from './directory.js';
import type { Session } from './session.js';
import { coalesce, content, hint, hints, id, read, tags } from './wire.js';

const batch = z.object({ messages: z.array(z.unknown()).max(1000) });
const named = hints({ messageId: hint(id) });

const message = z.object({
  channelId: id,
  messageId: id,
  threadId: id.nullish(),
  author: z.object({ id, name: z.string() }),
  content,
  tags,
  metadata: hints({ isDM: hint(z.boolean()) }),
  eventId: z.unknown().optional(),
  coalesce: z.unknown().optional(),
});

const plain = z.object({ eventId: id.nullish(), coalesce: z.undefined().optional() });
const coalesced = z.object({
  eventId: id,
  coalesce: coalesce.refine(({ channelId, deferred }) => channelId === undefined && !deferred),
});

/** What the handlers of inbound writes share. */
export interface Intake {
  port: ChannelPort;
  directory: Directory;
  binding: Binding;
}

/** Handles `channels/incoming`. Each message is judged alone, and all of a batch share one commit. */
export function serveIncoming(session: Session, { port, directory, binding }: Intake): void {
  function refuse(reason: string): Receipt {
    session.warn(`a message of its channels/incoming was refused: ${reason}`);
    return { accepted: false, reason };
  }

  async function accept(raw: unknown): Promise<Receipt> {
    const { data, error } = message.safeParse(raw);
    if (error) return refuse(`invalid_message: ${describeIssues(error, 1)}`);
    const { channelId, messageId, author } = data;
    const occurrence = (data.coalesce === undefined ? plain : coalesced).safeParse(data).data;
    if (!occurrence)
      return refuse(data.coalesce === undefined ? 'invalid_message: eventId' : 'coalesce_invalid');
    const channel = directory.registered(session, channelId);
    if (!session.grant.has('channels.incoming', channelId)) return refuse('channel_not_permitted');
    if (!channel) return refuse('unknown_channel');
    const { eventId, coalesce } = occurrence;
    const receipt = await port.incoming({
      channelId,
      messageId,
      author,
      content: data.content,
      threadId: threadIn(channel, data.threadId ?? undefined),
      tags: data.metadata?.isDM ? [...data.tags, PRIVATE] : data.tags,
      eventId: eventId ? binding.eventId(eventId) : binding.messageEventId(channelId, messageId),
      coalesce: coalesce && binding.coalesce(coalesce),
    });
    return onWire(receipt);
  }

  session.on('channels/incoming', async (params) => {
    session.grant.require('channels.incoming');
    const results = read(batch, params).messages.map(async (raw) => ({
      messageId: named.parse(raw)?.messageId,
      ...(await accept(raw)),
    }));
    return { results: await Promise.all(results) };
  });
}
