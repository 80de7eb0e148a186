import { setMaxListeners } from 'node:events';
import { setTimeout as pause } from 'node:timers/promises';
import type { Pool } from 'pg';
import { unlessAborted } from '../../core/abort.js';
import { notOpen } from '../refusals.js';
import { Connection, type Tuple, within } from './connection.js';
import { quoteName } from './encoding.js';
import { Deadlock, unreachable } from './errors.js';
import type { Settings } from './options.js';

const DEADLOCK_TRIES = 10;
const DEADLOCK_PAUSE_MS = 200;

/** The statement that calls one of the store's routines. */
export function callOf(schema: string, routine: string, values: readonly unknown[]): string {
  return `SELECT * FROM ${quoteName(schema)}.${routine}(${values.map((_, at) => `$${at + 1}`).join(', ')})`;
}

/** The calls of one open store on the host's pool. Each is one statement, and ends in bounded time. */
export class Database {
  readonly #pool: Pool;
  readonly #settings: Settings;
  readonly #closing = new AbortController();
  readonly #calls = new Set<Promise<unknown>>();
  /** Calls queue here and not in the pool, so that the beat never waits behind them for a new connection. */
  readonly #waiting = new Set<() => void>();
  #free: number;
  #isOpen = true;

  constructor(pool: Pool, settings: Settings) {
    this.#pool = pool;
    this.#settings = settings;
    this.#free = pool.options.max - 1;
    setMaxListeners(0, this.#closing.signal);
  }

  call<T extends Tuple>(routine: string, ...values: unknown[]): Promise<T[]> {
    return this.query(callOf(this.#settings.schema, routine, values), values);
  }

  async query<T extends Tuple>(
    text: string,
    values: unknown[] = [],
    ms = this.#settings.timeoutMs,
  ): Promise<T[]> {
    if (!this.#isOpen) throw notOpen();
    const call = within(ms, this.#closing.signal, (signal) => this.#run<T>(text, values, signal));
    this.#calls.add(call);
    return call.finally(() => this.#calls.delete(call));
  }

  /** Calls that are under way get `graceMs` to finish. */
  async close(graceMs: number): Promise<void> {
    this.#isOpen = false;
    const timer = setTimeout(() => this.#closing.abort(new Error('the store was closed')), graceMs);
    await Promise.allSettled(this.#calls);
    clearTimeout(timer);
  }

  async #run<T extends Tuple>(text: string, values: unknown[], signal: AbortSignal): Promise<T[]> {
    await this.#enter(signal);
    let connection: Connection | undefined;
    try {
      connection = await Connection.from(this.#pool, signal);
      for (let tries = 1; ; tries++) {
        try {
          return await connection.query<T>(text, values, signal);
        } catch (error) {
          if (!(error instanceof Deadlock) || tries === DEADLOCK_TRIES) throw error;
        }
        // At once it would take the same rows again, before the other commit had reached them.
        await pause(DEADLOCK_PAUSE_MS * tries, undefined, { signal }).catch(() => {
          throw new Deadlock();
        });
      }
    } finally {
      connection?.release();
      this.#leave();
    }
  }

  async #enter(signal: AbortSignal): Promise<void> {
    if (this.#free > 0) {
      this.#free--;
      return;
    }
    const { promise: admitted, resolve: admit } = Promise.withResolvers<void>();
    this.#waiting.add(admit);
    await unlessAborted(admitted, signal).catch((reason) => {
      if (!this.#waiting.delete(admit)) this.#leave();
      throw unreachable(reason);
    });
  }

  #leave(): void {
    const [next] = this.#waiting;
    if (next && this.#waiting.delete(next)) next();
    else this.#free++;
  }
}
