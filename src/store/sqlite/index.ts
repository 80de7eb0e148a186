import { resolve } from 'node:path';
import { inspect } from 'node:util';
import type { Database } from 'better-sqlite3';
import { EarshotError } from '../../core/errors.js';
import type { Row } from '../../core/records.js';
import type { Change, Entry, Fence, Store, Unread, UnreadQuery, WriteStatus } from '../../core/store.js';
import { Fences } from '../fences.js';
import { notOpen } from '../refusals.js';
import { prepareDatabase } from './database.js';
import { type Driver, loadDriver } from './driver.js';
import { explain } from './errors.js';
import { lockFolder, makePrivate } from './folder.js';
import { Tables } from './tables.js';

export interface SqliteStoreOptions {
  /** What a commit survives: the death of the process (the default), or also a loss of power. */
  durability?: 'process' | 'power-loss';
}

const SYNCHRONOUS = { process: 'NORMAL', 'power-loss': 'FULL' };

/** A store in `folder`, which is made if it is missing. Nothing is touched until `open`. */
export function sqliteStore(folder: string, options: SqliteStoreOptions = {}): Store {
  if (typeof folder !== 'string' || folder === '') {
    throw invalid(`The store's folder is ${inspect(folder)}`, "Give a path, such as './data'.");
  }
  const example = "Pass { durability: 'process' } or { durability: 'power-loss' }.";
  if (typeof options !== 'object' || !options || Object.keys(options).some((key) => key !== 'durability')) {
    throw invalid(`The store's options are ${inspect(options)}`, example);
  }
  const { durability = 'process' } = options;
  if (!Object.hasOwn(SYNCHRONOUS, durability)) {
    throw invalid(`The store's durability is ${inspect(durability)}`, example);
  }
  return new SqliteStore(resolve(folder), SYNCHRONOUS[durability]);
}

function invalid(what: string, fix: string): EarshotError {
  return new EarshotError('invalid-option', `${what}, so no store was made. ${fix}`);
}

interface Connection {
  readonly lock: Database;
  readonly db: Database;
  readonly tables: Tables;
  /** Damage that showed after opening. Reads go on, but nothing more is written into such a file. */
  damage?: EarshotError;
}

class SqliteStore implements Store {
  readonly #folder: string;
  readonly #synchronous: string;
  readonly #fences = new Fences();
  #loading: Promise<Driver> | undefined;
  #connection: Connection | undefined;

  constructor(folder: string, synchronous: string) {
    this.#folder = folder;
    this.#synchronous = synchronous;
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
      // On macOS, only this kind of sync reaches the disk itself.
      db.pragma(`fullfsync = ${this.#synchronous === 'FULL'}`);
      this.#connection = { lock, db, tables: new Tables(db) };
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
    this.#use(({ tables, damage }) => {
      if (damage) throw damage;
      this.#fences.check(fence);
      tables.commit(changes);
    });
  }

  async entries(scope: string, kinds: readonly string[]): Promise<Entry[]> {
    return this.#use(({ tables }) => tables.entries(scope, kinds));
  }

  async lookup(scope: string, kind: string, keys: readonly string[]): Promise<unknown[]> {
    return this.#use(({ tables }) => tables.lookup(scope, kind, keys));
  }

  async due(now: number): Promise<{ scopes: string[]; next?: number }> {
    return this.#use(({ tables }) => tables.due(now));
  }

  async unread(scope: string, query: UnreadQuery): Promise<Unread> {
    return this.#use(({ tables }) => tables.unread(scope, query));
  }

  async locate(scope: string, ids: readonly string[]): Promise<(WriteStatus | undefined)[]> {
    return this.#use(({ tables }) => tables.locate(scope, ids));
  }

  async rows(scope: string, from: number, to: number): Promise<Row[]> {
    return this.#use(({ tables }) => tables.rows(scope, from, to));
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
