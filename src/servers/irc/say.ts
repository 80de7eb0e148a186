import type { PublishResult } from '../../core/server.js';
import { type Connection, isRefusal, type Message, wordsOf } from './connection.js';
import type { Settings } from './options.js';
import type { Person } from './people.js';
import { roomFor, toLines } from './text.js';

/** Of the 30 s that a post has, it may wait 10 for its turn and write for 15. The rest is for the server's answer. */
export const WAIT_MS = 10_000;
const WRITE_MS = 15_000;

/** Besides its text, a post costs up to a WHOIS and two PINGs. */
export const linesPerPost = ({ intervalMs }: Settings['flood']): number =>
  Math.min(Math.floor(WRITE_MS / intervalMs) - 3, 30);

export const refused = (reason: string): PublishResult => ({ delivered: false, reason });

/** Nothing was written, and a later try may do better. */
export const putOff = (reason: string, waitMs = 0): PublishResult => ({
  ...refused(reason),
  retryAfterMs: Math.max(waitMs, 1000),
});

const CUT = 'the connection to IRC ended';

/** Writes `text` to a channel or a nick. Throws where some of it may have arrived. */
export async function say(
  connection: Connection,
  target: string,
  text: string,
  most: number,
): Promise<PublishResult> {
  const lines = toLines(text, roomFor(connection.nick, target), most);
  if (lines.length === 0) return refused('it has no text that IRC can carry');
  if (lines.length > most) return refused(`it takes over ${most} lines, so send it in shorter parts`);

  const leaves = ({ command, nick }: Message) =>
    (command === 'NICK' || command === 'QUIT') && connection.same(nick, target);
  const { sent, confirmed, replies } = await connection.exchange(
    lines.map((line) => `PRIVMSG ${target} :${line}`),
    (message) => isRefusal(message) || leaves(message),
    { stopEarly: true },
  );
  const refusals = replies.filter(isRefusal);
  const [refusal] = refusals;
  if (confirmed && !refusal && sent === lines.length) return { delivered: true };

  const why = refusal ? `the server said ${wordsOf(refusal)}` : confirmed ? `${target} left that nick` : CUT;
  if (sent === 0) return putOff(why);
  if (refusals.length >= sent) return refused(why);
  throw new Error(`${why}, after ${sent - refusals.length} of ${lines.length} lines had gone out`);
}

/** As `say`, once the server has said that the person's last nick is still theirs. */
export async function sayInPrivate(
  connection: Connection,
  { nick, address, account }: Person,
  text: string,
  most: number,
): Promise<PublishResult> {
  const { confirmed, replies } = await connection.exchange(
    [`WHOIS ${nick}`],
    ({ command, params }) => /^(311|330|401)$/.test(command) && connection.same(params[1], nick),
  );
  if (!confirmed) return putOff(CUT);
  const reply = (numeric: string) => replies.find(({ command }) => command === numeric)?.params.slice(2);
  if (reply('401')) return refused(`no such nick: ${nick} has left IRC or goes by another name`);
  const user = reply('311');
  if (!user) return putOff(`the server did not say who has the nick ${nick}`, WAIT_MS);
  const theirs = account ? connection.same(reply('330')?.[0], account) : `${user[0]}@${user[1]}` === address;
  if (!theirs) return refused(`somebody else may have the nick ${nick} now`);
  return say(connection, nick, text, most);
}
