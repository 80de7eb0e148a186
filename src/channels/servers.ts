import type { ContextSource } from '../core/context-source.js';
import { failure, messageOf } from '../core/errors.js';
import { guarded } from '../core/guarded.js';
import type { PostOutcome } from '../core/records.js';
import type { Runtime } from '../core/runtime.js';
import type { ChannelPort, ChannelServer, OutgoingPost, PublishResult } from '../core/server.js';
import { abridge } from '../core/text.js';

/** What one hand-over came to. `retryAfterMs` asks for another. */
export type Attempt = PostOutcome & { retryAfterMs?: number };

/** Calls the host's servers, so that one which throws, hangs or returns rubbish costs only its own call. */
export class Servers {
  readonly all: readonly ChannelServer[];
  readonly #runtime: Runtime;
  #started: readonly ChannelServer[] = [];
  /** Each ends one `publish` that its server has not answered. */
  readonly #unanswered = new Set<(attempt: Attempt) => void>();

  constructor(runtime: Runtime, all: readonly ChannelServer[]) {
    this.#runtime = runtime;
    this.all = all;
  }

  get(id: string): ChannelServer | undefined {
    return this.all.find((server) => server.id === id);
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

  async start(portFor: (serverId: string) => ChannelPort): Promise<void> {
    const { clock, limits, lifecycle } = this.#runtime;
    this.#started = this.all;
    await this.#each('start', (server) =>
      guarded(clock, limits.serverStartMs, lifecycle.stopped, () => server.start(portFor(server.id))),
    );
  }

  stop(): Promise<void> {
    return this.#each('stop', async (server) => server.stop?.());
  }

  /** Stops waiting for posts, whose time limits would keep a stopped process alive. */
  abandon(): void {
    for (const end of this.#unanswered) end({ outcome: 'unknown', reason: 'the host stopped' });
  }

  /** Never rejects. */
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
    const server = this.get(serverId);
    if (!server) return { outcome: 'refused', reason: `the host no longer has the server "${serverId}"` };
    try {
      return readResult(await server.publish(post));
    } catch (error) {
      return { outcome: 'unknown', reason: abridge(messageOf(error), 500) };
    }
  }

  async #each(verb: string, call: (server: ChannelServer) => Promise<void>): Promise<void> {
    const calls = this.#started.map((server) =>
      call(server).catch((cause) => {
        const error = failure('server-failed', `Server "${server.id}" did not ${verb}`, cause);
        this.#runtime.events.emit('error', { error });
      }),
    );
    await Promise.all(calls);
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
