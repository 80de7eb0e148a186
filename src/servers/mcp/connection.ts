import { z } from 'zod';
import { Cancel } from '../../core/cancel.js';
import { TIMED_OUT, within } from '../../core/clock.js';
import { messageOf } from '../../core/errors.js';
import { backOff } from '../../core/limits.js';
import type { ChannelPort } from '../../core/server.js';
import { abridge } from '../../core/text.js';
import { pause } from '../pause.js';
import { NotSent, type RequestOptions, Rpc, RpcError } from './rpc.js';
import { type Endpoint, transportTo } from './transports.js';

export interface ConnectionLimits {
  /** How long connecting and the handshake may take. 20 s by default. */
  connectMs?: number;
  /** How often the server is pinged, and how long it has to answer. 30 s by default; `Infinity` turns it off. */
  pingMs?: number;
  /** The largest message that is read. 32 MiB by default. */
  maxMessageBytes?: number;
}

/** To spread into a schema of options. */
export const limitFields = {
  connectMs: z.number().positive().optional(),
  pingMs: z.number().positive().or(z.literal(Infinity)).optional(),
  maxMessageBytes: z
    .int()
    .min(1024)
    .max(2 ** 28)
    .optional(),
};

export interface ConnectionOptions extends ConnectionLimits {
  /** The server's id, for messages. */
  id: string;
  endpoint: Endpoint;
  /**
   * Runs for each new session: set handlers with `rpc.on` before the first `await`, then call `initialize`.
   * The connection is up once it resolves, and a throw is a failed attempt. `rpc.ended.on` tells of the end.
   */
  handshake(rpc: Rpc): Promise<void>;
}

/** A session that lasts this long resets the back-off, so a server that dies at once is not restarted every second. */
const STEADY_MS = 60_000;

/** Keeps one session with a server up, for ever. */
export class Connection {
  readonly #port: Pick<ChannelPort, 'clock' | 'report'>;
  readonly #options: ConnectionOptions;
  readonly #stopped = new Cancel();
  readonly #calls = new Set<Promise<unknown>>();
  #up: Rpc | undefined;
  #running: Promise<void> | undefined;

  constructor(port: Pick<ChannelPort, 'clock' | 'report'>, options: ConnectionOptions) {
    this.#port = port;
    this.#options = options;
  }

  /** The session, from the end of its handshake until it is lost. */
  get session(): Rpc | undefined {
    return this.#up?.ended.reason ? undefined : this.#up;
  }

  /** Resolves after the first attempt, good or bad. */
  start(): Promise<void> {
    return new Promise((attempted) => {
      this.#running = this.#run(attempted).finally(attempted);
    });
  }

  /** Resolves once a child process is gone. A stopped connection stays stopped. */
  async stop(): Promise<void> {
    this.#stopped.cancel(new Error('the host stopped'));
    await this.#running;
  }

  /** As `Rpc.request`. During an outage it rejects at once, with `NotSent`. */
  async request(method: string, params?: object, options?: RequestOptions): Promise<unknown> {
    const call = this.session?.request(method, params, options);
    if (!call)
      throw new NotSent(`The server "${this.#options.id}" is down, so nothing was sent. Try again later.`);
    this.#calls.add(call);
    return call.finally(() => this.#calls.delete(call));
  }

  /** Dropped during an outage. */
  notify(method: string, params?: object): void {
    void this.session?.notify(method, params);
  }

  async #run(attempted: () => void): Promise<void> {
    const { endpoint, maxMessageBytes = 32 * 1024 * 1024 } = this.#options;
    const { clock } = this.#port;
    const report = (cause: unknown) => this.#port.report(cause);
    let failures = 0;
    while (!this.#stopped.reason) {
      const rpc = new Rpc(transportTo(endpoint, maxMessageBytes), clock, report);
      const unlisten = this.#stopped.on((reason) => void rpc.close(reason));
      const ended = new Promise<Error>((resolve) => rpc.ended.on(resolve));
      const opened = await this.#open(rpc);
      const since = clock.now();
      if (opened) {
        this.#up = rpc;
        attempted();
        void this.#watch(rpc);
      }
      const reason = await ended;
      unlisten();
      if (!this.#stopped.reason && (opened || failures === 0)) this.#port.report(outage(reason));
      attempted();
      failures = clock.now() - since >= STEADY_MS ? 1 : failures + 1;
      // The old process is gone before a new one starts, since both may want the same port or file.
      await Promise.all([rpc.close(reason), pause(clock, backOff(failures), this.#stopped.signal)]);
    }
  }

  async #open(rpc: Rpc): Promise<boolean> {
    const { handshake, connectMs = 20_000 } = this.#options;
    try {
      const opening = rpc.ended.race(rpc.transport.start().then(() => handshake(rpc)));
      if ((await within(this.#port.clock, connectMs, opening)) === TIMED_OUT)
        throw new Error(`it did not finish its handshake within ${connectMs / 1000} s`);
    } catch (cause) {
      void rpc.close(new Error(messageOf(cause), { cause }));
    }
    return !rpc.ended.reason;
  }

  /** Ends a session whose server no longer answers. */
  async #watch(rpc: Rpc): Promise<void> {
    const { pingMs = 30_000 } = this.#options;
    let probing: Promise<unknown> | undefined;
    const probe = () => {
      probing ??= rpc
        .request('ping', undefined, { timeoutMs: pingMs })
        // An error is an answer too.
        .catch((error) => error instanceof RpcError || void rpc.close(error))
        .finally(() => {
          probing = undefined;
        });
      return probing;
    };
    rpc.onDoubt = probe;
    while (pingMs !== Infinity && !rpc.ended.reason) {
      await pause(this.#port.clock, pingMs, rpc.ended.signal);
      // A server with one thread cannot answer while it works, and each call has its own time limit.
      await Promise.allSettled(this.#calls);
      await probe();
    }
  }
}

function outage(cause: Error): Error {
  const why = abridge(cause.message, 1500).replace(/\.$/, '');
  const message = `it is down: ${why}. Its calls fail until it is back, and the host keeps reconnecting.`;
  return new Error(message, { cause });
}
