import type { Calls } from '../core/calls.js';
import { within } from '../core/clock.js';
import { HeldElsewhere } from '../core/cluster.js';
import { EarshotError } from '../core/errors.js';
import type { FrameworkEvents } from '../core/events.js';
import type { Peers } from '../core/peers.js';
import type { Runtime } from '../core/runtime.js';
import { type ChannelServer, SERVER_EVENTS, type ServerEvent } from '../core/server.js';
import type { Fence } from '../core/store.js';
import type { Tool } from '../core/tool.js';
import { Courier } from './courier.js';
import { type Description, describe } from './description.js';
import type { Echoes } from './echoes.js';
import { Hosted } from './hosted.js';
import { type Item, Listings } from './listings.js';
import type { ChannelRegistry } from './registry.js';
import { Relay } from './relay.js';
import { type PortFor, Servers } from './servers.js';
import { type KnownServer, standIns } from './stand-in.js';
import { type OnSent, standInTools } from './stand-in-tools.js';
import { Tidier } from './tidier.js';

export interface SharedParts {
  peers: Peers;
  calls: Calls;
  registry: ChannelRegistry;
  echoes: Echoes;
  onSent: OnSent;
  /** Replaces a server's tools. `declared` are the names that may take the place of built-in ones. */
  offerTools(serverId: string, tools: readonly Tool[], declared: readonly string[]): void;
  /** `hasChannels` has changed. */
  onHasChannels(): void;
}

/** The servers of all the processes on a shared store. It runs this one's own, and stands in for each. */
export class SharedServers extends Servers {
  override readonly courier: Courier;
  readonly #parts: SharedParts;
  readonly #listings: Listings;
  readonly #tidier: Tidier;
  readonly #relay: Relay;
  readonly #standIn: ReturnType<typeof standIns>;
  readonly #standInTool: ReturnType<typeof standInTools>;
  readonly #hosted = new Map<string, Hosted>();
  readonly #claims = new Map<string, Fence>();
  /** The exclusive servers that are being claimed, started or stopped, and whether to look again afterwards. */
  readonly #changing = new Map<string, { again: boolean }>();
  /** `tools` is the JSON of the stand-in tools on offer. */
  readonly #known = new Map<string, { standIn: KnownServer; listensTo: ServerEvent[]; tools?: string }>();
  #portFor: PortFor | undefined;
  #serving = false;

  constructor(runtime: Runtime, own: readonly ChannelServer[], parts: SharedParts) {
    super(runtime, own);
    const { peers, registry, echoes } = parts;
    this.#parts = parts;
    this.#listings = new Listings(runtime.store, peers, (item) => this.#changed(item));
    this.#tidier = new Tidier(runtime, peers.cluster, this.#listings);
    const relay = new Relay(runtime, parts, this.#listings, (id) => this.#hosted.get(id));
    this.#relay = relay;
    this.courier = new Courier(relay, this, echoes);
    this.#standInTool = standInTools(relay, parts.onSent);
    this.#standIn = standIns(relay, (id) => {
      const hosted = this.#hosted.get(id);
      return hosted?.running ? undefined : hosted?.started.promise.then(() => peers.cluster.self);
    });
    for (const server of own) this.#known.set(server.id, { standIn: server, listensTo: [] });
    this.#passOnEvents(relay);

