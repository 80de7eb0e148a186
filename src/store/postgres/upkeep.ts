import type { Database } from './database.js';
import { quoteName } from './encoding.js';
import type { Settings } from './options.js';

/** How many rows of each table one sweep removes. */
const SLICE = 2000;
/** A vacuum reads whole indexes, so it gets this many times as long as another call. */
const VACUUM_PATIENCE = 20;
const WITH_CONTENT = ['writes', 'timeline', 'documents', 'entries', 'letters', 'scopes'];

/** Deletes what cleared scopes had, and the letters of processes that have gone. */
export async function sweep(database: Database): Promise<void> {
  while ((await database.call('sweep', SLICE))[0]?.[0]);
}

/** Frees the space of deleted rows. It does not shrink the files, which would lock others out. */
export async function vacuum(database: Database, { schema, timeoutMs }: Settings): Promise<void> {
  const tables = WITH_CONTENT.map((table) => `${quoteName(schema)}.${table}`).join(', ');
  await database.query(`VACUUM (INDEX_CLEANUP ON, TRUNCATE OFF) ${tables}`, [], timeoutMs * VACUUM_PATIENCE);
}
