import { randomUUID } from 'node:crypto';
import type { Pool } from 'pg';
import type { ClusterListener } from '../../core/cluster.js';
import { notOpen } from '../refusals.js';
import { Connection, type Tuple, within } from './connection.js';
import { callOf } from './database.js';
import type { Settings } from './options.js';

/** One read must end well within a lease, however much waits. */
const LETTERS_AT_ONCE = 500;
const BYTES_AT_ONCE = 8 * 1024 * 1024;

/** This process's lease and letters, on a connection of their own, where one exchange runs at a time. */
export class Lease {
  self = randomUUID();
  others: readonly string[] = [];

  readonly #pool: Pool;
  readonly #settings: Settings;
  readonly #listener: ClusterListener;
  readonly #closing = new AbortController();
  #connection: Connection | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isOpen = true;
  /** The letters that the listener has had, and that the database may still hold. */
  #heard: string[] = [];
  /** The name that will replace one whose lease has run out. */
  #successor: ReturnType<typeof randomUUID> | undefined;
  #failed = false;
  #beatIsDue = false;
  /** The last exchange, which never rejects, and the one that has not begun yet. */
  #last: Promise<void> = Promise.resolve();
  #next: Promise<void> | undefined;

  constructor(pool: Pool, settings: Settings, listener: ClusterListener) {
    this.#pool = pool;
    this.#settings = settings;
    this.#listener = listener;
  }

  async open(): Promise<void> {
    const { leaseMs, beatMs, timeoutMs } = this.#settings;
    const entered = this.#call(timeoutMs, 'enter', this.self, leaseMs);
    this.#last = entered.then(
      () => {},
      () => {},
    );
    await entered;
    await this.receive();
    if (!this.#isOpen) return;
    this.#timer = setInterval(() => {
      this.#beatIsDue = true;
      this.#hint();
    }, beatMs);
  }

  receive(): Promise<void> {
    if (this.#next) return this.#next;
    const next = this.#last.then(() => {
      this.#next = undefined;
      return this.#exchange();
    });
    this.#next = next;
    this.#last = next.catch(() => {
      this.#failed = true;
    });
    return next;
  }

  /** If the database cannot be told within `graceMs`, the lease runs out by itself. */
  async close(graceMs: number): Promise<void> {
    this.#isOpen = false;
    clearInterval(this.#timer);
    const timer = setTimeout(() => this.#closing.abort(new Error('the store was closed')), graceMs);
    await this.#last;
    if (this.#connection) await this.#call(graceMs, 'leave', this.#successor ?? this.self).catch(() => {});
    clearTimeout(timer);
    this.#connection?.release(true);
  }

  #hint(): void {
    // A failure is noted, and the next beat tries again.
    this.receive().catch(() => {});
  }

  async #exchange(): Promise<void> {
    if (!this.#isOpen) throw notOpen();
    const { leaseMs, timeoutMs } = this.#settings;
    // A silent connection is given up soon enough for another to save the lease.
    const ms = Math.min(timeoutMs, leaseMs / 3);
    const beats = this.#beatIsDue;
    this.#beatIsDue = false;
    if (beats) {
      await this.#call(ms, 'renew', this.self, leaseMs, this.#heard);
      this.#heard = [];
    }
    while (this.#successor || !(await this.#read(ms))) {
      this.#successor ??= randomUUID();
      await this.#call(ms, 'enter', this.#successor, leaseMs);
      this.self = this.#successor;
      this.#successor = undefined;
      this.#heard = [];
      if (!this.#isOpen) return;
      this.#listener.lapsed();
    }
    if (!beats || !this.#isOpen) return;
    const recovered = this.#failed;
    this.#failed = false;
    this.#listener.beat(recovered);
  }

  /** Hands over the letters that wait. Returns whether the lease holds. */
  async #read(ms: number): Promise<boolean> {
    type Found = [id: null, process: string, json: null] | [id: string, from: string, json: string];
    const rows = await this.#call<Found>(
      ms,
      'receive',
      this.self,
      this.#heard,
      LETTERS_AT_ONCE,
      BYTES_AT_ONCE,
    );
    if (!this.#isOpen) throw notOpen();
    const live = rows.filter(([id]) => id === null).map(([, name]) => name);
    if (!live.includes(this.self)) return false;
    this.others = live.filter((name) => name !== this.self);
    let bytes = 0;
    for (const [id, from, letter] of rows) {
      if (id === null) continue;
      bytes += Buffer.byteLength(letter);
      this.#heard.push(id);
      this.#listener.letter(JSON.parse(letter), from);
    }
    if (rows.length - live.length < LETTERS_AT_ONCE && bytes < BYTES_AT_ONCE) return true;
    // A flood of letters must not keep the lease from being renewed.
    await this.#call(ms, 'renew', this.self, this.#settings.leaseMs, this.#heard);
    this.#heard = [];
    return this.#read(ms);
  }

  #call<T extends Tuple>(ms: number, routine: string, ...values: unknown[]): Promise<T[]> {
    return within(ms, this.#closing.signal, async (signal) => {
      if (!this.#connection?.usable) this.#connection = await this.#connect(signal);
      return this.#connection.query<T>(callOf(this.#settings.schema, routine, values), values, signal);
    });
  }

  async #connect(signal: AbortSignal): Promise<Connection> {
    if (this.#connection) this.#failed = true;
    const connection = await Connection.from(this.#pool, signal);
    connection.client.on('notification', ({ payload }) => {
      if (!this.#isOpen) return;
      if (payload === this.self) this.#hint();
      else if (!payload) this.#listener.due();
    });
    try {
      await connection.query(callOf(this.#settings.schema, 'subscribe', []), [], signal);
      return connection;
    } catch (error) {
      connection.release(true);
      throw error;
    }
  }
}
