import { z } from 'zod';
import { type Destination, destination, destinationKey } from '../core/destination.js';
import type { Origin } from '../core/events.js';
import type { Peers, Topic } from '../core/peers.js';
import { FRAMEWORK_SCOPE } from '../core/runtime.js';
import type { ChannelInfo } from '../core/server.js';
import type { Change, Store } from '../core/store.js';
import type { ToolResult } from '../core/tool.js';
import { validate } from '../core/validate.js';
import { type Channel, ChannelNames } from './names.js';

const channelList = z.array(
  z.object({
    id: z.string().min(1).max(1000),
    label: z.string().max(1000),
    private: z.boolean().optional(),
    open: z.boolean().optional(),
    showIds: z.boolean().optional(),
    maxLength: z.int().min(1).optional(),
  }),
);

export const readChannels = (serverId: string, channels: ChannelInfo[]): ChannelInfo[] =>
  validate(channelList, channels, 'invalid-input', `Server "${serverId}" registered no channels`);

const PRIVATE_KIND = 'private';

const keyOf = ({ serverId, id }: Channel) => destinationKey(destination(serverId, id));

export type CallOutsideTurn = (name: string, input: unknown, as?: Partial<Origin>) => Promise<ToolResult>;

/** The channels that servers have registered, and which of them are private. */
export class ChannelRegistry {
  readonly #names = new ChannelNames();
  readonly #store: Store;
  readonly #callTool: CallOutsideTurn;
  /** Channels whose privacy the store has yet to tell, or to be told. */
  readonly #unsettled = new Set<Channel>();
  /** Those that a server of this process has registered. */
  readonly #own = new WeakSet<Channel>();
  readonly #madePrivate: Topic<Destination[]> | undefined;
  #settling: Promise<void> | undefined;
  #onAdded: ((channels: readonly Readonly<Channel>[]) => void) | undefined;

  constructor(store: Store, callTool: CallOutsideTurn, peers?: Peers) {
    this.#store = store;
    this.#callTool = callTool;
    this.#madePrivate = peers?.topic('private', (places) => {
      for (const { serverId, channelId } of places) {
        const channel = this.#names.get(serverId, channelId);
        if (channel) channel.privacy = 'private';
      }
    });
    // Such letters may have been lost.
    peers?.on('lapsed', () => {
      for (const channel of this.#names.all()) if (channel.privacy === 'public') this.#unsettled.add(channel);
    });
  }

  /** Runs a channel tool outside any turn, as the first agent's main conversation unless `as` says otherwise. */
  handleChannelToolCall(name: string, input?: unknown, as?: Partial<Origin>): Promise<ToolResult> {
    return this.#callTool(name, input, as);
  }

  list(): Readonly<Channel>[] {
    return [...this.#names.all()];
  }

  get({ serverId, channelId }: Destination): Readonly<Channel> | undefined {
    return this.#names.get(serverId, channelId);
  }

  /** Every destination that `name` could mean. */
  match(name: string): Destination[] {
    return this.#names.match(name);
  }

  nameOf(to: Destination): string {
    return this.#names.nameOf(to);
  }

  /** A channel counts as private until it is known to be public. */
  isPrivate(to: Destination): boolean {
    return this.get(to)?.privacy !== 'public';
  }

  /** Tells `listener` of the channels that this process's servers have, and from then on of each new one. */
  follow(listener: (channels: readonly Readonly<Channel>[]) => void): void {
    this.#onAdded = listener;
    listener(this.list().filter((channel) => this.#own.has(channel)));
  }

  register(serverId: string, channels: ChannelInfo[]): void {
    const added: Channel[] = [];
    for (const info of readChannels(serverId, channels)) {
      const channel = this.#put(serverId, info);
      if (!this.#own.has(channel)) added.push(channel);
      this.#own.add(channel);
    }
    this.#settleSoon();
    if (added.length > 0) this.#onAdded?.(added);
  }

  /** Takes in a channel that any process has listed. */
  adopt(serverId: string, info: ChannelInfo): void {
    this.#put(serverId, info);
    if (!this.#settling) this.#settleSoon();
  }

  /** These are no longer registered in this process, though they may be in another. */
  disown(serverId: string, channelIds: readonly string[]): void {
    for (const id of channelIds) {
      const channel = this.#names.get(serverId, id);
      if (channel) this.#own.delete(channel);
    }
  }

  unregister(serverId: string, channelIds: readonly string[]): void {
    for (const id of channelIds) {
      const channel = this.#names.get(serverId, id);
      if (channel) this.#names.remove(channel);
    }
  }

  /** For good: no later registration or restart makes it public. */
  markPrivate(to: Destination): void {
    const channel = this.#names.get(to.serverId, to.channelId);
    if (!channel || channel.privacy === 'private') return;
    channel.privacy = 'private';
    this.#unsettled.add(channel);
  }

  /** Resolves once memory and the store agree on what is private. */
  settle(): Promise<void> | undefined {
    if (this.#unsettled.size === 0) return undefined;
    this.#settling ??= this.#exchange().finally(() => {
      this.#settling = undefined;
    });
    return this.#settling.then(() => this.settle());
  }

  /** If this fails, the next write tries again and is refused with the reason. */
  #settleSoon(): void {
    this.settle()?.catch(() => {});
  }

  #put(serverId: string, { id, maxLength, showIds, open = true, ...info }: ChannelInfo): Channel {
    const label = info.label.replace(/^#/, '');
    let channel = this.#names.get(serverId, id);
    if (channel) {
      Object.assign(channel, { maxLength, open, showIds });
      this.#names.relabel(channel, label);
    } else {
      channel = { serverId, id, label, maxLength, open, showIds, privacy: 'unknown' };
      this.#names.add(channel);
      this.#unsettled.add(channel);
    }
    if (info.private) this.markPrivate(destination(serverId, id));
    return channel;
  }

  async #exchange(): Promise<void> {
    const channels = [...this.#unsettled];
    const stored = await this.#store.lookup(FRAMEWORK_SCOPE, PRIVATE_KIND, channels.map(keyOf));
    const unstored = channels.filter((channel, index) => {
      if (stored[index]) channel.privacy = 'private';
      else if (channel.privacy === 'unknown') channel.privacy = 'public';
      if (channel.privacy === 'private' && !stored[index]) return true;
      this.#unsettled.delete(channel);
      return false;
    });
    if (unstored.length === 0) return;
    const changes = unstored.map(
      (channel): Change => ({
        op: 'put',
        scope: FRAMEWORK_SCOPE,
        kind: PRIVATE_KIND,
        key: keyOf(channel),
        value: true,
      }),
    );
    const places = unstored.map(({ serverId, id }) => destination(serverId, id));
    await this.#store.commit(
      this.#madePrivate ? [...changes, this.#madePrivate.tell('others', places)] : changes,
    );
    for (const channel of unstored) this.#unsettled.delete(channel);
  }
}
