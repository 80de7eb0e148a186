import { accessSync, constants, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from 'better-sqlite3';
import { EarshotError } from '../../core/errors.js';
import type { Driver } from './driver.js';
import { damaged } from './errors.js';
import { createPrivateFile, DATABASE } from './folder.js';
import { APPLICATION_ID, FORMAT_VERSION, SCHEMA } from './format.js';

/** Creates the database of a locked folder or checks the one that is there, and returns its path. */
export function prepareDatabase(Sqlite: Driver, folder: string): string {
  const path = join(folder, DATABASE);
  const size = sizeOf(path);
  const logSize = sizeOf(`${path}-wal`) ?? 0;
  accessSync(folder, constants.W_OK);
  if (size === undefined) {
    if (logSize > 0) throw damaged(folder, `${DATABASE} is missing, though its log is there`);
    create(Sqlite, path);
    return path;
  }
  // SQLite would take an empty file for a new database, and delete its log.
  if (size === 0) throw damaged(folder, `${DATABASE} is empty`);
  accessSync(path, constants.R_OK | constants.W_OK);
  // Closing a connection that can write folds a crashed owner's log into the file, even into a damaged one.
  const db = new Sqlite(path, { readonly: logSize > 0 });
  try {
    check(db, folder, size + logSize);
  } finally {
    db.close();
  }
  return path;
}

/** The file gets its name only when it is whole, so an empty or partial database always means damage. */
function create(Sqlite: Driver, path: string): void {
  const draft = `${path}.new`;
  rmSync(draft, { force: true });
  createPrivateFile(draft);
  const db = new Sqlite(draft);
  try {
    db.exec(`
      PRAGMA journal_mode = MEMORY;
      BEGIN;
      PRAGMA application_id = ${APPLICATION_ID};
      PRAGMA user_version = ${FORMAT_VERSION};
      ${Object.values(SCHEMA).join(';')};
      COMMIT;
    `);
  } finally {
    db.close();
  }
  renameSync(draft, path);
}

/** Reads only the header and the schema, so that opening costs the same with any history. */
function check(db: Database, folder: string, bytes: number): void {
  const header = (name: string) => Number(db.pragma(name, { simple: true }));
  if (header('application_id') !== APPLICATION_ID) {
    throw new EarshotError(
      'store-damaged',
      `${join(folder, DATABASE)} is not an earshot store. It was left as it is. ` +
        'Choose another folder, or restore this one from a backup.',
    );
  }
  const version = header('user_version');
  if (version > FORMAT_VERSION) {
    throw new EarshotError(
      'store-newer',
      `The store in ${folder} has format version ${version}, and this release of earshot reads version ` +
        `${FORMAT_VERSION}. It was left as it is. Upgrade earshot to open it.`,
    );
  }
  if (version !== FORMAT_VERSION) throw damaged(folder, `there is no format version ${version}`);
  if (header('page_count') * header('page_size') > bytes) throw damaged(folder, `${DATABASE} is cut short`);
  const names = db.prepare('SELECT name FROM sqlite_schema').pluck().all();
  const missing = Object.keys(SCHEMA).find((name) => !names.includes(name));
  if (missing) throw damaged(folder, `its table or index "${missing}" is missing`);
}

function sizeOf(path: string): number | undefined {
  return statSync(path, { throwIfNoEntry: false })?.size;
}
