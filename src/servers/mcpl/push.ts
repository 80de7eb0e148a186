import { z } from 'zod';
import { ADDRESSED, closeTags, PRIVATE } from '../../core/tags.js';
import { onWire } from './binding.js';
import { type Directory, threadIn } from './directory.js';
import { channelNotPermitted, unknownChannel } from './errors.js';
import type { Intake } from './incoming.js';
import type { Session } from './session.js';
import { coalesce, content, hint, hints, id, read, tags } from './wire.js';

const event = z.object({
  featureSet: id,
  eventId: id,
  origin: hints({
    mcplChannelId: hint(id),
    channelId: hint(id),
    threadId: hint(id),
    authorId: hint(id),
    authorName: hint(id),
    isDM: hint(z.boolean()),
    isMention: hint(z.boolean()),
  }),
  payload: z.object({ content }),
  tags,
  coalesce: coalesce.optional(),
});

type Event = z.infer<typeof event>;

/** Handles `push/event`. */
export function servePushes(session: Session, { port, directory, binding }: Intake): void {
  session.on('push/event', async (params) => {
    session.grant.require('pushEvents');
    const given = read(event, params);
    const { featureSet, eventId, origin = {}, payload, coalesce } = given;
    const refusal = session.grant.refusal(featureSet, 'pushEvents');
    if (refusal) throw refusal;

    const channelScoped = coalesce?.channelId !== undefined;
    const tags = closeTags(origin.isDM ? [...given.tags, PRIVATE] : given.tags);
    const channelId = channelOf(session, directory, { ...given, tags });
    const topic = coalesce?.deferred ? { featureSet, key: coalesce.key, channelScoped } : undefined;
    const { authorId, authorName } = origin;
    const receipt = await port.push({
      eventId: binding.eventId(eventId, topic),
      content: payload.content,
      tags,
      channelId,
      threadId: channelId && threadIn(directory.known(channelId), origin.threadId),
      author: authorId === undefined ? undefined : { id: authorId, name: authorName ?? authorId },
      coalesce: coalesce && binding.coalesce(coalesce, channelScoped ? undefined : featureSet),
    });
    return onWire(receipt);
  });
}

/**
 * Where a push is heard and answered. `origin` is only a claim, so it can name no channel that the server could
 * not speak for with `channels/incoming`.
 */
function channelOf(
  session: Session,
  directory: Directory,
  { coalesce, origin, tags }: Event,
): string | undefined {
  const { grant } = session;
  const scoped = coalesce?.channelId;
  if (scoped !== undefined) {
    if (!grant.has('channels.incoming', scoped)) throw channelNotPermitted(scoped);
    if (!directory.registered(session, scoped)) throw unknownChannel(scoped);
    return scoped;
  }

  const matches = origin?.channelId === undefined ? [] : directory.match(origin.channelId);
  const full = origin?.mcplChannelId ?? (matches.length === 1 ? matches[0] : undefined);
  if (full !== undefined && grant.has('channels.incoming')) {
    if (!grant.has('channels.incoming', full)) throw channelNotPermitted(full);
    if (directory.registered(session, full)) return full;
  }

  const named = full ?? origin?.channelId;
  // A server registers its rooms at once but a direct message only on its next use, so an unknown one may be that.
  const unlisted = named !== undefined && grant.has('channels.incoming');
  const secret =
    unlisted || tags.includes(PRIVATE) || (full ? [full] : matches).some((each) => directory.isPrivate(each));
  const awaitsAnswer = named !== undefined && (tags.includes(ADDRESSED) || origin?.isMention);
  return secret || awaitsAnswer ? directory.standIn(named ?? origin?.authorId, secret) : undefined;
}
