import { type Destination, destination } from '../core/destination.js';

export interface Channel {
  readonly serverId: string;
  readonly id: string;
  /** Without a leading `#`. */
  label: string;
  maxLength: number | undefined;
  showIds?: boolean | undefined;
  /** Whether agents hear it without asking to. */
  open: boolean;
  /** `unknown` until the store has said whether an earlier run knew it as private. It is hidden meanwhile. */
  privacy: 'private' | 'public' | 'unknown';
}

/** What would end a name in a marker or a header, or split it in the wrong place. */
const SPECIAL = /[\s\p{Cc}%/:,[\]"]/gu;

const encode = (id: string) => id.toWellFormed().replace(SPECIAL, encodeURIComponent);

function decode(name: string): string {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

/** The one name that no other channel has. */
const addressOf = (serverId: string, channelId: string) => `${encode(serverId)}:${encode(channelId)}`;

const labelKey = (label: string) => `#${label.toLowerCase()}`;

const aliasesOf = ({ serverId, id, label }: Channel) => [id, `${serverId}:${id}`, labelKey(label)];

/** The names of channels: `#label`, the id or `serverId:channelId`, each with an optional `/threadId`. */
export class ChannelNames {
  readonly #byAddress = new Map<string, Channel>();
  /** Each message looks its channel up several times, which is too often to spell out an address. */
  readonly #byServer = new Map<string, Map<string, Channel>>();
  /** The names that have been worked out since the last change. */
  readonly #known = new Map<Channel, string>();
  readonly #byAlias = new Map<string, Set<Channel>>();

  all(): IterableIterator<Channel> {
    return this.#byAddress.values();
  }

  get(serverId: string, channelId: string): Channel | undefined {
    return this.#byServer.get(serverId)?.get(channelId);
  }

  add(channel: Channel): void {
    this.#byAddress.set(addressOf(channel.serverId, channel.id), channel);
    this.#byServer.getOrInsertComputed(channel.serverId, () => new Map()).set(channel.id, channel);
    this.#known.clear();
    for (const alias of aliasesOf(channel))
      this.#byAlias.getOrInsertComputed(alias, () => new Set()).add(channel);
  }

  remove(channel: Channel): void {
    this.#byAddress.delete(addressOf(channel.serverId, channel.id));
    this.#byServer.get(channel.serverId)?.delete(channel.id);
    this.#known.clear();
    for (const alias of aliasesOf(channel)) {
      const named = this.#byAlias.get(alias);
      if (named?.delete(channel) && named.size === 0) this.#byAlias.delete(alias);
    }
  }

  relabel(channel: Channel, label: string): void {
    if (label === channel.label) return;
    this.remove(channel);
    channel.label = label;
    this.add(channel);
  }

  /** The shortest name that `match` takes back to exactly this destination. It is one word. */
  nameOf(to: Destination): string {
    const channel = to.threadId === undefined && this.get(to.serverId, to.channelId);
    return channel ? this.#known.getOrInsertComputed(channel, () => this.#spell(to)) : this.#spell(to);
  }

  #spell({ serverId, channelId, threadId }: Destination): string {
    const label = this.get(serverId, channelId)?.label;
    const thread = threadId === undefined ? '' : `/${encode(threadId)}`;
    const plain =
      label &&
      label.length <= 100 &&
      encode(label) === label &&
      this.match(`#${label}${thread}`).length === 1;
    return (plain ? `#${label}` : addressOf(serverId, channelId)) + thread;
  }

  /** Every destination that `name` could mean. */
  match(name: string): Destination[] {
    const whole = this.#named(name).map(({ serverId, id }) => destination(serverId, id));
    const slash = name.lastIndexOf('/');
    if (slash < 1) return whole;
    const parent = name.slice(0, slash);
    const threadId = decode(name.slice(slash + 1)) || undefined;
    const threads = this.#named(parent).map(({ serverId, id }) => destination(serverId, id, threadId));
    // A label or an id with a slash in it must not capture the name of another channel's thread.
    return this.#byAddress.has(parent) ? threads : [...whole, ...threads];
  }

  #named(name: string): Channel[] {
    const addressed = this.#byAddress.get(name);
    if (addressed) return [addressed];
    const byLabel = this.#byAlias.get(labelKey(name.replace(/^#/, '')));
    return [...new Set([...(this.#byAlias.get(name) ?? []), ...(byLabel ?? [])])];
  }
}
