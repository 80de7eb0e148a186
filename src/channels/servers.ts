import type { ContextSource } from '../core/context-source.js';
import { failure, messageOf } from '../core/errors.js';
import { guarded } from '../core/guarded.js';
import type { PostOutcome } from '../core/records.js';
import type { Runtime } from '../core/runtime.js';
import type { ChannelPort, ChannelServer, OutgoingPost, PublishResult } from '../core/server.js';
import type { Fence } from '../core/store.js';
import { abridge } from '../core/text.js';
import type { Courier } from './courier.js';
import type { KnownServer } from './stand-in.js';

/** What one hand-over came to. `retryAfterMs` asks for another. */
export type Attempt = PostOutcome & { retryAfterMs?: number };

/** `fence` is the claim on an exclusive server, without which it can store no state. */
export type PortFor = (serverId: string, fence?: Fence) => ChannelPort;

/** Calls the host's servers, so that one which throws, hangs or returns rubbish costs only its own call. */
export class Servers {
  /** Present if servers can be in other processes. */
  readonly courier: Courier | undefined;
  /** Those that the host gave this process. */
  readonly own: readonly ChannelServer[];
  protected readonly runtime: Runtime;
  #started: readonly ChannelServer[] = [];
  /** Each ends one `publish` that its server has not answered. */
  readonly #unanswered = new Set<(attempt: Attempt) => void>();

  constructor(runtime: Runtime, own: readonly ChannelServer[]) {
    this.runtime = runtime;
    this.own = own;
  }

  get all(): readonly KnownServer[] {
    return this.own;
  }

  get(id: string): KnownServer | undefined {
    return this.own.find((server) => server.id === id);
  }

  get hasChannels(): boolean {
    return this.all.some((server) => server.hasChannels !== false);
  }

  get contextSources(): ContextSource[] {
    return this.all.flatMap((server) =>
      server.gatherContext
        ? { name: `server ${server.id}`, serverId: server.id, gather: server.gatherContext.bind(server) }
        : [],
    );
  }

  /** Called once the store is open. */
  async open(): Promise<void> {}

  async start(portFor: PortFor): Promise<void> {
    this.#started = this.own;
    await Promise.all(this.own.map((server) => this.startOne(server, portFor(server.id))));
  }

  /** Called once this process takes calls from others. */
  async serve(): Promise<void> {}

  /** Resolves once no call of another process is under way here. */
  async served(): Promise<void> {}

  async stop(): Promise<void> {
    await Promise.all(this.#started.map((server) => this.stopOne(server)));
  }

  /** Stops waiting for posts, whose time limits would keep a stopped process alive. */
  abandon(): void {
    for (const end of this.#unanswered) end({ outcome: 'unknown', reason: 'the host stopped' });
  }

  /** Posts through a server of this process. Never rejects. */
  publish(serverId: string, post: OutgoingPost): Promise<Attempt> {
    return new Promise((end) => {
      this.#unanswered.add(end);
      void this.#attempt(serverId, post).then((attempt) => {
        this.#unanswered.delete(end);
        end(attempt);
      });
    });
  }

  async #attempt(serverId: string, post: OutgoingPost): Promise<Attempt> {
    const server = this.own.find(({ id }) => id === serverId);
    if (!server) return { outcome: 'refused', reason: `the host no longer has the server "${serverId}"` };
    try {
      return readResult(await server.publish(post));
    } catch (error) {
      return { outcome: 'unknown', reason: abridge(messageOf(error), 500) };
    }
  }

  /** Resolves with why it failed, if it did. */
  protected startOne(server: ChannelServer, port: ChannelPort): Promise<unknown> {
    const { clock, limits, lifecycle } = this.runtime;
    return guarded(clock, limits.serverStartMs, lifecycle.stopped, () => server.start(port)).then(
      () => undefined,
      (cause) => {
        this.report(server, 'start', cause);
        return cause;
      },
    );
  }

  protected stopOne(server: ChannelServer): Promise<void> {
    return Promise.try(() => server.stop?.()).catch((cause) => this.report(server, 'stop', cause));
  }

  protected report({ id }: ChannelServer, verb: string, cause: unknown): void {
    const error = failure('server-failed', `Server "${id}" did not ${verb}`, cause);
    this.runtime.events.emit('error', { error });
  }
}

function readResult(result: Partial<PublishResult> | undefined): Attempt {
  const { delivered, messageId, reason, retryAfterMs } = result ?? {};
  if (delivered === true)
    return typeof messageId === 'string' ? { outcome: 'delivered', messageId } : { outcome: 'delivered' };
  if (delivered !== false)
    return { outcome: 'unknown', reason: 'the server did not say whether it was delivered' };
  const refusal: Attempt = {
    outcome: 'refused',
    reason: abridge(String(reason ?? 'the server gave no reason'), 500),
  };
  return Number.isFinite(retryAfterMs) ? { ...refusal, retryAfterMs } : refusal;
}
