import { setTimeout } from 'node:timers/promises';
import {
  Client,
  DefaultRestOptions,
  Events,
  GatewayCloseCodes,
  GatewayIntentBits,
  Options,
  SimpleShardingStrategy,
  Status,
  type WebSocketOptions,
  WebSocketShardStatus,
} from 'discord.js';
import { Cancel } from '../../core/cancel.js';
import { messageOf } from '../../core/errors.js';
import type { Settings } from './options.js';

type Manager = Parameters<NonNullable<WebSocketOptions['buildStrategy']>>[0];

/** Failed connections in a row, past which a session is not worth resuming. */
const RESUMES = 3;

const ADVICE = new Map([
  [GatewayCloseCodes.AuthenticationFailed, 'the token was refused. Check the token option'],
  [
    GatewayCloseCodes.DisallowedIntents,
    'the bot may not read messages. Turn on the Message Content intent in the developer portal',
  ],
]);

/**
 * One client, for one gateway session. discord.js may resume it, which loses no event. Left alone it would also
 * start new sessions, twice a second for ever and even after `destroy`; here the session ends instead.
 */
export class Session {
  readonly client: Client;
  /** Resolves with the reason. */
  readonly ended: Promise<string>;
  readonly #token: string;
  readonly #over = new Cancel();
  #manager: Manager | undefined;

  constructor({ token, apiBase, cdnBase, directMessages }: Settings) {
    const { Guilds, GuildMessages, MessageContent, DirectMessages } = GatewayIntentBits;
    this.#token = token;
    this.ended = new Promise((resolve) => this.#over.on(({ message }) => resolve(message)));
    this.client = new Client({
      intents: [Guilds, GuildMessages, MessageContent, ...(directMessages ? [DirectMessages] : [])],
      shards: 'auto',
      // Messages are read from the raw events, so these caches would only grow.
      makeCache: Options.cacheWithLimits({
        MessageManager: 0,
        UserManager: { maxSize: 1, keepOverLimit: ({ id, client }) => id === client.user?.id },
        GuildMemberManager: { maxSize: 1, keepOverLimit: ({ id, client }) => id === client.user?.id },
      }),
      rest: {
        api: apiBase,
        retries: 0,
        ...(cdnBase && { cdn: cdnBase }),
        // `destroy` leaves the login's request open, which would keep a stopped process alive.
        makeRequest: (url, init) =>
          DefaultRestOptions.makeRequest(url, {
            ...init,
            signal: AbortSignal.any([this.#over.signal, ...(init.signal ? [init.signal] : [])]),
          }),
      },
      ws: { buildStrategy: (manager) => new SimpleShardingStrategy(this.#confine(manager)) },
    });

    const failures = new Map<number, number>();
    this.client
      .on(Events.ShardResume, (shard) => failures.delete(shard))
      .on(Events.ShardReconnecting, (shard) => {
        const count = (failures.get(shard) ?? 0) + 1;
        failures.set(shard, count);
        if (count > RESUMES) this.end('the session could not be resumed');
      })
      .on(Events.ShardDisconnect, ({ code }) => this.end(ADVICE.get(code) ?? `it closed with code ${code}`))
      .on(Events.Error, (error) => this.end(messageOf(error)));
  }

  /** Resolves once the guilds are known, or with nothing if the session ends first. */
  open(): Promise<Client<true> | undefined> {
    this.client.login(this.#token).catch((error) => this.end(messageOf(error)));
    return this.#over.race(new Promise((resolve) => this.client.once(Events.ClientReady, resolve)));
  }

  /** Frees a session that has ended. */
  async close(): Promise<void> {
    // `destroy` abandons a socket that is still opening, whose failure would then be an uncaught exception.
    while (await this.#isOpening()) await setTimeout(20);
    await this.client.destroy();
  }

  end(reason: string): void {
    this.#over.cancel(new Error(reason));
  }

  /** Whether a shard has begun a connection and has yet to be greeted on it. */
  async #isOpening(): Promise<boolean> {
    const statuses = await this.#manager?.fetchStatus();
    const ungreeted = (shard: number) => this.client.ws.shards.get(shard)?.status === Status.Connecting;
    return (
      statuses?.some((status, shard) => status === WebSocketShardStatus.Connecting && ungreeted(shard)) ??
      false
    );
  }

  #confine(manager: Manager): Manager {
    const { options } = manager;
    const { retrieveSessionInfo, updateSessionInfo } = options;
    // A shard asks this before each connection, so one that gets no answer makes none.
    options.retrieveSessionInfo = (shard) =>
      this.#over.reason ? new Promise(() => {}) : retrieveSessionInfo(shard);
    options.updateSessionInfo = (shard, session) => {
      if (!session) this.end('the gateway connection was lost');
      return updateSessionInfo(shard, session);
    };

    this.#manager = manager;
    return manager;
  }
}
