import type { Pool } from 'pg';
import { EarshotError } from '../../core/errors.js';
import type { Dump, Item, Moved } from '../dump.js';
import { fieldsOf } from './changes.js';
import { Connection, ignoreIdleErrors, within } from './connection.js';
import { callOf } from './database.js';
import { json } from './encoding.js';
import { NoAnswer } from './errors.js';
import { migration } from './migrations.js';

/** What is in memory at once, unless a single record is larger. */
const BATCH = { items: 2000, chars: 2_000_000 };
/** How long either end waits for the other. A mover that is frozen for longer loses its locks. */
const PATIENCE_MS = 120_000;

export interface Loading {
  schema: string;
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: { done: number; total: number }) => void) | undefined;
}

/** Makes the schema if it is missing and fills it, in one transaction. */
export async function load(pool: Pool, dump: Dump, { schema, signal, onProgress }: Loading): Promise<Moved> {
  ignoreIdleErrors(pool);
  const attempt = <T>(work: (bound: AbortSignal) => Promise<T>) =>
    within(PATIENCE_MS, signal, work).catch((error) => notMoved(error, signal));
  const connection = await attempt((bound) => Connection.from(pool, bound));
  const run = (text: string, values: unknown[] = []) =>
    attempt((bound) => connection.query(text, values, bound));
  const call = (routine: string, ...values: unknown[]) => run(callOf(schema, routine, values), values);
  const moved: Moved = { conversations: 0, writes: 0, rows: 0, entries: 0 };
  let lastId = 0;
  try {
    await run('BEGIN');
    await run(`SET LOCAL idle_in_transaction_session_timeout = ${PATIENCE_MS}`);
    // Its lock lasts as long as the transaction, so a process that starts meanwhile waits.
    await run(migration(schema));
    await call('begin_load');
    let batch: string[] = [];
    let chars = 0;
    const flush = async () => {
      await call('load', `[${batch.join()}]`);
      batch = [];
      chars = 0;
      onProgress?.({ done: moved.writes + moved.rows + moved.entries, total: dump.size });
    };
    for (const item of dump.items()) {
      count(moved, item);
      lastId = Math.max(lastId, item.type === 'entry' ? item.order : item.scope);
      const text = json({ type: item.type, data: item.scope, ...fieldsOfItem(item) });
      chars += text.length;
      if (batch.push(text) >= BATCH.items || chars >= BATCH.chars) await flush();
    }
    await flush();
    await call('end_load', lastId, dump.lastSeq);
    // From here the signal has no say, since giving up would leave the outcome unknown.
    await within(PATIENCE_MS, undefined, (bound) => connection.query('COMMIT', [], bound)).catch(inDoubt);
    return moved;
  } finally {
    // Ending the connection undoes a transaction that is still open.
    connection.release(true);
  }
}

function count(moved: Moved, item: Item): void {
  if (item.type === 'write') moved.writes++;
  else if (item.type === 'row') moved.rows++;
  else if (item.type === 'entry') moved.entries++;
  else if (item.name.includes('/')) moved.conversations++;
}

/** A record is encoded as the change that would have stored it. */
function fieldsOfItem(item: Item): object {
  switch (item.type) {
    case 'write': {
      const { write, seq, position, leftOut, fate } = item;
      return {
        ...fieldsOf({ op: 'accept', scope: '', write }),
        seq,
        position,
        left_out: leftOut,
        fate: json(fate),
      };
    }
    case 'row':
      return fieldsOf({ op: 'append', scope: '', row: item.row });
    case 'entry':
      return { ...fieldsOf({ ...item, op: 'put', scope: '' }), seq: item.order };
    case 'scope':
      return { id: json(item.name) };
  }
}

function notMoved(error: unknown, signal: AbortSignal | undefined): never {
  if (signal?.aborted) throw new EarshotError('aborted', 'The move was stopped. Nothing was moved.');
  if (!(error instanceof NoAnswer)) throw error;
  throw new EarshotError(
    'store-failed',
    `PostgreSQL did not answer (${error.why}). Nothing was moved. Try again.`,
  );
}

function inDoubt(error: unknown): never {
  if (!(error instanceof NoAnswer)) throw error;
  throw new EarshotError(
    'store-failed',
    `PostgreSQL did not answer the commit (${error.why}), so either all of the store was moved or none. ` +
      'Try again: if the schema is then refused as not empty, all of it was.',
  );
}
