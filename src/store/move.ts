import { resolve } from 'node:path';
import type { Pool } from 'pg';
import { z } from 'zod';
import { EarshotError } from '../core/errors.js';
import { validate } from '../core/validate.js';
import type { Moved } from './dump.js';
import { load } from './postgres/load.js';
import { checkPool, SCHEMA } from './postgres/options.js';
import { withDump } from './sqlite/dump.js';

export interface MoveOptions {
  /** The schema to fill, which must be missing or hold an empty store. The default is `earshot`. */
  schema?: string | undefined;
  /** Stops the move and undoes it, unless its commit has been sent. */
  signal?: AbortSignal | undefined;
  /** Called after each batch, with how many records have been sent. None counts until the move resolves. */
  onProgress?: ((progress: { done: number; total: number }) => void) | undefined;
}

const REFUSAL = 'Nothing was moved';

const OPTIONS = z.strictObject({
  schema: SCHEMA,
  signal: z.instanceof(AbortSignal).optional(),
  onProgress: z
    .custom<MoveOptions['onProgress']>((value) => typeof value === 'function', 'must be a function')
    .optional(),
});

/**
 * Copies all of the SQLite store in `folder` into PostgreSQL, or none of it. No process may have either store open.
 * The folder is left as it is, and the pool is not ended.
 */
export async function moveToPostgres(folder: string, pool: Pool, options: MoveOptions = {}): Promise<Moved> {
  // What was given is not shown, since it may be a connection string with a password.
  if (typeof folder !== 'string' || folder === '' || folder.includes('://'))
    throw new EarshotError('invalid-option', `${REFUSAL}: the folder must be a path, such as './data'.`);
  checkPool(pool, `${REFUSAL}: the second argument`);
  const loading = validate(OPTIONS, options, 'invalid-option', REFUSAL);
  return withDump(resolve(folder), (dump) => load(pool, dump, loading));
}
