import type { Clock } from '../../core/clock.js';
import { quoted } from '../../core/text.js';
import { type Connection, isRefusal, type Message, wordsOf } from './connection.js';
import type { IrcChannel, Settings } from './options.js';
import { Retry, type Turns } from './pacing.js';

interface Parts {
  connection: Connection;
  settings: Settings;
  turns: Turns;
  clock: Clock;
  report(problem: string): void;
}

/** Keeps one connection in its channels and under its own nick. */
export class Presence {
  readonly #parts: Parts;
  /** The channels that we are not in, each with the reason. */
  readonly #outside: Map<IrcChannel, string>;
  readonly #rejoin: Retry;
  readonly #reclaim: Retry;

  constructor(parts: Parts) {
    const { connection, settings, turns, clock } = parts;
    this.#parts = parts;
    this.#outside = new Map(settings.channels.map((channel) => [channel, 'the server did not let it join']));
    this.#rejoin = new Retry(clock, () => void turns.take(() => this.#join()));
    this.#reclaim = new Retry(clock, () => void turns.take(() => this.#takeNick()));
    connection.listen((message) => this.#follow(message));
    connection.closed.on(() => {
      this.#rejoin.cancel();
      this.#reclaim.cancel();
    });
  }

  enter(): Promise<void> {
    const { connection, settings, turns, report } = this.#parts;
    if (!this.#hasNick()) {
      report(`could not have the nick ${settings.nick}. It goes by ${connection.nick} until that is free.`);
      this.#reclaim.later();
    }
    return turns.take(() => this.#join());
  }

  /** Why we are not in `channel`, if we are not, and how long until the next try. */
  absence(channel: IrcChannel): { why: string; waitMs: number } | undefined {
    const why = this.#outside.get(channel);
    return why === undefined ? undefined : { why, waitMs: this.#rejoin.waitMs };
  }

  #follow(message: Message): void {
    const { connection, settings } = this.#parts;
    const { command, nick, params } = message;
    if (!['JOIN', 'PART', 'KICK'].includes(command)) return;
    if (!connection.same(command === 'KICK' ? params[1] : nick, connection.nick)) return;
    const channel = settings.channels.find(({ name }) => connection.same(params[0], name));
    if (!channel) return;
    if (command === 'JOIN') this.#outside.delete(channel);
    else if (command === 'PART') this.#shutOut(channel, 'the server took it out');
    else this.#shutOut(channel, `${quoted(nick)} kicked it with ${wordsOf(message)}`);
  }

  async #join(): Promise<void> {
    const { connection } = this.#parts;
    const wanted = [...this.#outside];
    const lines = wanted.map(([{ name, key }]) => (key ? `JOIN ${name} ${key}` : `JOIN ${name}`));
    const { replies } = await connection.exchange(lines, isRefusal);
    if (connection.closed.reason) return;
    for (const [channel, why] of wanted) {
      // It is in, or has been kicked again, which was reported then.
      if (this.#outside.get(channel) !== why) continue;
      const refusal = replies.find(({ params }) => connection.same(params[1], channel.name));
      this.#shutOut(channel, refusal ? `the server said ${wordsOf(refusal)}` : why);
    }
  }

  #shutOut(channel: IrcChannel, why: string): void {
    this.#outside.set(channel, why);
    this.#rejoin.later();
    const seconds = Math.ceil(this.#rejoin.waitMs / 1000);
    this.#parts.report(`is not in ${channel.name}: ${why}. It tries again in ${seconds} s.`);
  }

  async #takeNick(): Promise<void> {
    const { connection, settings } = this.#parts;
    await connection.exchange([`NICK ${settings.nick}`], () => false);
    if (!connection.closed.reason && !this.#hasNick()) this.#reclaim.later();
  }

  #hasNick(): boolean {
    const { connection, settings } = this.#parts;
    return connection.same(connection.nick, settings.nick);
  }
}