    peers.keepFresh(() => this.#listings.settle().then(() => registry.settle()));
    peers.on('due', () => this.#look());
    peers.on('lapsed', () => this.#lapsed());
    peers.on('beat', () => {
      this.#look();
      if (this.#serving) this.#tidier.tidy();
      this.courier.newChance();
    });
  }

  override get all(): readonly KnownServer[] {
    return [...this.#known.values()].map(({ standIn }) => standIn).sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  override get(id: string): KnownServer | undefined {
    return this.#known.get(id)?.standIn;
  }

  override async open(): Promise<void> {
    await this.#listings.settle();
    for (const { id } of this.own) this.#standInFor(id);
  }

  override async start(portFor: PortFor): Promise<void> {
    this.#portFor = portFor;
    await Promise.all(
      this.own.map((server) => (server.exclusive ? this.#claim(server) : this.#host(server))),
    );
  }

  override async serve(): Promise<void> {
    this.#serving = true;
    for (const hosted of this.#hosted.values()) void hosted.started.promise.then(() => hosted.serve());
    this.#look();
    // After a failure, the next beat tries again.
    await this.#listings.settle().catch(() => {});
  }

  override served(): Promise<void> {
    return this.#relay.serving.idle();
  }

  /** A claim is given up only once its server has stopped, so that two connections never overlap. */
  override async stop(): Promise<void> {
    this.#serving = false;
    const stopping = [...this.#hosted.values()].map(async (hosted) => {
      const fence = this.#claims.get(hosted.server.id);
      this.#hosted.delete(hosted.server.id);
      hosted.end();
      await this.stopOne(hosted.server);
      // What fails here happens by itself when the lease ends.
      if (fence) await this.runtime.store.release(fence).catch(() => {});
      hosted.handOver();
      await this.#listings.settle().catch(() => {});
    });
    await Promise.all(stopping);
  }

  async #host(server: ChannelServer): Promise<void> {
    const { peers, registry, offerTools } = this.#parts;
    const port = this.#portFor?.(server.id, this.#claims.get(server.id));
    if (!port || this.runtime.lifecycle.stopped.reason) return;
    const hosted = new Hosted(server, port, { cluster: peers.cluster, listings: this.#listings, registry });
    this.#hosted.set(server.id, hosted);
    const cause = await this.startOne(server, hosted.port);
    const current = this.#hosted.get(server.id) === hosted;
    // It often starts just as the database comes back. A later beat claims it again.
    if (current && server.exclusive && cause instanceof EarshotError && cause.code === 'store-failed')
      this.#drop(hosted);
    else if (current && !hosted.tools) {
      hosted.tools = server.tools ?? [];
      offerTools(server.id, hosted.tools, describe(server).declared);
    }
    hosted.started.resolve();
    if (this.#serving) hosted.serve();
  }

  /** Tries for each exclusive server that no live process is known to run. */
  #look(): void {
    if (!this.#serving) return;
    for (const server of this.own)
      if (server.exclusive && this.#listings.holders(server.id).length === 0) void this.#claim(server);
  }

  async #claim(server: ChannelServer): Promise<void> {
    const { store, lifecycle } = this.runtime;
    const { cluster } = this.#parts.peers;
    const changing = this.#changing.get(server.id);
    if (changing) changing.again = true;
    if (changing || this.#hosted.has(server.id) || lifecycle.stopped.reason) return;
    await this.#change(server, async () => {
      const { self } = cluster;
      const fence = await store.claim(`server ${encodeURIComponent(server.id)}`).catch((cause) => {
        // At a beat the store's trouble is reported elsewhere.
        if (!(cause instanceof HeldElsewhere) && !this.#serving) this.report(server, 'start', cause);
      });
      if (!fence || cluster.self !== self) return;
      this.#claims.set(server.id, fence);
      await this.#host(server);
    });
  }

  async #change({ id }: ChannelServer, work: () => Promise<unknown>): Promise<void> {
    const changing = { again: false };
    this.#changing.set(id, changing);
    await work();
    if (this.#changing.get(id) !== changing) return;
    this.#changing.delete(id);
    if (changing.again) this.#look();
  }

  #lapsed(): void {
    this.#claims.clear();
    for (const hosted of [...this.#hosted.values()]) {
      if (hosted.server.exclusive) this.#drop(hosted);
      else hosted.relist();
    }
  }

  /** Stops an exclusive server, which may be started again. */
  #drop(hosted: Hosted): void {
    const { clock, limits } = this.runtime;
    const { server } = hosted;
    this.#hosted.delete(server.id);
    hosted.end();
    this.#standInFor(server.id);
    void this.#change(server, () => within(clock, limits.stopMs, this.stopOne(server)));
  }

  #changed({ serverId, channelId }: Item): void {
    const { registry } = this.#parts;
    if (channelId === undefined) {
      this.#standInFor(serverId);
      this.#look();
      this.courier.newChance();
      return;
    }
    const info = this.#listings.best(serverId, ({ channels }) => channels.get(channelId));
    if (info) registry.adopt(serverId, info);
    else registry.unregister(serverId, [channelId]);
  }

  #describe(id: string): Description | undefined {
    const own = this.own.find((server) => server.id === id);
    return this.#listings.best(id, ({ description }) => description) ?? (own && describe(own));
  }

  #standInFor(id: string): void {
    const { offerTools, onHasChannels } = this.#parts;
    const description = this.#describe(id);
    const { tools = [], declared = [] } = description ?? {};
    const json = this.#hosted.get(id)?.tools ? undefined : JSON.stringify([tools, declared]);
    const before = { hasChannels: this.hasChannels, tools: this.#known.get(id)?.tools };
    if (description) {
      const { listensTo } = description;
      this.#known.set(id, { standIn: this.#standIn(id, description), listensTo, tools: json });
    } else this.#known.delete(id);
    if (json !== undefined && json !== before.tools) {
      const standIns = tools.map((tool) => this.#standInTool(id, tool));
      offerTools(id, standIns, declared);
    }
    if (this.hasChannels !== before.hasChannels) onHasChannels();
  }

  /** A server that listens to turns hears of those in processes that do not run it, too. */
  #passOnEvents(relay: Relay): void {
    type Heard = { event: ServerEvent; fields: FrameworkEvents[ServerEvent] };
    const tell = relay.defineNote('event', (hosted, { event, fields }: Heard) => hosted.hear(event, fields));
    for (const event of SERVER_EVENTS) {
      this.runtime.events.on(event, (fields) => {
        for (const [serverId, { listensTo }] of this.#known)
          if (listensTo.includes(event) && !this.#hosted.has(serverId)) tell({ serverId }, { event, fields });
      });
    }
  }
}
