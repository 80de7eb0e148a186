import pg from 'pg';
import { inject, onTestFinished } from 'vitest';

/** A pool that ends with the test, after whatever was opened on it later. By default it is on the shared server. */
export function testPool(options = {}) {
  const pool = new pg.Pool({ connectionString: inject('postgresUrl'), ...options });
  onTestFinished(() => pool.end());
  return pool;
}
