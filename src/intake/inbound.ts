import { z } from 'zod';
import { toJson } from '../core/payload.js';

export const id = z.string().min(1).max(1000);

export const author = z.object({ id, name: z.string().max(1000) });

const coalesce = z
  .object({
    key: id.refine((key) => Buffer.byteLength(key) <= 256, 'expected up to 256 bytes'),
    scope: id.optional(),
    initial: z.boolean().optional(),
    retract: z.boolean().optional(),
    deferred: z.boolean().optional(),
    data: z.unknown().optional(),
  })
  .transform(({ data, ...rest }, ctx) => {
    const json = toJson(data, 'coalesce.data');
    if (rest.retract && (rest.deferred || rest.initial))
      ctx.addIssue('retract goes with neither deferred nor initial');
    if (json !== undefined && !rest.deferred) ctx.addIssue('data goes only with deferred');
    if (json !== undefined && Buffer.byteLength(json) > 4096) ctx.addIssue('data is over 4096 bytes');
    return { ...rest, data: json === undefined ? undefined : (JSON.parse(json) as unknown) };
  });

const inbound = {
  content: z.union([z.string(), z.array(z.unknown())], 'expected text or an array of blocks'),
  threadId: id.optional(),
  tags: z.array(id).max(100).optional(),
  context: z.unknown().optional(),
  coalesce: coalesce.optional(),
};

export const incomingMessage = z
  .object({ ...inbound, channelId: id, messageId: id, eventId: id.optional(), author })
  .refine(
    (message) => !message.coalesce || message.eventId,
    'coalesce needs an eventId, or an edit would pass for a repeat of its message',
  )
  .refine((message) => !message.coalesce?.deferred, 'only a push can be deferred');

export const pushEvent = z.object({
  ...inbound,
  eventId: id,
  channelId: id.optional(),
  author: author.optional(),
});
