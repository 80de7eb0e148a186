import type { Cluster } from '../core/cluster.js';
import { destination } from '../core/destination.js';
import type { FrameworkEvents } from '../core/events.js';
import type { ChannelPort, ChannelServer, ServerEvent } from '../core/server.js';
import type { Tool } from '../core/tool.js';
import { describe } from './description.js';
import type { Listings } from './listings.js';
import { type ChannelRegistry, readChannels } from './registry.js';

interface HostedParts {
  cluster: Cluster;
  listings: Listings;
  registry: ChannelRegistry;
}

/** A server from one start in this process to its stop. What it tells its port is listed for the other processes. */
export class Hosted {
  readonly server: ChannelServer;
  readonly port: ChannelPort;
  /** Resolves once its `start` is over, however that went. */
  readonly started = Promise.withResolvers<void>();
  /** Until it has set any or has started, the tools that were listed before stay on offer. */
  tools: readonly Tool[] | undefined;
  readonly #parts: HostedParts;
  readonly #listeners = new Set<{ event: ServerEvent; listener(fields: never): void; stop(): void }>();
  #process: string;
  #state: 'starting' | 'running' | 'ended' = 'starting';

  constructor(server: ChannelServer, port: ChannelPort, parts: HostedParts) {
    const { listings, registry, cluster } = parts;
    const serverId = server.id;
    this.server = server;
    this.#parts = parts;
    this.#process = cluster.self;
    this.port = {
      ...port,
      register: (channels) => {
        const infos = readChannels(serverId, channels);
        if (this.#state === 'ended') {
          // What it still sends as it stops must not be taken for public.
          for (const info of infos) if (info.private) registry.markPrivate(destination(serverId, info.id));
          return;
        }
        port.register(infos);
        const listed = listings.of(serverId).get(this.#process)?.channels;
        for (const value of infos) {
          if (JSON.stringify(value) !== JSON.stringify(listed?.get(value.id)))
            listings.write({ serverId, process: this.#process, channelId: value.id, value });
        }
      },
      unregister: (channelIds) => {
        if (this.#state === 'ended') return;
        registry.disown(serverId, channelIds);
        for (const channelId of channelIds) listings.write({ serverId, process: this.#process, channelId });
      },
      setTools: (tools) => {
        if (this.#state === 'ended') return;
        port.setTools(tools);
        this.tools = [...tools];
        this.#describe();
      },
      on: (event, listener) => {
        const stop = port.on(event, listener);
        const entry = { event, listener, stop };
        this.#listeners.add(entry);
        this.#describe();
        return () => {
          stop();
          if (this.#listeners.delete(entry)) this.#describe();
        };
      },
    };
  }

  get running(): boolean {
    return this.#state === 'running';
  }

  /** From now on it is called, by other processes too. */
  serve(): void {
    if (this.#state !== 'starting') return;
    this.#state = 'running';
    this.#describe();
  }

  /** Passes on an event of another process. */
  async hear(name: ServerEvent, fields: FrameworkEvents[ServerEvent]): Promise<void> {
    const listening = [...this.#listeners].filter(({ event }) => event === name);
    await Promise.allSettled(listening.map(async ({ listener }) => listener(fields as never)));
  }

  /** Lists it again under the name of a new lease. */
  relist(): void {
    const { listings, cluster } = this.#parts;
    const serverId = this.server.id;
    const channels = listings.of(serverId).get(this.#process)?.channels ?? [];
    this.#process = cluster.self;
    for (const [channelId, value] of channels)
      listings.write({ serverId, process: this.#process, channelId, value });
    this.#describe();
  }

  /** It is called no more. Its listing stays, so that agents see no change until another process has the server. */
  end(): void {
    const { listings, registry } = this.#parts;
    const channels = listings.of(this.server.id).get(this.#process)?.channels.keys();
    this.#state = 'ended';
    // Its next start listens anew.
    for (const { stop } of this.#listeners) stop();
    registry.disown(this.server.id, [...(channels ?? [])]);
  }

  /** Tells the others that it has ended, so that one of them takes over. */
  handOver(): void {
    this.#list();
  }

  #describe(): void {
    if (this.tools && this.#state !== 'ended') this.#list();
  }

  #list(): void {
    const { listings } = this.#parts;
    const serverId = this.server.id;
    const tools = this.tools && describe(this.server, this.tools);
    const base = tools ?? listings.best(serverId, ({ description }) => description) ?? describe(this.server);
    const listensTo = [...new Set([...this.#listeners].map(({ event }) => event))];
    const value = { ...base, running: this.running, listensTo };
    const listed = listings.of(serverId).get(this.#process)?.description;
    if (this.#state === 'ended' || JSON.stringify(value) !== JSON.stringify(listed))
      listings.write({ serverId, process: this.#process, value });
  }
}
