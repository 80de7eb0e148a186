import { resolve } from 'node:path';
import type { Database } from 'better-sqlite3';
import type { Store } from '../../core/store.js';
import { notOpen, refuseChange } from '../refusals.js';
import { openSnapshot } from './database.js';
import { loadDriver } from './driver.js';
import { explain } from './errors.js';
import { Reads } from './reads.js';
import { Tables } from './tables.js';

/** The store in a folder as it was at `open`, beside its owner: no lock, no write and no migration. */
export class SqliteSnapshot extends Reads implements Store {
  readonly claim = refuseChange;
  readonly release = refuseChange;
  readonly commit = refuseChange;
  readonly purge = refuseChange;
  /** A search brings the index up to date first. */
  readonly search = refuseChange;
  readonly #folder: string;
  #db: Database | undefined;
  #tables: Tables | undefined;

  constructor(folder: string) {
    super();
    this.#folder = resolve(folder);
  }

  async open(): Promise<void> {
    const Sqlite = await loadDriver();
    try {
      this.#db = openSnapshot(Sqlite, this.#folder);
      this.#tables = new Tables(this.#db);
    } catch (error) {
      await this.close();
      throw explain(error, this.#folder);
    }
  }

  async close(): Promise<void> {
    this.#tables = undefined;
    this.#db?.close();
  }

  protected read<T>(work: (tables: Tables) => T): T {
    if (!this.#tables) throw notOpen();
    try {
      return work(this.#tables);
    } catch (error) {
      throw explain(error, this.#folder);
    }
  }
}
