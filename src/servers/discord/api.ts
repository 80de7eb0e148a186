import { createHash } from 'node:crypto';
import {
  AllowedMentionsTypes,
  type APIChannel,
  type APIDMChannel,
  type APIMessage,
  DiscordAPIError,
  RateLimitError,
  type RawFile,
  REST,
  type RESTPostAPIChannelMessageJSONBody,
  type RequestData,
  RequestMethod,
  type RouteLike,
  Routes,
} from 'discord.js';
import { messageOf } from '../../core/errors.js';
import type { PublishResult } from '../../core/server.js';
import type { Settings } from './options.js';

export const MAX_LENGTH = 2000;

/** Two tries fit in the 30 s that the runtime gives a post. */
const TIMEOUT_MS = 12_000;

/** When to try a post again while Discord cannot be reached. */
export const OFFLINE_MS = 15_000;

/** These come before any byte is sent. */
const NOT_CONNECTED = new Set(['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN', 'UND_ERR_CONNECT_TIMEOUT']);

const PINGS = {
  users: AllowedMentionsTypes.User,
  roles: AllowedMentionsTypes.Role,
  everyone: AllowedMentionsTypes.Everyone,
};

export interface Outgoing {
  text: string;
  /** The same on any repeat of this message. */
  key: string;
  replyTo?: string;
  files?: RawFile[];
}

/** Discord's HTTP interface. It needs no gateway session, so posts go on while that is down. */
export class Api {
  readonly #settings: Settings;
  readonly #stopped: AbortSignal;
  readonly #rest: REST;

  constructor(settings: Settings, stopped: AbortSignal) {
    this.#settings = settings;
    this.#stopped = stopped;
    this.#rest = new REST({
      api: settings.apiBase,
      timeout: TIMEOUT_MS,
      // Left to itself, the library repeats a request, or holds it past the time at which it is given up.
      retries: 0,
      rejectOnRateLimit: ({ method }) => method.toUpperCase() === RequestMethod.Post,
    });
    stopped.addEventListener('abort', () => {
      this.#rest.clearHashSweeper();
      this.#rest.clearHandlerSweeper();
    });
  }

  /** Nothing, if there is none that the bot may see. */
  channel(id: string): Promise<APIChannel | undefined> {
    return this.#read(Routes.channel(id));
  }

  /** Newest first. Empty, if the bot may not read them. */
  async messages(channelId: string, limit: number, before?: string): Promise<APIMessage[]> {
    const query = new URLSearchParams({ limit: String(limit), ...(before && { before }) });
    return (await this.#read<APIMessage[]>(Routes.channelMessages(channelId), query)) ?? [];
  }

  openDm(userId: string): Promise<APIDMChannel> {
    return this.#request(RequestMethod.Post, Routes.userChannels(), { body: { recipient_id: userId } });
  }

  typing(channelId: string): Promise<unknown> {
    return this.#request(RequestMethod.Post, Routes.channelTyping(channelId));
  }

  /** Throws if the message may or may not have been posted. */
  async post(channelId: string, message: Outgoing): Promise<PublishResult> {
    try {
      return await this.#create(channelId, message);
    } catch (error) {
      const refusal = refusalIn(error);
      if (refusal) return refusal;
      // For a few minutes Discord answers a repeated nonce with the message that it made, so one prompt repeat is
      // safe. If that is refused, the first try is still in doubt.
      return this.#create(channelId, message).catch(() => {
        throw new Error(`Discord did not confirm the message (${messageOf(error)})`);
      });
    }
  }

  async #create(channelId: string, { text, key, replyTo, files }: Outgoing): Promise<PublishResult> {
    const { pings } = this.#settings;
    const body: RESTPostAPIChannelMessageJSONBody = {
      content: text,
      nonce: createHash('sha256').update(key).digest('base64url').slice(0, 25),
      enforce_nonce: true,
      allowed_mentions: {
        parse: [...new Set(pings)].map((kind) => PINGS[kind]),
        replied_user: pings.includes('users'),
      },
      message_reference: replyTo ? { message_id: replyTo } : undefined,
      attachments: files?.map(({ name }, id) => ({ id, filename: name })),
    };
    const route = Routes.channelMessages(channelId);
    const { id } = await this.#request<APIMessage>(RequestMethod.Post, route, { body, files });
    return { delivered: true, messageId: id };
  }

  async #read<T>(route: RouteLike, query?: URLSearchParams): Promise<T | undefined> {
    try {
      return await this.#request<T>(RequestMethod.Get, route, { query });
    } catch (error) {
      if (error instanceof DiscordAPIError && [403, 404].includes(error.status)) return undefined;
      throw error;
    }
  }

  async #request<T>(method: RequestMethod, fullRoute: RouteLike, data?: RequestData): Promise<T> {
    // The library never removes its listener from a signal, so each request gets one of its own.
    const request = new AbortController();
    const abort = () => request.abort();
    this.#stopped.throwIfAborted();
    this.#stopped.addEventListener('abort', abort);
    try {
      // It also forgets the token after a 401.
      const rest = this.#rest.setToken(this.#settings.token);
      return (await rest.request({ ...data, method, fullRoute, signal: request.signal })) as T;
    } finally {
      this.#stopped.removeEventListener('abort', abort);
    }
  }
}

/** The result of a failure that is known to have posted nothing. */
function refusalIn(error: unknown): PublishResult | undefined {
  if (error instanceof RateLimitError) {
    const retryAfterMs = Math.ceil(Math.max(error.retryAfter, error.timeToReset));
    return { delivered: false, reason: 'Discord is limiting the rate of messages', retryAfterMs };
  }
  if (error instanceof DiscordAPIError) return { delivered: false, reason: `Discord said: ${error.message}` };
  if (error instanceof Error && 'code' in error && NOT_CONNECTED.has(String(error.code)))
    return { delivered: false, reason: 'Discord cannot be reached', retryAfterMs: OFFLINE_MS };
  return undefined;
}
