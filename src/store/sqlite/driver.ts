import { createRequire } from 'node:module';
import type BetterSqlite3 from 'better-sqlite3';
import { EarshotError, failure } from '../../core/errors.js';

export type Driver = typeof BetterSqlite3;

export async function loadDriver(): Promise<Driver> {
  try {
    // The bad pair kills the process, so the version is read before any of the package's code runs.
    const { version } = createRequire(import.meta.url)('better-sqlite3/package.json');
    if (Number.parseInt(version, 10) >= 13 && Number.parseInt(process.versions.node, 10) < 22) {
      throw new EarshotError(
        'store-failed',
        `better-sqlite3 ${version} crashes Node ${process.versions.node}, so the store was not opened. ` +
          'Run `npm install better-sqlite3@12`, or use Node 22 or later.',
      );
    }
    const { default: Database } = await import('better-sqlite3');
    // The native part loads with the first database.
    new Database(':memory:').close();
    return Database;
  } catch (error) {
    if (error instanceof EarshotError) throw error;
    throw failure(
      'store-failed',
      'The store was not opened. Install better-sqlite3, or run `npm rebuild better-sqlite3` to build it for ' +
        'this version of Node. It could not be loaded',
      error,
    );
  }
}
