import { resolve } from 'node:path';
import { setImmediate as breathe } from 'node:timers/promises';
import { inspect } from 'node:util';
import type { Database } from 'better-sqlite3';
import { EarshotError } from '../../core/errors.js';
import type { Change, Fence, Hit, SearchQuery, Store } from '../../core/store.js';
import { Fences } from '../fences.js';
import { notOpen } from '../refusals.js';
import { prepareDatabase } from './database.js';
import { type Driver, loadDriver } from './driver.js';
import { explain } from './errors.js';
import { lockFolder, makePrivate } from './folder.js';
import { Reads } from './reads.js';
import { Tables } from './tables.js';

export interface SqliteStoreOptions {
  /** What a commit survives: the death of the process (the default), or also a loss of power. */
  durability?: 'process' | 'power-loss';
  /**
   * An erasure rebuilds the database, which holds the event loop. One that is larger than this is not rebuilt, and
   * may keep stray copies of what was erased. There is no such size by default.
   */
  vacuumBytes?: number;
}

const SYNCHRONOUS = { process: 'NORMAL', 'power-loss': 'FULL' };

/** The log's pages at which it is folded into the file. Each fold waits for the disk, whatever the durability. */
const LOG_PAGES = 4000;

/** How long no commit must have come before a slice of indexing or sweeping runs unasked. */
const QUIET_MS = 200;

/** A store in `folder`, which is made if it is missing. Nothing is touched until `open`. */
export function sqliteStore(folder: string, options: SqliteStoreOptions = {}): Store {
  if (typeof folder !== 'string' || folder === '') {
    throw invalid(`The store's folder is ${inspect(folder)}`, "Give a path, such as './data'.");
  }
  const example = "Pass { durability: 'process' } or { durability: 'power-loss' }.";
  if (
    typeof options !== 'object' ||
    !options ||
    Object.keys(options).some((key) => key !== 'durability' && key !== 'vacuumBytes')
  ) {
    throw invalid(`The store's options are ${inspect(options)}`, example);
  }
  const { durability = 'process', vacuumBytes = Infinity } = options;
  if (!Object.hasOwn(SYNCHRONOUS, durability)) {
    throw invalid(`The store's durability is ${inspect(durability)}`, example);
  }
  if (typeof vacuumBytes !== 'number' || !(vacuumBytes >= 0)) {
    throw invalid(`The store's vacuumBytes is ${inspect(vacuumBytes)}`, 'Give a number from 0 to Infinity.');
  }
  return new SqliteStore(resolve(folder), SYNCHRONOUS[durability], vacuumBytes);
}

function invalid(what: string, fix: string): EarshotError {
  return new EarshotError('invalid-option', `${what}, so no store was made. ${fix}`);
}

/** When SQLite moves a record between pages it can leave a stray copy, which only a rebuild removes. */
function vacuum(db: Database, mostBytes: number): void {
  const header = (name: string) => Number(db.pragma(name, { simple: true }));
  if (header('page_count') * header('page_size') <= mostBytes) db.exec('VACUUM');
}

/** The log keeps old versions of pages. Waiting for a reader to let go of it would stall the event loop. */
function emptyLog(db: Database): boolean {
  const patience = db.pragma('busy_timeout', { simple: true });
  db.pragma('busy_timeout = 0');
  const busy = db.pragma('wal_checkpoint(TRUNCATE)', { simple: true });
  db.pragma(`busy_timeout = ${patience}`);
  return !busy;
}

interface Connection {
  readonly lock: Database;
  readonly db: Database;
  readonly tables: Tables;
  readonly quiet: NodeJS.Timeout;
  /** Damage that showed after opening. Reads go on, but nothing more is written into such a file. */
  damage?: EarshotError;
}

class SqliteStore extends Reads implements Store {
  readonly #folder: string;
  readonly #synchronous: string;
  readonly #vacuumBytes: number;
  readonly #fences = new Fences();
  #loading: Promise<Driver> | undefined;
  #connection: Connection | undefined;

  constructor(folder: string, synchronous: string, vacuumBytes: number) {
    super();
    this.#folder = folder;
    this.#synchronous = synchronous;
    this.#vacuumBytes = vacuumBytes;
  }

  async open(): Promise<void> {
    this.#loading = loadDriver();
    const Sqlite = await this.#loading;
    let lock: Database | undefined;
    let db: Database | undefined;
    try {
      lock = lockFolder(Sqlite, this.#folder);
      const path = prepareDatabase(Sqlite, this.#folder);
      makePrivate(this.#folder);
      db = new Sqlite(path, { fileMustExist: true });
      db.pragma('journal_mode = WAL');
      db.pragma(`synchronous = ${this.#synchronous}`);
      db.pragma(`wal_autocheckpoint = ${LOG_PAGES}`);
      // On macOS, only this kind of sync reaches the disk itself.
      db.pragma(`fullfsync = ${this.#synchronous === 'FULL'}`);
      // Always, since by the time that text is erased, the pages that held its earlier copies are long free.
      db.pragma('secure_delete = ON');
      const tables = new Tables(db);
      this.#connection = { lock, db, tables, quiet: setTimeout(() => this.#tidy(), QUIET_MS).unref() };
    } catch (error) {
      db?.close();
      lock?.close();
      throw explain(error, this.#folder);
    }
  }

  async close(): Promise<void> {
    // An open that is under way finishes first, or it would outlive this close.
    await Promise.allSettled([this.#loading]);
    const connection = this.#connection;
    this.#connection = undefined;
    this.#fences.releaseAll();
    clearTimeout(connection?.quiet);
    connection?.db.close();
    connection?.lock.close();
  }

  async claim(scope: string): Promise<Fence> {
    return this.#use(() => this.#fences.claim(scope));
  }

  async release(fence: Fence): Promise<void> {
    this.#fences.release(fence);
  }

  async commit(changes: readonly Change[], fence?: Fence): Promise<void> {
    this.#change(({ tables, quiet }) => {
      this.#fences.check(fence);
      tables.commit(changes);
      quiet.refresh();
    });
  }

  async search(scope: string, query: SearchQuery): Promise<Hit[]> {
    for (; ; await breathe()) {
      const hits = this.#change(({ tables }) => tables.search(scope, query));
      if (hits) return hits;
    }
  }

  async purge(): Promise<void> {
    while (this.#change(({ tables }) => tables.sweep())) await breathe();
    this.#change(({ db }) => vacuum(db, this.#vacuumBytes));
    if (this.#change(({ db }) => emptyLog(db))) return;
    throw new EarshotError(
      'store-failed',
      `What was erased is gone from the store in ${this.#folder}, but not yet from the bytes of its files, ` +
        'because another program is reading them. Erase it again once that has finished.',
    );
  }

  protected read<T>(work: (tables: Tables) => T): T {
    return this.#use(({ tables }) => work(tables));
  }

  #tidy(): void {
    try {
      this.#change(({ tables, quiet }) => tables.tidy() && quiet.refresh());
    } catch {
      // Nobody waits for this. The search or purge that needs the work meets the same error, and reports it.
    }
  }

  #change<T>(work: (connection: Connection) => T): T {
    if (this.#connection?.damage) throw this.#connection.damage;
    return this.#use(work);
  }

  #use<T>(work: (connection: Connection) => T): T {
    const connection = this.#connection;
    if (!connection) throw notOpen();
    try {
      return work(connection);
    } catch (cause) {
      const error = explain(cause, this.#folder);
      if (error.code === 'store-damaged') connection.damage = error;
      throw error;
    }
  }
}
