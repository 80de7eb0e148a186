import type { Pool, PoolClient } from 'pg';
import { onAbort, unlessAborted } from '../../core/abort.js';
import { explain, NoAnswer, unreachable } from './errors.js';

/** The store's routines return only text, so the host's type parsers have no say. */
const AS_TEXT = { getTypeParser: () => String };

export type Tuple = (string | null)[];

/** Gives `work` a signal that aborts after `ms`, or when `outer` does. */
export async function within<T>(
  ms: number,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(new Error(`timed out after ${Math.round(ms)} ms`)), ms);
  const unlisten = onAbort(outer, (reason) => controller.abort(reason));
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    unlisten();
  }
}

function ignore(): void {}

/**
 * The pool has already dropped an idle client that failed, but with no listener its error would end the process.
 * The listener stays, since the pool keeps the idle clients that the store made it open.
 */
export function ignoreIdleErrors(pool: Pool): void {
  pool.off('error', ignore).on('error', ignore);
}

/** A client that is checked out of the pool. Once it fails to answer, it is destroyed. */
export class Connection {
  readonly client: PoolClient;
  #released = false;
  readonly #destroy = () => this.release(true);

  static async from(pool: Pool, signal: AbortSignal): Promise<Connection> {
    let coming: Promise<PoolClient> | undefined;
    try {
      coming = pool.connect();
      return new Connection(await unlessAborted(coming, signal));
    } catch (error) {
      coming?.then(
        (late) => late.release(),
        () => {},
      );
      throw unreachable(error);
    }
  }

  private constructor(client: PoolClient) {
    this.client = client.on('error', this.#destroy);
  }

  get usable(): boolean {
    return !this.#released;
  }

  /** Rejects with the driver's error as `explain` words it. */
  async query<T extends Tuple>(text: string, values: unknown[], signal: AbortSignal): Promise<T[]> {
    try {
      return (
        await unlessAborted(this.client.query<T>({ text, values, rowMode: 'array', types: AS_TEXT }), signal)
      ).rows;
    } catch (cause) {
      const error = explain(cause);
      if (error instanceof NoAnswer) this.#destroy();
      throw error;
    }
  }

  release(destroy = false): void {
    if (this.#released) return;
    this.#released = true;
    this.client.off('error', this.#destroy).release(destroy);
  }
}
