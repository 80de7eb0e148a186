import type { Pool } from 'pg';
import { z } from 'zod';
import { EarshotError } from '../../core/errors.js';
import { validate } from '../../core/validate.js';

export interface PostgresStoreOptions {
  /** The schema that the store has to itself. It is made if it is missing. The default is `earshot`. */
  schema?: string;
  /** How long a process may be silent before others take over its conversations. The default is 15,000. */
  leaseMs?: number;
  /** How often it renews its lease and looks for what it was not notified of. The default is 1,000. */
  beatMs?: number;
  /** How long a call may take, with its wait for a connection. The default is 15,000. */
  timeoutMs?: number;
}

export type Settings = Required<PostgresStoreOptions>;

const REFUSAL = 'No PostgreSQL store was made';
const ms = z.number().min(1).max(3_600_000);

export const SCHEMA = z
  .string()
  .regex(
    /^(?!pg_|\$user$)[^\p{Cc}\p{Cs}]+$/u,
    "must be a name with no control character, and not one of PostgreSQL's own",
  )
  .refine((name) => Buffer.byteLength(name) <= 63, 'must have at most 63 bytes')
  .default('earshot');

const OPTIONS = z
  .strictObject({
    schema: SCHEMA,
    leaseMs: ms.min(100).default(15_000),
    beatMs: ms.default(1000),
    timeoutMs: ms.default(15_000),
  })
  .refine(({ leaseMs, beatMs }) => leaseMs >= 3 * beatMs, 'leaseMs must be at least three times beatMs');

/** What was given is not shown, since it may be a connection string with a password. */
export function checkPool(pool: Pool, refusal: string): void {
  if (typeof pool?.connect !== 'function' || typeof pool.options?.max !== 'number')
    throw new EarshotError('invalid-option', `${refusal} must be a Pool of the pg package.`);
}

export function settingsOf(pool: Pool, options: PostgresStoreOptions): Settings {
  checkPool(pool, `${REFUSAL}: its first argument`);
  if (pool.options.max < 2) {
    throw new EarshotError(
      'invalid-option',
      `${REFUSAL}: the pool's max is ${pool.options.max}, and the store keeps one connection for its lease. ` +
        'Give the pool a max of 2 or more.',
    );
  }
  return validate(OPTIONS, options, 'invalid-option', REFUSAL);
}
