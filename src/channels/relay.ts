import { Activity } from '../core/activity.js';
import { Unanswered } from '../core/call-failure.js';
import type { Calls } from '../core/calls.js';
import { Cancel } from '../core/cancel.js';
import type { Cluster } from '../core/cluster.js';
import { EarshotError } from '../core/errors.js';
import { Mail } from '../core/mail.js';
import type { Peers } from '../core/peers.js';
import type { Runtime } from '../core/runtime.js';
import type { Change, Fence } from '../core/store.js';
import type { Hosted } from './hosted.js';
import type { Listings } from './listings.js';

/** No process takes calls for a server, so nothing was done. */
export class ServerAway extends EarshotError {
  constructor(serverId: string) {
    super('not-running', `No process is running the server "${serverId}" just now, so nothing was done.`);
  }
}

export interface Target {
  serverId: string;
  /** A process whose server has registered this channel is preferred. */
  channelId?: string | undefined;
}

interface CallOptions<Step> {
  signal?: AbortSignal;
  progress?(step: Step): void;
  /** The processes to try, in order. By default all that have the server. */
  among?: readonly string[];
}

/** What runs in the process that has the server. */
type Verb<Input, Result, Step> = (
  hosted: Hosted,
  input: Input,
  line: { signal: AbortSignal; progress(step: Step): void },
) => Result | Promise<Result>;

export type Relayed<Input, Result, Step = never> = (
  target: Target,
  input: Input,
  options?: CallOptions<Step>,
) => Promise<Result>;

/** What is no JSON fails here, and not in the commit that carries other letters too. */
export const asJson = <T>(value: T): T => JSON.parse(JSON.stringify({ value })).value;

/** Takes calls to the process that has their server, which may be this one. */
export class Relay {
  /** The calls of other processes that are under way here. */
  readonly serving = new Activity();
  readonly #runtime: Runtime;
  readonly #peers: Peers;
  readonly #cluster: Cluster;
  readonly #calls: Calls;
  readonly #listings: Listings;
  readonly #hosted: (serverId: string) => Hosted | undefined;
  /** A claim that nobody else wants, which holds for exactly as long as the lease. */
  #lease: Promise<Fence> | undefined;

  constructor(
    runtime: Runtime,
    { peers, calls }: { peers: Peers; calls: Calls },
    listings: Listings,
    hosted: (serverId: string) => Hosted | undefined,
  ) {
    this.#runtime = runtime;
    this.#peers = peers;
    this.#cluster = peers.cluster;
    this.#calls = calls;
    this.#listings = listings;
    this.#hosted = hosted;
    peers.on('lapsed', () => {
      this.#lease = undefined;
    });
  }

  /** The processes that can take a call, best first. Only where none has registered the channel are others named. */
  holders({ serverId, channelId }: Target): string[] {
    const holders = this.#listings.holders(serverId);
    if (channelId === undefined) return holders;
    const listings = this.#listings.of(serverId);
    const registered = holders.filter((process) => listings.get(process)?.channels.has(channelId));
    return registered.length > 0 ? registered : holders;
  }

  /**
   * With `start`, a call from another process has effects. Its changes are first committed under the lease that the
   * call came in on, so that a process which stalled past that lease does not act on it.
   */
  define<Input, Result, Step = never>(
    name: string,
    verb: Verb<Input, Result, Step>,
    start?: (input: Input) => Change[],
  ): Relayed<Input, Result, Step> {
    const there = this.#calls.define<{ serverId: string; input: Input }, Result, Step>(
      `server.${name}`,
      ({ serverId, input }, { cancel, progress }) => {
        const serve = async () => {
          const hosted = this.#hosted(serverId);
          const mayStart = hosted?.running && (!start || (await this.#commit(start(input))));
          if (!mayStart || !hosted.running) throw new Unanswered(false);
          const line = { signal: cancel.signal, progress: (step: Step) => progress?.(step) };
          return asJson(await verb(hosted, input, line));
        };
        return this.serving.during(serve());
      },
    );
    return async (target, input, options = {}) => {
      const { signal = new Cancel().signal, progress, among = this.holders(target) } = options;
      const { serverId } = target;
      const cancel = new Cancel();
      signal.throwIfAborted();
      const unlisten = cancel.follow(signal);
      try {
        for (const process of among) {
          const hosted = process === this.#cluster.self && this.#hosted(serverId);
          if (hosted) return await verb(hosted, input, { signal, progress: (step) => progress?.(step) });
          try {
            return await there(process, { serverId, input }, { cancel, progress });
          } catch (error) {
            // A call with no effects has done nothing, however far it got.
            if (!(error instanceof Unanswered) || (error.started && start)) throw error;
          }
        }
      } finally {
        unlisten();
      }
      throw new ServerAway(serverId);
    };
  }

  /** As `define`, for what needs no answer and may be lost. Those of one name arrive in order. */
  defineNote<Input>(
    name: string,
    verb: (hosted: Hosted, input: Input) => unknown,
  ): (target: Target, input: Input) => void {
    type Note = { serverId: string; input: Input };
    const read = async ({ serverId, input }: Note) => {
      const hosted = this.#hosted(serverId);
      if (hosted?.running) await verb(hosted, input);
    };
    const topic = this.#peers.topic<Note[]>(`server.${name}`, (notes) => {
      void Promise.allSettled(notes.map(read));
    });
    const mail = new Mail(this.#runtime.store, topic, () => {});
    return (target, input) => {
      const [process] = this.holders(target);
      const note = { serverId: target.serverId, input };
      if (process === this.#cluster.self) read(note).catch(() => {});
      else if (process !== undefined) mail.send(process, note, () => {});
    };
  }

  async #commit(changes: Change[]): Promise<boolean> {
    const { store } = this.#runtime;
    this.#lease ??= store.claim(`process ${this.#cluster.self}`);
    const lease = this.#lease;
    const fence = await lease.catch(() => {
      if (this.#lease === lease) this.#lease = undefined;
    });
    if (!fence) return false;
    return store.commit(changes, fence).then(
      () => true,
      () => false,
    );
  }
}
