import type { ChannelPort } from '../../core/server.js';
import { head } from '../../core/text.js';
import { digest } from './binding.js';
import { type Descriptor, isPrivate, rawIdsOf } from './descriptor.js';
import type { Session } from './session.js';

export const MOST_CHANNELS = 10_000;

const STAND_IN = 'unregistered';
const CALLED_PRIVATE = 'called-private';

export interface Channel {
  readonly descriptor: Descriptor;
  readonly rawIds: readonly string[];
  /** A registration gives authority only on the connection that made it. */
  readonly session: Session;
}

/** A server's channels. They outlast a connection, so that an outage changes nothing that an agent sees. */
export class Directory {
  readonly #port: ChannelPort;
  readonly #hostCallsPrivate: (channelId: string) => boolean;
  readonly #channels = new Map<string, Channel>();
  readonly #byRawId = new Map<string, Set<string>>();
  /** Each with the connection that removed it. */
  readonly #removed = new Map<string, Session>();
  readonly #standIns = new Set<string>();
  /** Digests of the names that pushes have called private, oldest first. A later edit may not say so again. */
  #calledPrivate = new Set<string>();

  constructor(port: ChannelPort, hostCallsPrivate: (channelId: string) => boolean) {
    this.#port = port;
    this.#hostCallsPrivate = hostCallsPrivate;
  }

  async restore(): Promise<void> {
    this.#calledPrivate = new Set(await this.#port.state.get<string[]>(CALLED_PRIVATE));
  }

  /** As last registered, on any connection. */
  known(id: string): Channel | undefined {
    return this.#channels.get(id);
  }

  registered(session: Session, id: string): Channel | undefined {
    const channel = this.#channels.get(id);
    return channel?.session === session ? channel : undefined;
  }

  registeredOn(session: Session): Descriptor[] {
    return [...this.#channels.values()].flatMap((each) =>
      each.session === session ? [each.descriptor] : [],
    );
  }

  wasRemoved(id: string): boolean {
    return this.#removed.has(id);
  }

  /** Whether this very connection has registered or removed the channel. */
  announced(session: Session, id: string): boolean {
    return (this.#channels.get(id)?.session ?? this.#removed.get(id)) === session;
  }

  /** The ids of all channels that a full or a raw id could mean. */
  match(id: string): string[] {
    return this.#channels.has(id) ? [id] : [...(this.#byRawId.get(id) ?? [])];
  }

  /** Returns `false` if there is no room for another. */
  add(session: Session, descriptor: Descriptor): boolean {
    const { id, label = id, initiallyOpen } = descriptor;
    if (!this.#channels.has(id) && this.#channels.size >= MOST_CHANNELS) return false;
    this.#forget(id);
    this.#removed.delete(id);
    const rawIds = rawIdsOf(descriptor);
    this.#channels.set(id, { descriptor, rawIds, session });
    for (const rawId of rawIds) this.#byRawId.getOrInsertComputed(rawId, () => new Set()).add(id);
    this.#port.register([
      {
        id,
        label: head(label, 200),
        private: this.isPrivate(id),
        showIds: true,
        // Where the host may not open a channel, the server alone decides what comes from it.
        open: initiallyOpen !== false || !session.grant.has('channels.lifecycle', id),
      },
    ]);
    return true;
  }

  remove(session: Session, id: string): void {
    if (!this.#channels.has(id)) return;
    this.#forget(id);
    if (this.#removed.size < MOST_CHANNELS) this.#removed.set(id, session);
    this.#port.unregister([id]);
  }

  /**
   * A channel in place of one that a push names but may not speak for. Nothing can be posted to it. Without it,
   * a direct message would be read in the main conversation, and a mention answered in the agent's home.
   */
  standIn(named: string | undefined, secret: boolean): string {
    const own = `${STAND_IN}-${digest(named)}`;
    const overflows = !this.#standIns.has(own) && this.#standIns.size >= MOST_CHANNELS;
    const id = overflows ? STAND_IN : own;
    this.#standIns.add(id);
    this.#port.register([{ id, label: id, private: secret || overflows }]);
    return id;
  }

  isStandIn(id: string): boolean {
    return id.startsWith(STAND_IN) && !this.#channels.has(id);
  }

  /** By its descriptor, by a push, or by the host's word. It need not be registered. */
  isPrivate(name: string): boolean {
    const channel = this.#channels.get(name);
    return (
      this.#hostCallsPrivate(name) ||
      this.#calledPrivate.has(digest(name)) ||
      (channel !== undefined && isPrivate(channel.descriptor))
    );
  }

  /** Remembers, across restarts, that these names stand for a private channel. */
  callPrivate(names: readonly string[]): void {
    const fresh = names.map((name) => digest(name)).filter((each) => !this.#calledPrivate.has(each));
    if (fresh.length === 0) return;
    const kept = [...this.#calledPrivate, ...fresh].slice(-MOST_CHANNELS);
    this.#calledPrivate = new Set(kept);
    this.#port.state.set(CALLED_PRIVATE, kept).catch((error) => this.#port.report(error));
  }

  #forget(id: string): void {
    for (const rawId of this.#channels.get(id)?.rawIds ?? []) {
      const ids = this.#byRawId.get(rawId);
      if (ids?.delete(id) && ids.size === 0) this.#byRawId.delete(rawId);
    }
    this.#channels.delete(id);
  }
}

/** Some servers give a thread a channel of its own and name it as the thread too. It is one place. */
export const threadIn = (channel: Channel | undefined, threadId: string | undefined): string | undefined =>
  threadId !== undefined && channel?.rawIds.includes(threadId) ? undefined : threadId;
