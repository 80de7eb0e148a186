import type { Pool } from 'pg';
import { failure } from '../core/errors.js';

const CONNECT_MS = 15_000;

export const isPostgresUrl = (text: string): boolean => /^postgres(ql)?:\/\//.test(text);

/** With no URL, pg reads the PG* variables itself. `refusal` says what did not happen if pg is missing. */
export async function newPool(
  connectionString: string | undefined,
  max: number,
  refusal: string,
): Promise<Pool> {
  const { default: pg } = await import('pg').catch((error) => {
    throw failure(
      'store-failed',
      `${refusal}. Run \`npm install pg\`. That package could not be loaded`,
      error,
    );
  });
  return new pg.Pool({ connectionString, max, connectionTimeoutMillis: CONNECT_MS });
}
