import { randomUUID } from 'node:crypto';
import type { RawFile } from 'discord.js';
import { z } from 'zod';
import { messageOf } from '../../core/errors.js';
import { type Tool, type ToolContext, tool } from '../../core/tool.js';
import { pause } from '../pause.js';
import { MAX_LENGTH, type Outgoing } from './api.js';
import { type Connection, NOT_ALLOWED } from './connection.js';
import type { Place } from './directory.js';
import { allowsDm, type Settings, snowflake } from './options.js';

/** How long a call waits out rate limits in all, before it leaves that to the model. */
const PATIENCE_MS = 10_000;

const content = z.string().max(MAX_LENGTH).regex(/\S/, 'expected some text');

const channelId = z
  .string()
  .optional()
  .describe('#label, #label/threadId or an id. By default, where your plain text goes.');

const file = z
  .object({
    name: z.string().regex(/^[^/\\]{1,100}$/, 'expected a file name of up to 100 characters, with no folder'),
    data: z.string().min(1).describe('The whole contents of the file.'),
    encoding: z.enum(['utf8', 'base64']).default('utf8'),
  })
  .refine(
    ({ data, encoding }) => encoding === 'utf8' || z.base64().safeParse(data).success,
    'data is not base64',
  );

const caption = z.string().max(MAX_LENGTH).default('').describe('Text to go with it.');

const sent = z.object({ channelId: z.string(), threadId: z.string().optional(), messageId: z.string() });

/** The `context` of a write that came from a Discord message. */
const origin = z.object({ discord: sent });

type File = z.output<typeof file>;

const upload = ({ name, data, encoding }: File): RawFile => ({ name, data: Buffer.from(data, encoding) });

const withNames = (text: string, files: File[]) =>
  [text, ...files.map(({ name }) => `[file ${name}]`)].filter(Boolean).join('\n');

const notSent = (why: string | undefined) => new Error(`Nothing was sent: ${why}.`);

export function sendTools(settings: Settings, connection: () => Connection): Tool[] {
  async function placeFor(name: string | undefined, { locus }: ToolContext): Promise<Place> {
    if (name) {
      const place = await connection().directory.named(name);
      if (place) return place;
      throw notSent(`${NOT_ALLOWED}. channel_list shows the names`);
    }
    if (locus?.serverId === settings.id) return { channelId: locus.channelId, threadId: locus.threadId };
    throw notSent('this turn is in no Discord channel, so give a channelId');
  }

  async function send(place: Place, words: Omit<Outgoing, 'key'>, { signal }: ToolContext) {
    const message = { ...words, key: randomUUID() };
    for (let waited = 0; ;) {
      signal.throwIfAborted();
      const { delivered, messageId, reason, retryAfterMs } = await connection()
        .post(place, message)
        .catch((error) => {
          throw new Error(`${messageOf(error)}. It may have been delivered, so do not just send it again.`);
        });
      if (delivered) return { ...place, messageId };
      if (retryAfterMs === undefined) throw notSent(reason);
      waited += retryAfterMs;
      if (waited > PATIENCE_MS) throw notSent(`${reason}. Try again in ${Math.ceil(retryAfterMs / 1000)} s`);
      await pause(connection().port.clock, retryAfterMs, signal);
    }
  }

  /** Where a call went or, if it failed, where it was meant to go. */
  const channel = <Input extends { channelId?: string | undefined }>(
    { channelId: name }: Input,
    result: unknown,
  ) => sent.safeParse(result).data ?? (name ? connection().directory.named(name) : undefined);

  return [
    tool({
      name: 'send_message',
      description: 'Posts one message in a Discord channel or thread.',
      input: z.object({ channelId, content }),
      sends: { text: (input) => input.content, channel },
      run: async (input, ctx) => send(await placeFor(input.channelId, ctx), { text: input.content }, ctx),
    }),
    tool({
      name: 'reply_message',
      description: 'Posts a Discord reply, which quotes the message that it answers.',
      input: z.object({
        channelId,
        messageId: snowflake.optional().describe('By default, the message that started this turn.'),
        content,
      }),
      sends: { text: (input) => input.content, channel },
      async run(input, ctx) {
        const replyTo = input.messageId ?? origin.safeParse(ctx.context).data?.discord.messageId;
        if (!replyTo) throw notSent('no Discord message started this turn, so give a messageId');
        return send(await placeFor(input.channelId, ctx), { text: input.content, replyTo }, ctx);
      },
    }),
    tool({
      name: 'send_dm',
      description: 'Sends a direct message to a Discord user.',
      input: z.object({ userId: snowflake.describe("The id shown beside the user's name."), content }),
      sends: { text: (input) => input.content, channel: (_, result) => sent.safeParse(result).data },
      async run({ userId, content: text }, ctx) {
        if (!allowsDm(settings, userId)) throw notSent('the host allows no direct messages with that user');
        const { api, directory } = connection();
        const dm = await api.openDm(userId).catch((error) => {
          throw notSent(`Discord opened no direct message (${messageOf(error) || 'too many requests'})`);
        });
        await directory.add(dm);
        return send({ channelId: dm.id }, { text }, ctx);
      },
    }),
    tool({
      name: 'send_file',
      description: 'Posts a file in a Discord channel or thread. You write its contents; no disk is read.',
      input: z.object({ channelId, file, content: caption }),
      sends: { text: (input) => withNames(input.content, [input.file]), channel },
      run: async (input, ctx) =>
        send(await placeFor(input.channelId, ctx), { text: input.content, files: [upload(input.file)] }, ctx),
    }),
    tool({
      name: 'send_files',
      description: 'As send_file, with up to ten files in one message.',
      input: z.object({ channelId, files: z.array(file).min(1).max(10), content: caption }),
      sends: { text: (input) => withNames(input.content, input.files), channel },
      run: async (input, ctx) =>
        send(
          await placeFor(input.channelId, ctx),
          { text: input.content, files: input.files.map(upload) },
          ctx,
        ),
    }),
  ];
}
