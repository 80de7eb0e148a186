import { Cancel } from '../../core/cancel.js';
import { within } from '../../core/clock.js';
import type { ChannelPort, IncomingMessage, OutgoingPost, PublishResult } from '../../core/server.js';
import { quoted } from '../../core/text.js';
import { Connection } from './connection.js';
import { hear } from './hear.js';
import { asciiLower, type IrcChannel, type Settings } from './options.js';
import { Retry, Turns } from './pacing.js';
import { People } from './people.js';
import { Presence } from './presence.js';
import { linesPerPost, putOff, refused, say, sayInPrivate, WAIT_MS } from './say.js';
import { UNITS_PER_LINE } from './text.js';

interface Online {
  connection: Connection;
  presence: Presence;
}

/** An IRC network from `start` to `stop`, over as many connections as that takes. */
export class Network {
  readonly #settings: Settings;
  readonly #port: ChannelPort;
  readonly #channels: Map<string, IrcChannel>;
  readonly #people: People;
  readonly #lines: number;
  readonly #turns = new Turns();
  readonly #reconnect: Retry;
  readonly #stopped = new Cancel();
  /** Posts that wait for a connection. */
  readonly #waiting = new Set<() => void>();
  #connection: Connection | undefined;
  #online: Online | undefined;

  constructor(settings: Settings, port: ChannelPort) {
    this.#settings = settings;
    this.#port = port;
    this.#channels = new Map(settings.channels.map((channel) => [asciiLower(channel.name), channel]));
    this.#lines = linesPerPost(settings.flood);
    const maxLength = this.#lines * UNITS_PER_LINE;
    this.#people = new People(port, maxLength);
    this.#reconnect = new Retry(port.clock, () => void this.#connect());
    port.register(
      [...this.#channels].map(([id, { name, key, private: hidden = key !== undefined }]) => ({
        id,
        label: name,
        private: hidden,
        maxLength,
      })),
    );
  }

  /** Waits a while for the first connection. One that fails or is slow does not keep the host from starting. */
  async start(): Promise<void> {
    await this.#people.restore();
    if (!this.#stopped.reason) await within(this.#port.clock, WAIT_MS, this.#connect());
  }

  async stop(): Promise<void> {
    this.#stopped.cancel(new Error('stopped'));
    this.#reconnect.cancel();
    await Promise.all([this.#connection?.close('the host stopped', 'QUIT'), this.#people.saved]);
  }

  async publish({ channelId, threadId, text }: OutgoingPost): Promise<PublishResult> {
    if (threadId !== undefined) return refused('IRC has no threads, so name the channel alone');
    // A target is only ever a name from the options or from the server, never the id itself.
    return this.#inTurn(async ({ connection, presence }) => {
      const person = this.#people.get(channelId);
      if (person) return sayInPrivate(connection, person, text, this.#lines);
      const channel = this.#channels.get(channelId);
      if (!channel) return refused(`there is no channel ${quoted(channelId)}`);
      const absence = presence.absence(channel);
      if (absence) return putOff(`the agent is not in ${channel.name}: ${absence.why}`, absence.waitMs);
      return say(connection, channel.name, text, this.#lines);
    });
  }

  /** Runs `post` once there is a connection that nothing else is using, or puts it off if that takes too long. */
  async #inTurn(post: (online: Online) => Promise<PublishResult>): Promise<PublishResult> {
    const late = new Cancel();
    const giveUp = () => late.cancel(new Error('waited too long'));
    const waits = [this.#port.clock.after(WAIT_MS, giveUp), this.#stopped.on(giveUp)];
    const stopWaiting = () => {
      for (const cancel of waits) cancel();
    };
    while (!late.reason) {
      const turn = this.#turns.take(async () => {
        if (late.reason || !this.#online) return undefined;
        stopWaiting();
        return post(this.#online);
      });
      const result = await late.race(turn);
      if (result) return result;
      if (!this.#online) await this.#nextConnection(late);
    }
    stopWaiting();
    return this.#online
      ? putOff('other posts are using up what the flood limit allows', this.#turns.size * WAIT_MS)
      : putOff('there is no connection to IRC', this.#reconnect.waitMs);
  }

  #nextConnection(late: Cancel): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        this.#waiting.delete(wake);
        resolve();
      };
      this.#waiting.add(wake);
      late.on(wake);
    });
  }

  async #connect(): Promise<void> {
    const settings = this.#settings;
    const { clock } = this.#port;
    const connection = new Connection(settings, clock);
    this.#connection = connection;
    connection.listen((message) => {
      const heard = hear(message, connection, settings, this.#people);
      if (heard) void this.#pass(heard);
    });
    connection.closed.on(({ message }) => {
      this.#online = undefined;
      if (this.#stopped.reason) return;
      this.#reconnect.later();
      const seconds = Math.ceil(this.#reconnect.waitMs / 1000);
      this.#report(`has no connection to ${settings.host}: ${message}. It tries again in ${seconds} s.`);
    });
    if (!(await connection.open()) || connection.closed.reason) return;

    const report = (problem: string) => this.#report(problem);
    const presence = new Presence({ connection, settings, turns: this.#turns, clock, report });
    // Joining takes the first turn, so no post finds its channel missing.
    const entered = presence.enter();
    this.#online = { connection, presence };
    for (const wake of this.#waiting) wake();
    await entered;
  }

  async #pass(message: IncomingMessage): Promise<void> {
    // The way back to a person is stored before anything that would need it after a crash.
    await this.#people.saved;
    const { accepted, reason } = await this.#port.incoming(message);
    if (!accepted) this.#report(`lost a message in ${quoted(message.channelId)}. ${reason}`);
  }

  #report(problem: string): void {
    this.#port.report(new Error(`it ${problem}`));
  }
}
