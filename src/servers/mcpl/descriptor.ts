import { z } from 'zod';
import { hint, hints, id } from './wire.js';

const PRIVATE_KIND = /^(dm|im|mpim|direct|group_?dm|private.*)$/i;

const kind = hint(z.string());
const flag = hint(z.boolean());

export const descriptor = z.looseObject({
  id,
  type: kind,
  label: hint(z.string()),
  address: z.unknown().optional(),
  metadata: hint(z.looseObject({ channelType: kind, private: flag, isDM: flag, recipientId: hint(id) })),
  initiallyOpen: flag,
  capabilities: hint(z.looseObject({ publish: hints({ target: kind }) })),
});

/** A channel as its server describes it. */
export type Descriptor = z.infer<typeof descriptor>;

const address = hints({ channelId: hint(id), chatId: hint(id) });

/** The specification has no field for this, so these are the ones that servers use. */
export const isPrivate = ({ type = '', metadata }: Descriptor): boolean =>
  PRIVATE_KIND.test(type) ||
  PRIVATE_KIND.test(metadata?.channelType ?? '') ||
  Boolean(metadata?.private || metadata?.isDM || metadata?.recipientId);

/** Whether a post lands in exactly the thread that it names. Other servers must not be sent one. */
export const takesThreads = ({ capabilities }: Descriptor): boolean =>
  capabilities?.publish?.target === 'exact';

export const recipient = (userId: string): string => `@${userId}`;

/** What the platform itself calls a channel, or whom a direct message is with. */
export function rawIdsOf(channel: Descriptor): string[] {
  const { channelId, chatId } = address.parse(channel.address) ?? {};
  const userId = channel.metadata?.recipientId;
  const ids = [channel.id.split(':').at(-1), channelId, chatId, userId && recipient(userId)];
  return [...new Set(ids)].filter((each) => each !== undefined);
}
