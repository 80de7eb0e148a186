/// <reference path="./irc-framework.d.ts" />
import { Client, type Message } from 'irc-framework';
import { Cancel } from '../../core/cancel.js';
import type { Clock } from '../../core/clock.js';
import { newId } from '../../core/ids.js';
import { quoted } from '../../core/text.js';
import type { Settings } from './options.js';
import { Pacer } from './pacing.js';

export type { Message };

/** How long the server may take to welcome us or to answer a PING, and the time between two that test the line. */
const PATIENCE_MS = 60_000;

/** What the library is left to handle: capabilities, SASL, PING and the case mapping. It gets no CTCP to answer. */
const FOR_LIBRARY = /^(CAP|AUTHENTICATE|PING|001|005|90\d)$/;

/** Error numerics, with those for too many targets (707) and for a user who takes no private messages (716). */
export const isRefusal = ({ command }: Message): boolean => /^([45]\d\d|707|716|FAIL)$/.test(command);

/** The server's own words in a reply. */
export const wordsOf = ({ params }: Message): string => quoted(params.at(-1) ?? '', 200);

export interface Exchange {
  /** How many of the lines were written. */
  sent: number;
  /** The server has dealt with each of those, and all that it has to say about them is in `replies`. */
  confirmed: boolean;
  replies: Message[];
}

/** One socket's life, from logging in to its end. Nothing here rejects: `closed` has the reason. */
export class Connection {
  readonly closed = new Cancel();
  /** The nick that we have, or before the welcome the one that we have asked for. */
  nick: string;
  readonly #settings: Settings;
  readonly #clock: Clock;
  readonly #pacer: Pacer;
  readonly #client = new Client();
  readonly #listeners = new Set<(message: Message) => void>();
  readonly #socketGone: Promise<void>;

  constructor(settings: Settings, clock: Clock) {
    this.#settings = settings;
    this.#clock = clock;
    this.#pacer = new Pacer(clock, settings.flood);
    this.nick = settings.nick;
    this.#client.use((_, raw) =>
      raw.use((command, message, _line, _client, next) => {
        if (this.closed.reason) return;
        if (FOR_LIBRARY.test(command) && message.params.length > 0) next();
        this.#receive(message);
      }),
    );
    this.#client.on('sasl failed', ({ reason }) => void this.close(`the SASL login failed (${reason})`));
    this.#socketGone = new Promise((gone) =>
      this.#client.on('socket close', (error) => {
        // A host with several addresses fails with an error that has only a code.
        const why = error && (error.message || ('code' in error && String(error.code)));
        this.closed.cancel(new Error(why || 'the server closed the connection'));
        gone();
      }),
    );
  }

  /** Resolves with whether the server has welcomed us and told us its settings. */
  async open(): Promise<boolean> {
    const { host, tls, port = tls ? 6697 : 6667, nick, username, realName, password, sasl } = this.#settings;
    this.#client.connect({
      host,
      port,
      tls: tls !== false,
      rejectUnauthorized: tls !== 'unverified',
      nick,
      username,
      gecos: realName ?? nick,
      password,
      // With no account at all, the library would offer the server's password to SASL.
      account: sasl ?? {},
      // Its timers would not be on our clock.
      auto_reconnect: false,
      ping_interval: 0,
      ping_timeout: 0,
    });
    return (await this.#logIn()) && this.#keepAlive();
  }

  /** Resolves once the socket is gone. */
  close(reason: string, lastLine?: string): Promise<void> {
    this.closed.cancel(new Error(reason));
    this.#client.connection.end(lastLine, true);
    return this.#socketGone;
  }

  /** Returns a function that stops listening. */
  listen(listener: (message: Message) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** Whether two nicks or channel names are one, by this server's case mapping. */
  same(a: string | undefined, b: string): boolean {
    return a !== undefined && this.#client.caseLower(a) === this.#client.caseLower(b);
  }

  /** Runs `run` after `ms`, unless the connection ends first. Returns a function that cancels. */
  #after(ms: number, run: () => void): () => void {
    const cancel = this.#clock.after(ms, () => {
      forget();
      run();
    });
    const forget = this.closed.on(cancel);
    return () => {
      forget();
      cancel();
    };
  }

  /**
   * Writes `lines` and gathers the messages that `matters` picks, until the server has dealt with them all.
   * With `stopEarly`, the first such message holds back the lines that are left.
   */
  async exchange(
    lines: readonly string[],
    matters: (message: Message) => boolean,
    { stopEarly = false } = {},
  ): Promise<Exchange> {
    const replies: Message[] = [];
    const unlisten = this.listen((message) => matters(message) && replies.push(message));
    let sent = 0;
    for (const line of lines) {
      await this.#pace();
      if (this.closed.reason || (stopEarly && replies.length > 0)) break;
      this.#client.raw(line);
      sent++;
    }
    const confirmed = await this.#barrier();
    unlisten();
    return { sent, confirmed, replies };
  }

  #receive(message: Message): void {
    const { command, nick, params } = message;
    if (command === 'ERROR') return void this.close(`the server said ${wordsOf(message)}`);
    if (command === '001' || (command === 'NICK' && this.same(nick, this.nick))) {
      this.nick = params[0] ?? this.nick;
    }
    for (const listener of this.#listeners) listener(message);
  }

  #logIn(): Promise<boolean> {
    const { nick, sasl } = this.#settings;
    let loggedIn = false;
    let taken = 0;
    return this.#until('welcome us', (message) => {
      const { command } = message;
      if (command === '900' || command === '903') loggedIn = true;
      else if (/^43[367]$/.test(command) && ++taken < 10) {
        // Every server allows 9 characters, and this one has allowed as many as `nick` has.
        this.nick = `${nick.slice(0, Math.max(9, nick.length) - 1)}${taken}`;
        this.#client.raw(`NICK ${this.nick}`);
      } else if (/^(43[2367]|46[45])$/.test(command)) {
        void this.close(`the server refused the login as ${this.nick}: ${wordsOf(message)}`);
      } else if (command === '001' && sasl && !loggedIn) void this.close('the server offers no SASL login');
      return command === '001';
    });
  }

  async #keepAlive(): Promise<boolean> {
    const alive = await this.#barrier();
    if (alive) this.#after(PATIENCE_MS, () => void this.#keepAlive());
    return alive;
  }

  /** A server takes a client's lines in order, so its PONG comes after any refusal of an earlier one. */
  async #barrier(): Promise<boolean> {
    await this.#pace();
    if (this.closed.reason) return false;
    const token = `e${newId()}`;
    this.#client.raw(`PING ${token}`);
    return this.#until('answer', ({ command, params }) => command === 'PONG' && params.includes(token));
  }

  /** Resolves with `true` on the message that `ends` picks. A server that takes too long loses the connection. */
  async #until(verb: string, ends: (message: Message) => boolean): Promise<boolean> {
    const cancel = this.#after(PATIENCE_MS, () => {
      void this.close(`the server did not ${verb} within ${PATIENCE_MS / 1000} s`);
    });
    let unlisten = () => {};
    const came = await this.closed.race(
      new Promise<true>((resolve) => {
        unlisten = this.listen((message) => ends(message) && resolve(true));
      }),
    );
    unlisten();
    cancel();
    return came ?? false;
  }

  async #pace(): Promise<void> {
    const ms = this.#pacer.book();
    if (ms > 0) await this.closed.race(new Promise<void>((resume) => this.#after(ms, resume)));
  }
}
