import type { APIMessage } from 'discord.js';
import { after } from '../../core/clock.js';
import { EarshotError, messageOf } from '../../core/errors.js';
import { backOff } from '../../core/limits.js';
import type { ChannelPort } from '../../core/server.js';
import type { Api } from './api.js';
import type { Directory, Place } from './directory.js';
import type { Settings } from './options.js';
import type { Relay } from './relay.js';
import { idAt, later } from './snowflakes.js';

/** What the feeds of all channels share. */
export interface FeedParts {
  settings: Settings;
  port: ChannelPort;
  api: Api;
  directory: Directory;
  relay: Relay;
  stopped: AbortSignal;
  /** When this store first ran the server. */
  firstStart: number;
}

/** The most messages that Discord returns at once. */
const PAGE = 100;

/** Events of one channel that may wait in memory. */
const MOST_WAITING = 1000;

/**
 * The events of one Discord channel or thread, one at a time and in order. Its durable cursor is an id such that
 * every message up to it was acknowledged, or lies outside the bounds of catching up.
 */
export class Feed {
  readonly #id: string;
  readonly #parts: FeedParts;
  #queue = Promise.resolve();
  #waiting = 0;
  /** From a full queue until its end, where catching up takes the place of what was shed. */
  #shedding = false;
  /** `behind`: messages may be missing after the cursor. `waiting`: the same, until a retry is due. */
  #state: { is: 'current' } | { is: 'behind' } | { is: 'waiting'; cancel(): void } = { is: 'behind' };
  #cursor: bigint | undefined;
  #failures = 0;

  constructor(id: string, parts: FeedParts) {
    this.#id = id;
    this.#parts = parts;
  }

  /** Holds later events until `ready`, and has the first of them catch up. */
  interrupt(ready: Promise<unknown>): void {
    this.#queue = this.#queue.then(async () => {
      await ready;
      this.#fallBehind();
    });
  }

  /** `newest` is the id of the channel's last message where that is known, which can save a request. */
  catchUp(newest?: string | null): void {
    this.#enqueue(async (place) => {
      this.#fallBehind();
      if (newest === null || (newest && BigInt(newest) <= (await this.#floor())))
        this.#state = { is: 'current' };
      else await this.#fetchMissed(place);
    });
  }

  created(message: APIMessage): void {
    this.#live(async (place) => {
      await this.#parts.relay.created(place, message);
      if (this.#state.is === 'current') await this.#advance(message.id);
    });
  }

  updated(message: APIMessage): void {
    this.#live((place) => this.#parts.relay.updated(place, message, this.#parts.firstStart));
  }

  deleted(id: string): void {
    this.#live((place) => this.#parts.relay.deleted(place, id));
  }

  /** Resolves once nothing is being written. */
  async stop(): Promise<void> {
    await this.#queue;
    this.#fallBehind();
  }

  /** A failure to catch up holds the cursor back, but not what people say now. */
  #live(task: (place: Place) => Promise<void>): void {
    if (this.#waiting >= MOST_WAITING) this.#shed();
    if (this.#shedding) return;
    this.#enqueue(async (place) => {
      if (this.#state.is === 'behind') await this.#fetchMissed(place).catch((error) => this.#failed(error));
      await task(place);
    });
  }

  #shed(): void {
    if (this.#shedding) return;
    this.#shedding = true;
    this.#queue = this.#queue.then(() => {
      this.#shedding = false;
    });
    this.catchUp();
    this.#parts.port.report(
      `Discord channel ${this.#id} has ${MOST_WAITING} events waiting. Until they are stored, its new messages are left to catching up, and its edits and deletions are lost.`,
    );
  }

  #enqueue(task: (place: Place) => Promise<void>): void {
    const { directory, stopped } = this.#parts;
    this.#waiting++;
    this.#queue = this.#queue
      .then(async () => {
        this.#waiting--;
        const place = stopped.aborted ? undefined : await directory.find(this.#id);
        if (place) await task(place);
      })
      .catch((error) => this.#failed(error));
  }

  async #fetchMissed(place: Place): Promise<void> {
    const { api, relay, settings } = this.#parts;
    const most = settings.catchUp.messages;
    const floor = await this.#floor();
    // Newest first, and one more than is wanted, which shows whether any are left out.
    const missed: APIMessage[] = [];
    for (let more = most > 0; more && missed.length <= most;) {
      const limit = Math.min(PAGE, most + 1 - missed.length);
      const page = await api.messages(this.#id, limit, missed.at(-1)?.id);
      const unseen = page.filter(({ id }) => BigInt(id) > floor);
      missed.push(...unseen);
      more = unseen.length === limit;
    }
    const kept = missed.slice(0, most).reverse();
    if (kept[0] && missed.length > most) await relay.skipped(place, kept[0].id);
    for (const message of kept) {
      await relay.created(place, message);
      await this.#advance(message.id);
    }
    this.#state = { is: 'current' };
    this.#failures = 0;
  }

  /** Only messages above this id are caught up on. */
  async #floor(): Promise<bigint> {
    const { port, settings, firstStart } = this.#parts;
    const earliest = idAt(Math.max(firstStart, port.clock.now() - settings.catchUp.maxAgeMs));
    return later(earliest, await this.#loadCursor());
  }

  async #loadCursor(): Promise<bigint> {
    this.#cursor ??= BigInt((await this.#parts.port.state.get<string>(`cursor:${this.#id}`)) ?? 0);
    return this.#cursor;
  }

  async #advance(id: string): Promise<void> {
    if (BigInt(id) <= (await this.#loadCursor())) return;
    await this.#parts.port.state.set(`cursor:${this.#id}`, id);
    this.#cursor = BigInt(id);
  }

  #fallBehind(): void {
    if (this.#state.is === 'waiting') this.#state.cancel();
    this.#state = { is: 'behind' };
  }

  #failed(error: unknown): void {
    const { port, stopped } = this.#parts;
    if (stopped.aborted) return;
    if (this.#state.is !== 'waiting')
      this.#state = {
        is: 'waiting',
        cancel: after(port.clock, backOff(++this.#failures), () => this.catchUp()),
      };
    const message = `An event of Discord channel ${this.#id} was not stored, and its messages will be fetched again`;
    port.report(new EarshotError('server-failed', `${message}: ${messageOf(error)}`));
  }
}
