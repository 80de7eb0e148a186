import { type APIMessage, type APIUser, EmbedType, MessageType } from 'discord.js';
import type { Author } from '../../core/server.js';
import { AMBIENT, FROM_BOT, FROM_HUMAN, FROM_SELF } from '../../core/tags.js';
import { quoted } from '../../core/text.js';

/** The bot: its user, and the roles that Discord made for it, which people pick by mistake for the user. */
export interface Self {
  userId: string;
  roleIds: ReadonlySet<string>;
}

export const REPLY = 'chat:reply';

const SPOKEN = [
  MessageType.Default,
  MessageType.Reply,
  MessageType.ChatInputCommand,
  MessageType.ContextMenuCommand,
];

/** The rest are Discord's own notices, such as of a pin or a new member. */
export const isSpoken = ({ type }: APIMessage): boolean => SPOKEN.includes(type);

const nameOf = (user: APIUser) => user.global_name ?? user.username;

/** Nicknames are left out: fetched messages lack them, so one person would have two names. */
export const authorOf = ({ author }: APIMessage): Author => ({ id: author.id, name: nameOf(author) });

export function tagsOf(
  message: APIMessage,
  self: Self,
  { direct, wasReply }: { direct: boolean; wasReply: boolean },
): string[] {
  const { author, mentions, mention_roles: roles, referenced_message: repliedTo } = message;
  if (author.id === self.userId) return [FROM_SELF, AMBIENT];
  const mentioned = mentions.some(({ id }) => id === self.userId) || roles.some((id) => self.roleIds.has(id));
  const addressing = [
    direct && 'chat:dm',
    mentioned && 'chat:mention',
    (wasReply || repliedTo?.author.id === self.userId) && REPLY,
  ].filter((tag) => tag !== false);
  const sender = author.bot || message.webhook_id ? FROM_BOT : FROM_HUMAN;
  return [sender, ...(addressing.length > 0 ? addressing : [AMBIENT])];
}

/** All that a message says in words. */
export function textIn(message: APIMessage, self: Self): string {
  // The runtime knows the echo of a post by its exact text.
  if (message.author.id === self.userId) return message.content;
  const { referenced_message: repliedTo, message_snapshots = [], sticker_items = [], poll } = message;
  return [
    repliedTo && `[in reply to ${quoted(nameOf(repliedTo.author))}: ${quoted(withNames(repliedTo))}]`,
    withNames(message),
    ...message_snapshots.map(({ message: { content } }) => `[forwarded] ${content}`),
    // Other kinds of embed are previews of links that are in the text.
    ...message.embeds
      .filter(({ type }) => type === EmbedType.Rich && (message.author.bot || message.webhook_id))
      .map(({ title, description, fields = [] }) =>
        ['[embed]', title, description, ...fields.map(({ name, value }) => `${name}: ${value}`)]
          .filter(Boolean)
          .join('\n'),
      ),
    ...sticker_items.map(({ name }) => `[sticker ${quoted(name)}]`),
    poll && `[poll ${quoted(poll.question.text ?? '', 300)}]`,
  ]
    .filter(Boolean)
    .join('\n');
}

function withNames({ content, mentions }: APIMessage): string {
  return content.replace(/<@!?(\d+)>/g, (markup, id) => {
    const user = mentions.find((each) => each.id === id);
    return user ? `@${nameOf(user)}` : markup;
  });
}
