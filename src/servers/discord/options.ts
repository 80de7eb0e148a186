import { z } from 'zod';
import { validate } from '../../core/validate.js';

export interface DiscordOptions {
  /** The bot's token. */
  token: string;
  /** The server's id, `discord` by default. */
  id?: string;
  /** The ids of the guilds to hear and post in. By default, all that the bot has joined. */
  guilds?: readonly string[];
  /** The ids of the channels to hear and post in, with their threads. By default, all that the bot can see. */
  channels?: readonly string[];
  /** With anybody, nobody, or the users with these ids. By default anybody, unless `guilds` or `channels` is set. */
  directMessages?: boolean | readonly string[];
  /** Whom the model's words may notify. `everyone` covers `@here`. Only `users` by default. */
  pings?: readonly ('users' | 'roles' | 'everyone')[];
  /** With `false`, the send tools are left out. */
  sendTools?: boolean;
  /** How much of what a channel missed is fetched: the newest 200 messages of the last 24 hours by default. */
  catchUp?: { messages?: number; maxAgeMs?: number };
  /** What one message may download: 4 images of 3.75 MB each, within 10 s, by default. */
  images?: { count?: number; bytes?: number; timeoutMs?: number };
  /** Stands in for `https://discord.com/api`. It is sent the token. */
  apiBase?: string;
  /** Stands in for Discord's attachment hosts. */
  cdnBase?: string;
}

const ID = 'expected a Discord id, as a string of digits';

export const snowflake = z.string(ID).regex(/^\d{1,20}$/, ID);

const TOKEN = 'expected the token from the Bot page of the developer portal';

const base = z
  .url({ protocol: /^https?$/, error: 'expected an http or https address' })
  .transform((url) => url.replace(/\/+$/, ''));

const schema = z
  .strictObject({
    // A character that no header can hold would come back in an error, with the rest of the token.
    token: z
      .string(TOKEN)
      .trim()
      .regex(/^(Bot )?[\w.-]+$/, TOKEN)
      .transform((token) => token.replace(/^Bot /, '')),
    id: z.string().min(1).default('discord'),
    guilds: z.array(snowflake).optional(),
    channels: z.array(snowflake).optional(),
    directMessages: z
      .union([z.boolean(), z.array(snowflake)], 'expected true, false or a list of user ids as strings')
      .optional(),
    pings: z.array(z.enum(['users', 'roles', 'everyone'])).default(['users']),
    sendTools: z.boolean().default(true),
    catchUp: z
      .strictObject({
        messages: z.int().min(0).max(10_000).default(200),
        maxAgeMs: z
          .int()
          .positive()
          .default(24 * 60 * 60_000),
      })
      .prefault({}),
    images: z
      .strictObject({
        count: z.int().min(0).max(10).default(4),
        // 5 MB as base64, which is the most that some providers take.
        bytes: z.int().positive().default(3_750_000),
        timeoutMs: z.int().positive().default(10_000),
      })
      .prefault({}),
    apiBase: base.default('https://discord.com/api'),
    cdnBase: base.optional(),
  })
  .transform((options) => ({
    ...options,
    directMessages: options.directMessages ?? !(options.guilds || options.channels),
  }));

export type Settings = z.output<typeof schema>;

export const readOptions = (options: DiscordOptions): Settings =>
  validate(schema, options, 'invalid-option', 'No Discord server was made');

export const allowsDm = ({ directMessages }: Settings, userId: string): boolean =>
  Array.isArray(directMessages) ? directMessages.includes(userId) : directMessages;
