import { HeldElsewhere } from '../../core/cluster.js';
import type { Fence } from '../../core/store.js';
import type { Database } from './database.js';
import { json, whole } from './encoding.js';
import { NoAnswer, Revoked } from './errors.js';
import type { Lease } from './lease.js';

/**
 * Claims and releases. Each try at claiming has a ticket, which is stored with what it claims, so that one whose
 * answer was lost can be undone without touching any other.
 */
export class Claims {
  readonly #database: Database;
  readonly #lease: Lease;
  readonly #unreleased = new Set<Fence>();
  readonly #doubtful = new Set<number>();
  #lastTicket = 0;

  constructor(database: Database, lease: Lease) {
    this.#database = database;
    this.#lease = lease;
  }

  claim(scope: string): Promise<Fence> {
    return this.#withTicket(async (self, ticket) => {
      type Answer = [token: string | null, holder: string];
      const [[token, holder = ''] = []] = await this.#database.call<Answer>(
        'claim',
        self,
        ticket,
        json(scope),
      );
      if (!token) throw new HeldElsewhere(scope, holder);
      return { scope, token: Number(token) };
    });
  }

  take(now: number, agents: readonly string[], limit: number): Promise<{ fences: Fence[]; next?: number }> {
    return this.#withTicket(async (self, ticket) => {
      const wanted = [now, [...new Set(agents)].map(json), whole(Math.max(limit, 0))];
      const [[count, next] = []] = await this.#database.call('take', self, ticket, ...wanted);
      const fences = count === '0' ? [] : await this.#taken(self, ticket);
      return next ? { fences, next: Number(next) } : { fences };
    });
  }

  async release(fence: Fence): Promise<void> {
    try {
      await this.#database.call('release', json(fence.scope), fence.token);
      this.#unreleased.delete(fence);
    } catch (error) {
      this.#unreleased.add(fence);
      throw error;
    }
  }

  /** Frees what this process may hold without having a fence for it. */
  async reconcile(): Promise<void> {
    for (const fence of [...this.#unreleased]) await this.release(fence);
    const tickets = [...this.#doubtful].sort((a, b) => a - b);
    if (tickets.length === 0) return;
    await this.#database.call('revoke_tickets', this.#lease.self, tickets.at(-1));
    await this.#database.call('release_tickets', this.#lease.self, tickets);
    for (const ticket of tickets) this.#doubtful.delete(ticket);
  }

  async #taken(self: string, ticket: number): Promise<Fence[]> {
    try {
      const rows = await this.#database.call<[scope: string, token: string]>('taken', self, ticket);
      return rows.map(([scope, token]) => ({ scope: JSON.parse(scope), token: Number(token) }));
    } catch (error) {
      this.#doubtful.add(ticket);
      throw error;
    }
  }

  async #withTicket<T>(attempt: (self: string, ticket: number) => Promise<T>): Promise<T> {
    const ticket = ++this.#lastTicket;
    try {
      return await attempt(this.#lease.self, ticket);
    } catch (error) {
      if (error instanceof Revoked) return this.#withTicket(attempt);
      if (error instanceof NoAnswer) this.#doubtful.add(ticket);
      throw error;
    }
  }
}
