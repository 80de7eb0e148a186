import { accessSync, constants, existsSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from 'better-sqlite3';
import { EarshotError } from '../../core/errors.js';
import type { Driver } from './driver.js';
import { damaged } from './errors.js';
import { createPrivateFile, DATABASE } from './folder.js';
import { APPLICATION_ID, SCHEMA } from './format.js';
import { MIGRATIONS, migrate, versionAfter } from './migrations.js';

/** Creates the database of a locked folder or checks and migrates the one that is there, and returns its path. */
export function prepareDatabase(Sqlite: Driver, folder: string, steps = MIGRATIONS): string {
  const current = versionAfter(steps);
  const path = join(folder, DATABASE);
  const size = sizeOf(path);
  const logSize = sizeOf(`${path}-wal`) ?? 0;
  accessSync(folder, constants.W_OK);
  if (size === undefined) {
    if (logSize > 0) throw damaged(folder, `${DATABASE} is missing, though its log is there`);
    create(Sqlite, path, current);
    return path;
  }
  accessSync(path, constants.R_OK | constants.W_OK);
  const { db: found, version } = openAsItIs(Sqlite, folder, current);
  found.close();
  if (version < current) {
    closing(new Sqlite(path), (db) =>
      migrate(db, folder, steps, () => checkSchema(db, (why) => new Error(why))),
    );
  }
  return path;
}

/** Checks the database of a locked folder, and gives a connection for reading that leaves its files as they are. */
export function openAsItIs(
  Sqlite: Driver,
  folder: string,
  current: number,
): { db: Database; version: number } {
  const path = join(folder, DATABASE);
  const size = statSync(path).size;
  const logSize = sizeOf(`${path}-wal`) ?? 0;
  assertNotEmpty(folder);
  // Closing a connection that can write folds a crashed owner's log into the file, even into a damaged one.
  const db = new Sqlite(path, { readonly: logSize > 0 });
  try {
    return { db, version: check(db, folder, size + logSize, current) };
  } catch (error) {
    db.close();
    throw error;
  }
}

/** For whoever must make no store. `undone` completes "so …". */
export function assertThere(folder: string, undone: string): void {
  if (existsSync(join(folder, DATABASE))) return;
  throw new EarshotError(
    'invalid-option',
    `There is no store in ${folder} that this user can see, so ${undone}. Name the folder that holds ${DATABASE}.`,
  );
}

/** For whoever must migrate no store. */
export function assertCurrent(folder: string, version: number, undone: string): void {
  if (version === versionAfter(MIGRATIONS)) return;
  throw new EarshotError(
    'store-failed',
    `The store in ${folder} has the older format version ${version}, so ${undone}. ` +
      'Start and stop its host once with this release of earshot, then try again.',
  );
}

/** A connection that cannot write, and sees the database as it is now whatever its owner does meanwhile. */
export function openSnapshot(Sqlite: Driver, folder: string): Database {
  const undone = 'it was not opened';
  assertThere(folder, undone);
  const path = join(folder, DATABASE);
  assertNotEmpty(folder);
  const db = new Sqlite(path, { readonly: true });
  try {
    // The snapshot begins with the first read. Pages move from the log to the file, so the log is measured first.
    db.exec('BEGIN; SELECT 1 FROM sqlite_schema LIMIT 1');
    const bytes = (sizeOf(`${path}-wal`) ?? 0) + statSync(path).size;
    assertCurrent(folder, check(db, folder, bytes, versionAfter(MIGRATIONS)), undone);
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** SQLite would take an empty file for a new database, and delete its log. */
function assertNotEmpty(folder: string): void {
  if (sizeOf(join(folder, DATABASE)) === 0) throw damaged(folder, `${DATABASE} is empty`);
}

/** The file gets its name only when it is whole, so an empty or partial database always means damage. */
function create(Sqlite: Driver, path: string, version: number): void {
  const draft = `${path}.new`;
  rmSync(draft, { force: true });
  createPrivateFile(draft);
  closing(new Sqlite(draft), (db) =>
    db.exec(`
      PRAGMA journal_mode = MEMORY;
      BEGIN;
      PRAGMA application_id = ${APPLICATION_ID};
      PRAGMA user_version = ${version};
      ${Object.values(SCHEMA).join(';')};
      COMMIT;
    `),
  );
  renameSync(draft, path);
}

/** Returns the format version. Reads only the header and the schema, so that opening costs the same with any history. */
function check(db: Database, folder: string, bytes: number, current: number): number {
  const header = (name: string) => Number(db.pragma(name, { simple: true }));
  if (header('application_id') !== APPLICATION_ID) {
    throw new EarshotError(
      'store-damaged',
      `${join(folder, DATABASE)} is not an earshot store. It was left as it is. ` +
        'Choose another folder, or restore this one from a backup.',
    );
  }
  const version = header('user_version');
  if (version > current) {
    throw new EarshotError(
      'store-newer',
      `The store in ${folder} has format version ${version}, and this release of earshot reads version ` +
        `${current}. It was left as it is. Upgrade earshot to open it.`,
    );
  }
  if (version < 1) throw damaged(folder, `there is no format version ${version}`);
  if (header('page_count') * header('page_size') > bytes) throw damaged(folder, `${DATABASE} is cut short`);
  if (version === current) checkSchema(db, (why) => damaged(folder, why));
  return version;
}

function checkSchema(db: Database, refusal: (why: string) => Error): void {
  const names = db.prepare('SELECT name FROM sqlite_schema').pluck().all();
  const missing = Object.keys(SCHEMA).find((name) => !names.includes(name));
  if (missing) throw refusal(`its table or index "${missing}" is missing`);
}

function closing<T>(db: Database, work: (db: Database) => T): T {
  try {
    return work(db);
  } finally {
    db.close();
  }
}

function sizeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.size;
}
