import { z } from 'zod';
import { type Destination, destination, destinationKey } from '../core/destination.js';
import type { Origin } from '../core/events.js';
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
  #settling: Promise<void> | undefined;
  #onAdded: ((channels: readonly Readonly<Channel>[]) => void) | undefined;

  constructor(store: Store, callTool: CallOutsideTurn) {
    this.#store = store;
    this.#callTool = callTool;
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

  /** Tells `listener` of the channels that there are, and from then on of each new one. */
  follow(listener: (channels: readonly Readonly<Channel>[]) => void): void {
    this.#onAdded = listener;
    listener(this.list());
  }

  register(serverId: string, channels: ChannelInfo[]): void {
    const refusal = `Server "${serverId}" registered no channels`;
    const added: Channel[] = [];
    for (const { id, maxLength, showIds, open = true, ...info } of validate(
      channelList,
      channels,
      'invalid-input',
      refusal,
    )) {
      const label = info.label.replace(/^#/, '');
      const known = this.#names.get(serverId, id);
      if (known) {
        known.maxLength = maxLength;
        known.open = open;
        known.showIds = showIds;
        this.#names.relabel(known, label);
      } else {
        const channel: Channel = { serverId, id, label, maxLength, open, showIds, privacy: 'unknown' };
        this.#names.add(channel);
        this.#unsettled.add(channel);
        added.push(channel);
      }
      if (info.private) this.markPrivate(destination(serverId, id));
    }
    // If this fails, the next write tries again and is refused with the reason.
    this.settle()?.catch(() => {});
    if (added.length > 0) this.#onAdded?.(added);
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

  async #exchange(): Promise<void> {
    const channels = [...this.#unsettled];
    const stored = await this.#store.lookup(FRAMEWORK_SCOPE, PRIVATE_KIND, channels.map(keyOf));
    const unstored = channels.filter((channel, index) => {
      if (channel.privacy === 'unknown') channel.privacy = stored[index] ? 'private' : 'public';
      if (channel.privacy === 'private' && !stored[index]) return true;
      this.#unsettled.delete(channel);
      return false;
    });
    if (unstored.length === 0) return;
    await this.#store.commit(
      unstored.map(
        (channel): Change => ({
          op: 'put',
          scope: FRAMEWORK_SCOPE,
          kind: PRIVATE_KIND,
          key: keyOf(channel),
          value: true,
        }),
      ),
    );
    for (const channel of unstored) this.#unsettled.delete(channel);
  }
}
