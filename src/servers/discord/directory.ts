import { type APIChannel, ChannelType } from 'discord.js';
import type { ChannelInfo, ChannelPort } from '../../core/server.js';
import { type Api, MAX_LENGTH } from './api.js';
import { slug, uniqueLabels } from './labels.js';
import { allowsDm, type Settings, snowflake } from './options.js';
import type { Room, Survey, Thread } from './survey.js';

/** Where a Discord channel is for the runtime. A public thread is in its parent; a private one stands alone. */
export interface Place {
  channelId: string;
  threadId?: string;
}

interface Dm {
  id: string;
  userId: string;
  name: string;
}

/** Discord lists no direct messages to a bot, so the newest of them are kept for the next start. */
const DMS = { key: 'direct-messages', most: 1000 };

/** Discord's own id for a place. */
export const idOf = ({ channelId, threadId }: Place): string => threadId ?? channelId;

/** The places that the host allows, kept registered with the runtime. Nothing else is heard or posted to. */
export class Directory {
  readonly #settings: Settings;
  readonly #port: ChannelPort;
  readonly #api: Api;
  readonly #threads = new Map<string, Thread>();
  readonly #dms = new Map<string, Dm>();
  #rooms = new Map<string, Room>();
  #barred = new Set<string>();
  #registered = new Map<string, ChannelInfo>();
  #surveyed = false;

  constructor(settings: Settings, port: ChannelPort, api: Api) {
    this.#settings = settings;
    this.#port = port;
    this.#api = api;
  }

  /** Whether the guilds have been seen since the start. */
  get surveyed(): boolean {
    return this.#surveyed;
  }

  get dmIds(): string[] {
    return [...this.#dms.keys()];
  }

  isDm({ channelId }: Place): boolean {
    return this.#dms.has(channelId);
  }

  async load(): Promise<void> {
    for (const dm of (await this.#port.state.get<Dm[]>(DMS.key)) ?? [])
      if (allowsDm(this.#settings, dm.userId)) this.#dms.set(dm.id, dm);
    this.#register();
  }

  /** Threads are only added, since a survey leaves out those that are archived. */
  update({ rooms, threads, barred }: Survey): void {
    this.#surveyed = true;
    this.#rooms = new Map(rooms.map((room) => [room.id, room]));
    this.#barred = new Set(barred);
    for (const thread of threads) this.#threads.set(thread.id, thread);
    this.#register();
  }

  removeThread(id: string): void {
    this.#threads.delete(id);
    this.#register();
  }

  get(id: string): Place | undefined {
    if (this.#registered.has(id)) return { channelId: id };
    const thread = this.#threads.get(id);
    return thread && this.#rooms.has(thread.parentId)
      ? { channelId: thread.parentId, threadId: id }
      : undefined;
  }

  /** As `get`, but asks Discord about an id that may be an archived thread or a new direct message. */
  async find(id: string): Promise<Place | undefined> {
    const known = [this.#registered, this.#threads, this.#barred].some((ids) => ids.has(id));
    const channel = known || !snowflake.safeParse(id).success ? undefined : await this.#api.channel(id);
    if (channel) await this.add(channel);
    return this.get(id);
  }

  /** Whether `place` is allowed as given. A thread of another channel, or a private one, is not in this channel. */
  async has(place: Place): Promise<boolean> {
    const found = await this.find(idOf(place));
    return found?.channelId === place.channelId && found.threadId === place.threadId;
  }

  /** Reads a name as the model sees it: `#label`, an id or `serverId:id`, with an optional `/threadId`. */
  async named(name: string): Promise<Place | undefined> {
    const [channel = '', threadId, extra] = name.replace(`${this.#settings.id}:`, '').split('/');
    const label = channel.replace(/^#/, '').toLowerCase();
    const labelled = this.#registered.values().find((info) => info.label === label);
    const place =
      (snowflake.safeParse(channel).success && (await this.find(channel))) ||
      (labelled && this.get(labelled.id));
    if (!place || extra !== undefined) return undefined;
    if (!threadId) return place;
    const thread = { channelId: place.channelId, threadId };
    return (await this.has(thread)) ? thread : undefined;
  }

  async add(channel: APIChannel): Promise<void> {
    const { id } = channel;
    if (channel.type === ChannelType.DM) {
      const [user] = channel.recipients ?? [];
      // It may be known and still be waiting for the store, and so not yet be registered.
      if (this.#dms.has(id)) return this.#register();
      if (!user || !allowsDm(this.#settings, user.id)) return void this.#barred.add(id);
      this.#dms.set(id, { id, userId: user.id, name: user.username });
      await this.#port.state.set(DMS.key, [...this.#dms.values()].slice(-DMS.most)).catch((error) => {
        this.#dms.delete(id);
        throw error;
      });
    } else if ('thread_metadata' in channel && channel.parent_id) {
      const { name, parent_id: parentId, type } = channel;
      this.#threads.set(id, { id, name, parentId, private: type === ChannelType.PrivateThread });
    }
    this.#register();
  }

  #register(): void {
    const choices = new Map<string, string[]>();
    for (const { id, name, guildName } of this.#rooms.values())
      choices.set(id, [slug(name), `${slug(name)}@${slug(guildName)}`]);
    for (const thread of this.#threads.values()) {
      const parent = this.#rooms.get(thread.parentId);
      if (parent && thread.private) choices.set(thread.id, [`${slug(parent.name)}.${slug(thread.name)}`]);
    }
    for (const { id, name } of this.#dms.values()) choices.set(id, [`@${slug(name)}`]);

    const before = this.#registered;
    const now = [...uniqueLabels(choices)].map(
      ([id, label]): ChannelInfo => ({
        id,
        label,
        private: this.#rooms.get(id)?.private ?? true,
        maxLength: MAX_LENGTH,
        showIds: true,
      }),
    );
    this.#registered = new Map(now.map((info) => [info.id, info]));
    const gone = [...before.keys()].filter((id) => !this.#registered.has(id));
    const changed = now.filter((info) => {
      const old = before.get(info.id);
      return old?.label !== info.label || old.private !== info.private;
    });
    if (gone.length > 0) this.#port.unregister(gone);
    if (changed.length > 0) this.#port.register(changed);
  }
}
