import type { Pool } from 'pg';
import type { ClusterListener } from '../../core/cluster.js';
import { Claims } from './claims.js';
import { Database } from './database.js';
import { Lease } from './lease.js';
import { migration } from './migrations.js';
import type { Settings } from './options.js';
import { sweep } from './upkeep.js';

const BEATS_PER_SWEEP = 30;
/** How long a close waits for calls that are under way, and then for the lease to be dropped. */
const CLOSE_MS = 2000;

/** All that a store has between one `open` and its `close`. */
export class Session {
  readonly database: Database;
  readonly lease: Lease;
  readonly claims: Claims;
  readonly #settings: Settings;
  readonly #chores = new Set<string>();
  #beats = 0;
  #closed: Promise<void> | undefined;

  constructor(pool: Pool, settings: Settings, listener: ClusterListener | undefined) {
    this.#settings = settings;
    this.database = new Database(pool, settings);
    this.lease = new Lease(pool, settings, {
      letter: (letter, from) => listener?.letter(letter, from),
      due: () => listener?.due(),
      lapsed: () => listener?.lapsed(),
      beat: (recovered) => {
        this.#chore('reconcile', () => this.claims.reconcile());
        if (++this.#beats % BEATS_PER_SWEEP === 0) this.#chore('sweep', () => sweep(this.database));
        listener?.beat(recovered);
      },
    });
    this.claims = new Claims(this.database, this.lease);
  }

  async open(): Promise<void> {
    try {
      await this.database.query(migration(this.#settings.schema));
      if (!this.#closed) await this.lease.open();
    } catch (error) {
      if (this.#closed) return;
      await this.close();
      throw error;
    }
  }

  close(): Promise<void> {
    const graceMs = Math.min(CLOSE_MS, this.#settings.timeoutMs);
    this.#closed ??= this.database.close(graceMs).then(() => this.lease.close(graceMs));
    return this.#closed;
  }

  /** Nobody waits for a chore. One that fails is tried again at a later beat. */
  #chore(name: string, work: () => Promise<void>): void {
    if (this.#chores.has(name)) return;
    this.#chores.add(name);
    const done = () => this.#chores.delete(name);
    work().then(done, done);
  }
}
