import type { Cluster } from '../core/cluster.js';
import type { Peers, Topic } from '../core/peers.js';
import { FRAMEWORK_SCOPE } from '../core/runtime.js';
import type { ChannelInfo } from '../core/server.js';
import type { Change, Store } from '../core/store.js';
import type { Description } from './description.js';

const KIND = 'listing';

/** What one process has said of one server that it runs or ran. */
export interface Listing {
  description?: Description | undefined;
  channels: Map<string, ChannelInfo>;
}

/** One entry: a channel, or without a `channelId` the description. With no value it is gone. */
export type Item = { serverId: string; process: string } & (
  | { channelId?: undefined; value?: Description | undefined }
  | { channelId: string; value?: ChannelInfo | undefined }
);

const keyOf = ({ serverId, process, channelId }: Item) => JSON.stringify([serverId, process, channelId]);

const NONE: ReadonlyMap<string, Listing> = new Map();

/**
 * Every process's copy of what all have said of their servers. While a process lives, it alone writes its items.
 * A letter carries the items themselves, so they are known by the time a later letter tells of a message.
 */
export class Listings {
  readonly #store: Store;
  readonly #cluster: Cluster;
  readonly #topic: Topic<Item[]>;
  readonly #onChange: (item: Item) => void;
  readonly #servers = new Map<string, Map<string, Listing>>();
  #unsent = new Map<string, Item>();
  /** Present while the store is being read: what has changed since that began. */
  #newer: Set<string> | undefined;
  #outdated = true;
  /** The last exchange with the store, which never rejects. */
  #last: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  constructor(store: Store, peers: Peers, onChange: (item: Item) => void) {
    this.#store = store;
    this.#cluster = peers.cluster;
    this.#onChange = onChange;
    this.#topic = peers.topic('listings', (items) => {
      for (const item of items) this.#apply(item);
    });
    peers.on('beat', () => this.#settleSoon());
    peers.on('lapsed', () => {
      this.#outdated = true;
      this.#settleSoon();
    });
  }

  serverIds(): string[] {
    return [...this.#servers.keys()];
  }

  /** By process, whether it lives or not. */
  of(serverId: string): ReadonlyMap<string, Listing> {
    return this.#servers.get(serverId) ?? NONE;
  }

  lives(process: string): boolean {
    return process === this.#cluster.self || this.#cluster.others.includes(process);
  }

  /** The live processes that take calls for a server. This one comes first. */
  holders(serverId: string): string[] {
    const listings = this.of(serverId);
    const { self, others } = this.#cluster;
    return [self, ...others].filter((process) => listings.get(process)?.description?.running);
  }

  /** What a live process says, this one first, or else the last word of one that has gone. */
  best<T>(serverId: string, pick: (listing: Listing) => T | undefined): T | undefined {
    const listings = this.of(serverId);
    const { self, others } = this.#cluster;
    for (const process of [self, ...others, ...[...listings.keys()].reverse()]) {
      const listing = listings.get(process);
      const value = listing && pick(listing);
      if (value !== undefined) return value;
    }
    return undefined;
  }

  /** It holds here at once, and is stored soon. */
  write(item: Item): void {
    this.#unsent.set(keyOf(item), item);
    this.#apply(item);
    this.#settleSoon();
  }

  remove(serverId: string, process: string): void {
    for (const { value: _, ...place } of this.#itemsOf(serverId, process)) this.write(place);
  }

  /** Resolves once all that was written is stored, and memory lacks nothing that a lost letter told. */
  settle(): Promise<void> {
    if (this.#next) return this.#next;
    const next = this.#last.then(async () => {
      this.#next = undefined;
      if (this.#unsent.size > 0) await this.#send();
      if (this.#outdated) await this.#load();
    });
    this.#next = next;
    this.#last = next.catch(() => {});
    return next;
  }

  /** After a failure, the next beat tries again. */
  #settleSoon(): void {
    void this.settle();
  }

  async #send(): Promise<void> {
    const items = this.#unsent;
    this.#unsent = new Map();
    const changes = [...items].map(([key, item]): Change => {
      const entry = { scope: FRAMEWORK_SCOPE, kind: KIND, key };
      return item.value ? { op: 'put', ...entry, value: item } : { op: 'delete', ...entry };
    });
    try {
      await this.#store.commit([...changes, this.#topic.tell('others', [...items.values()])]);
    } catch (error) {
      this.#unsent = new Map([...items, ...this.#unsent]);
      throw error;
    }
  }

  async #load(): Promise<void> {
    const newer = new Set(this.#unsent.keys());
    this.#newer = newer;
    this.#outdated = false;
    try {
      const entries = await this.#store.entries(FRAMEWORK_SCOPE, [KIND]);
      const items = new Map(entries.map(({ key, value }) => [key, value as Item]));
      for (const [serverId, listings] of this.#servers)
        for (const process of listings.keys())
          for (const { value: _, ...gone } of this.#itemsOf(serverId, process))
            items.getOrInsert(keyOf(gone), gone);
      for (const [key, item] of items) if (!newer.has(key)) this.#apply(item);
    } catch (error) {
      this.#outdated = true;
      throw error;
    } finally {
      this.#newer = undefined;
    }
  }

  #itemsOf(serverId: string, process: string): Item[] {
    const { description, channels = [] } = this.of(serverId).get(process) ?? {};
    const items = [...channels].map(([channelId, value]): Item => ({ serverId, process, channelId, value }));
    return description ? [...items, { serverId, process, value: description }] : items;
  }

  #apply(item: Item): void {
    this.#newer?.add(keyOf(item));
    const listings = this.#servers.getOrInsertComputed(item.serverId, () => new Map());
    const listing = listings.getOrInsertComputed(item.process, () => ({ channels: new Map() }));
    if (item.channelId === undefined) listing.description = item.value;
    else if (item.value) listing.channels.set(item.channelId, item.value);
    else listing.channels.delete(item.channelId);
    if (!listing.description && listing.channels.size === 0) listings.delete(item.process);
    if (listings.size === 0) this.#servers.delete(item.serverId);
    this.#onChange(item);
  }
}
