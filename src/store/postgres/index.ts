import type { Pool } from 'pg';
import type { Cluster, ClusterListener } from '../../core/cluster.js';
import { EarshotError } from '../../core/errors.js';
import type { Change, Fence, Store } from '../../core/store.js';
import { notOpen } from '../refusals.js';
import { encodeChanges } from './changes.js';
import { ignoreIdleErrors } from './connection.js';
import type { Database } from './database.js';
import { json } from './encoding.js';
import { type PostgresStoreOptions, type Settings, settingsOf } from './options.js';
import { Reads } from './reads.js';
import { Session } from './session.js';
import { sweep, vacuum } from './upkeep.js';

export type { Moved } from '../dump.js';
export { type MoveOptions, moveToPostgres } from '../move.js';
export type { PostgresStoreOptions };

/** A store that any number of processes share. Nothing is touched until `open`, and the pool is never ended. */
export function postgresStore(pool: Pool, options: PostgresStoreOptions = {}): Store {
  return new PostgresStore(pool, settingsOf(pool, options));
}

class PostgresStore extends Reads implements Store {
  readonly cluster: Cluster;
  readonly #pool: Pool;
  readonly #settings: Settings;
  #listener: ClusterListener | undefined;
  /** The latest session, which may be closed. */
  #session: Session | undefined;
  #state: 'closed' | 'opening' | 'open' = 'closed';

  constructor(pool: Pool, settings: Settings) {
    super();
    this.#pool = pool;
    this.#settings = settings;
    const lease = () => this.#session?.lease;
    this.cluster = {
      get self() {
        return lease()?.self ?? '';
      },
      get others() {
        return lease()?.others ?? [];
      },
      listen: (listener) => {
        this.#listener = listener;
      },
      receive: async () => this.#open.lease.receive(),
      take: async (now, agents, limit) => this.#open.claims.take(now, agents, limit),
      count: async (scope, kind) =>
        Number((await this.database.call('count_entries', json(scope), json(kind)))[0]?.[0]),
    };
  }

  async open(): Promise<void> {
    if (this.#state !== 'closed') {
      throw new EarshotError(
        'store-locked',
        'This PostgreSQL store is already open, so it was not opened again. Give each framework its own postgresStore().',
      );
    }
    ignoreIdleErrors(this.#pool);
    const session = new Session(this.#pool, this.#settings, this.#listener);
    this.#session = session;
    this.#state = 'opening';
    let outcome: 'closed' | 'open' = 'closed';
    try {
      await session.open();
      outcome = 'open';
    } finally {
      if (this.#session === session && this.#state === 'opening') this.#state = outcome;
    }
  }

  async close(): Promise<void> {
    this.#state = 'closed';
    await this.#session?.close();
  }

  async claim(scope: string): Promise<Fence> {
    return this.#open.claims.claim(scope);
  }

  async release(fence: Fence): Promise<void> {
    if (this.#state === 'open') await this.#open.claims.release(fence);
  }

  async commit(changes: readonly Change[], fence?: Fence): Promise<void> {
    const { database, lease } = this.#open;
    const all: readonly Change[] = fence
      ? [{ op: 'fenced', scope: fence.scope, token: fence.token }, ...changes]
      : changes;
    if (all.length > 0) await database.call('apply', lease.self, ...encodeChanges(all));
  }

  async purge(): Promise<void> {
    await sweep(this.database);
    await vacuum(this.database, this.#settings);
  }

  protected get database(): Database {
    return this.#open.database;
  }

  get #open(): Session {
    if (this.#state !== 'open' || !this.#session) throw notOpen();
    return this.#session;
  }
}
