import { newId } from '../../core/ids.js';
import type { IncomingMessage } from '../../core/server.js';
import { AMBIENT, FROM_BOT, FROM_HUMAN, PRIVATE } from '../../core/tags.js';
import { isBlank } from '../../core/text.js';
import type { Connection, Message } from './connection.js';
import { asciiLower, type Settings } from './options.js';
import type { People, Sender } from './people.js';
import { plain } from './text.js';

const CTCP = '\x01';
const ACTION = `${CTCP}ACTION `;

/** What could be a nick. A link or a channel's name is taken whole, so that no part of it counts as one. */
const WORD = /(?::\/\/|#)\S+|[\p{L}\p{N}_[\]\\`^{|}-]+/gu;

/** Keeps `people` up to date with a message, and returns what an agent is to hear of it, if anything. */
export function hear(
  message: Message,
  connection: Connection,
  { channels, bots }: Settings,
  people: People,
): IncomingMessage | undefined {
  const { command, nick, ident, hostname, tags } = message;
  const [target, body = ''] = message.params;
  // A batch is history that the server plays back, which may have been answered already.
  if (!ident || !target || tags.batch || connection.same(nick, connection.nick)) return undefined;
  const sender: Sender = { nick, address: `${ident}@${hostname}`, account: tags.account };
  if (command === 'NICK') people.rename(sender, target);

  const notice = command === 'NOTICE';
  if (command !== 'PRIVMSG' && !notice) return undefined;
  const action = body.startsWith(ACTION);
  const text = plain(action ? body.slice(ACTION.length) : body);
  if (isBlank(text) || (body.startsWith(CTCP) && !action)) return undefined;

  const author = { id: people.idOf(sender), name: nick };
  const channel = channels.find(({ name }) => connection.same(target, name));
  let addressing: string[];
  if (channel) {
    const named = !notice && text.match(WORD)?.some((word) => connection.same(word, connection.nick));
    addressing = [named ? 'chat:mention' : AMBIENT];
  } else if (!connection.same(target, connection.nick)) return undefined;
  else if (notice) {
    // Services greet every connection with notices, which should open no conversation.
    if (!people.get(author.id)) return undefined;
    addressing = [PRIVATE, AMBIENT];
  } else {
    people.meet(sender);
    addressing = ['chat:dm'];
  }

  const bot = notice || 'bot' in tags || bots.some((name) => connection.same(nick, name));
  return {
    channelId: channel ? asciiLower(channel.name) : author.id,
    messageId: tags.msgid || newId(),
    author,
    content: action ? `* ${nick} ${text}` : text,
    tags: [
      ...addressing,
      bot ? FROM_BOT : FROM_HUMAN,
      ...(action ? ['irc:action'] : []),
      ...(notice ? ['irc:notice'] : []),
    ],
  };
}
