import {
  type Client,
  Events,
  GatewayDispatchEvents,
  type GatewayDispatchPayload,
  type Guild,
} from 'discord.js';
import { Feed, type FeedParts } from './feed.js';
import type { GatewayHooks } from './gateway.js';
import { survey } from './survey.js';

/** Each of these can change a channel's name, or who may see it. */
const CHANGES = [
  Events.ChannelCreate,
  Events.ChannelUpdate,
  Events.ChannelDelete,
  Events.ThreadCreate,
  Events.ThreadUpdate,
  Events.ThreadListSync,
  Events.GuildCreate,
  Events.GuildUpdate,
  Events.GuildDelete,
  Events.GuildRoleUpdate,
  Events.GuildRoleDelete,
  Events.GuildMemberUpdate,
] as const;

/** Hands each session's events to the directory and to the feed of their channel. */
export class Listener implements GatewayHooks {
  readonly #parts: FeedParts;
  readonly #feeds = new Map<string, Feed>();
  /** Messages can come before the last guild does. They wait until their channels are known. */
  #known = Promise.resolve();
  #release = () => {};

  constructor(parts: FeedParts) {
    this.#parts = parts;
  }

  /** Resolves once the newest session is ready or has failed. */
  get settled(): Promise<void> {
    return this.#known;
  }

  attach(client: Client): void {
    this.#known = new Promise((resolve) => (this.#release = resolve));
    for (const feed of this.#feeds.values()) feed.interrupt(this.#known);
    // The client's own message events leave out what it has not cached, as after a restart.
    client.on(Events.Raw, (packet: GatewayDispatchPayload) => this.#dispatch(packet));
  }

  ready(client: Client<true>): void {
    const { directory } = this.#parts;
    for (const event of CHANGES) client.on(event, () => this.#survey(client));
    client.on(Events.ThreadDelete, ({ id }) => directory.removeThread(id));
    client.on(Events.GuildAvailable, (guild) => {
      this.#survey(client);
      this.#catchUp(guild);
    });
    this.#survey(client);
    for (const guild of client.guilds.cache.values()) this.#catchUp(guild);
    for (const id of directory.dmIds) this.#feed(id).catchUp();
    this.#release();
  }

  down(): void {
    this.#release();
  }

  async stop(): Promise<void> {
    await Promise.all(this.#feeds.values().map((feed) => feed.stop()));
  }

  #dispatch({ t: type, d: data }: GatewayDispatchPayload): void {
    if (type === GatewayDispatchEvents.MessageCreate) this.#feed(data.channel_id).created(data);
    else if (type === GatewayDispatchEvents.MessageUpdate) this.#feed(data.channel_id).updated(data);
    else if (type === GatewayDispatchEvents.MessageDelete) this.#feed(data.channel_id).deleted(data.id);
    else if (type === GatewayDispatchEvents.MessageDeleteBulk)
      for (const id of data.ids) this.#feed(data.channel_id).deleted(id);
  }

  #survey(client: Client<true>): void {
    const { directory, relay, settings, stopped } = this.#parts;
    if (stopped.aborted) return;
    const roleIds = [...client.guilds.cache.values()].flatMap(
      ({ roles }) => roles.botRoleFor(client.user)?.id ?? [],
    );
    relay.self = { userId: client.user.id, roleIds: new Set(roleIds) };
    directory.update(survey(client, settings));
  }

  #catchUp(guild: Guild): void {
    for (const channel of guild.channels.cache.values()) {
      if (channel.isTextBased() && this.#parts.directory.get(channel.id))
        this.#feed(channel.id).catchUp(channel.lastMessageId);
    }
  }

  #feed(id: string): Feed {
    return this.#feeds.getOrInsertComputed(id, () => {
      const feed = new Feed(id, this.#parts);
      feed.interrupt(this.#known);
      return feed;
    });
  }
}
