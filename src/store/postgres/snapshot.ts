import type { Pool } from 'pg';
import { EarshotError } from '../../core/errors.js';
import type { Store } from '../../core/store.js';
import { notOpen, refuseChange } from '../refusals.js';
import { Connection, ignoreIdleErrors, type Tuple, within } from './connection.js';
import { callOf, type Database } from './database.js';
import { quoteName } from './encoding.js';
import { refusal } from './errors.js';
import { FORMAT } from './migrations.js';
import { type PostgresStoreOptions, type Settings, settingsOf } from './options.js';
import { Reads } from './reads.js';

/** The store in a schema as it was at `open`, in one read-only transaction: no lease, no write and no migration. */
export class PostgresSnapshot extends Reads implements Store {
  readonly claim = refuseChange;
  readonly release = refuseChange;
  readonly commit = refuseChange;
  readonly purge = refuseChange;
  /** Reading the inbox for a turn reserves its writes. */
  override readonly unread = refuseChange;
  protected readonly database: Pick<Database, 'call'> = {
    call: (routine, ...values) => this.#query(callOf(this.#settings.schema, routine, values), values),
  };
  readonly #pool: Pool;
  readonly #settings: Settings;
  readonly #signal: AbortSignal;
  #connection: Connection | undefined;
  /** A connection takes one query at a time. */
  #last: Promise<unknown> = Promise.resolve();

  /** `signal` ends any wait for the database. */
  constructor(pool: Pool, options: PostgresStoreOptions, signal: AbortSignal) {
    super();
    this.#pool = pool;
    this.#settings = settingsOf(pool, options);
    this.#signal = signal;
  }

  async open(): Promise<void> {
    ignoreIdleErrors(this.#pool);
    this.#connection = await this.#bounded((signal) => Connection.from(this.#pool, signal));
    try {
      await this.#query('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY');
      await this.#checkFormat();
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  /** Ending the connection ends its transaction. */
  async close(): Promise<void> {
    this.#connection?.release(true);
    this.#connection = undefined;
  }

  async #checkFormat(): Promise<void> {
    const { schema } = this.#settings;
    const table = `${quoteName(schema)}.earshot_format`;
    const [[found] = []] = await this.#query('SELECT to_regclass($1)::text', [table]);
    if (!found) {
      throw new EarshotError(
        'invalid-option',
        `There is no store in the schema ${JSON.stringify(schema)} of that database, so it was not opened. Check both names.`,
      );
    }
    const [[version] = []] = await this.#query(`SELECT version::text FROM ${table}`);
    if (!version) throw refusal(['foreign', schema]);
    if (Number(version) > FORMAT) throw refusal(['newer', schema, version, String(FORMAT)]);
    if (Number(version) === FORMAT) return;
    throw new EarshotError(
      'store-failed',
      `The schema ${JSON.stringify(schema)} has the older format ${version}, so it was not opened. ` +
        'Start its host once with this release of earshot, then try again.',
    );
  }

  #query<T extends Tuple>(text: string, values: unknown[] = []): Promise<T[]> {
    const rows = this.#last.then(() => {
      const connection = this.#connection;
      if (!connection) throw notOpen();
      return this.#bounded((signal) => connection.query<T>(text, values, signal));
    });
    this.#last = rows.catch(() => {});
    return rows;
  }

  #bounded<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return within(this.#settings.timeoutMs, this.#signal, work);
  }
}
