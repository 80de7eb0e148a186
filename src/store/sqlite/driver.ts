import type BetterSqlite3 from 'better-sqlite3';
import { failure } from '../../core/errors.js';

export type Driver = typeof BetterSqlite3;

export async function loadDriver(): Promise<Driver> {
  try {
    const { default: Database } = await import('better-sqlite3');
    // The native part loads with the first database.
    new Database(':memory:').close();
    return Database;
  } catch (error) {
    throw failure(
      'store-failed',
      'The store was not opened, since better-sqlite3 could not be loaded. Install it again',
      error,
    );
  }
}
