import { z } from 'zod';
import { validate } from '../../core/validate.js';

export interface IrcChannel {
  /** With its `#` or `&`. */
  name: string;
  key?: string | undefined;
  /** Gives the channel a conversation of its own. By default, a channel with a key is private. */
  private?: boolean | undefined;
}

export interface IrcOptions {
  host: string;
  /** 6697 by default, and 6667 without TLS. */
  port?: number | undefined;
  /** `true` by default, which verifies the certificate. `'unverified'` takes any. */
  tls?: boolean | 'unverified' | undefined;
  nick: string;
  /** `earshot` by default. */
  username?: string | undefined;
  /** The nick by default. */
  realName?: string | undefined;
  /** The server's password. */
  password?: string | undefined;
  /** An account to log in to. A connection that is not logged in is closed. */
  sasl?: { account: string; password: string } | undefined;
  channels?: readonly (string | IrcChannel)[] | undefined;
  /** Nicks whose messages are tagged `chat:from-bot`, besides those that the server marks. */
  bots?: readonly string[] | undefined;
  /** `burst` lines go at once (5 by default), then one every `intervalMs` (1000 by default). */
  flood?: { burst?: number | undefined; intervalMs?: number | undefined } | undefined;
  /** The server's id, `irc` by default. */
  id?: string | undefined;
}

const line = z.string().regex(/^\P{Cc}{1,300}$/u, 'expected 1 to 300 characters on one line');

const nick = z
  .string()
  .regex(
    /^(?![\d-])[\w[\]\\`^{|}-]{1,30}$/,
    'expected up to 30 letters, digits or -_[]\\`^{|}, with no digit or - first',
  );

const channel = z.strictObject({
  name: z
    .string()
    .regex(/^[#&][^\s\p{Cc},]+$/u, 'expected a name such as #general, with no space or comma')
    .refine((name) => Buffer.byteLength(name) <= 64, 'expected up to 64 bytes'),
  key: z
    .string()
    .regex(/^(?!:)[^\s\p{Cc},]{1,100}$/u, 'expected one word, with no comma and no colon first')
    .optional(),
  private: z.boolean().optional(),
});

/** The case mapping that all servers share. Ids use it, as they are needed before any server has named its own. */
export const asciiLower = (name: string): string => name.replace(/[A-Z]+/g, (run) => run.toLowerCase());

const schema = z.strictObject({
  host: z.union([z.hostname(), z.ipv6()], 'expected a host name or an address, with no scheme or port'),
  port: z.int().min(1).max(65_535).optional(),
  tls: z.literal([true, false, 'unverified']).default(true),
  nick,
  username: z
    .string()
    .regex(/^[\w.-]{1,20}$/, 'expected up to 20 letters, digits or ._-')
    .default('earshot'),
  realName: line.optional(),
  password: line.optional(),
  sasl: z.strictObject({ account: line, password: line }).optional(),
  channels: z
    .array(z.preprocess((given) => (typeof given === 'string' ? { name: given } : given), channel))
    .refine(
      (all) => new Set(all.map(({ name }) => asciiLower(name))).size === all.length,
      'a channel is named twice',
    )
    .default([]),
  bots: z.array(z.string().min(1)).default([]),
  flood: z
    .strictObject({ burst: z.int().min(1).default(5), intervalMs: z.int().min(0).max(2500).default(1000) })
    .prefault({}),
  id: z.string().min(1).default('irc'),
});

export type Settings = z.output<typeof schema>;

export const readOptions = (options: IrcOptions): Settings =>
  validate(schema, options, 'invalid-option', 'No IRC server was made');
