import { accessSync, chmodSync, constants, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from 'better-sqlite3';
import { EarshotError } from '../../core/errors.js';
import type { Driver } from './driver.js';
import { codeOf } from './errors.js';

export const DATABASE = 'earshot.db';
const LOCK = 'earshot.lock';
const OUR_FILES = [LOCK, DATABASE, `${DATABASE}-wal`, `${DATABASE}-shm`];

/**
 * Makes this process the folder's owner until the connection that it returns is closed. The lock is a write
 * transaction on an empty database, which the operating system ends when the process dies.
 */
export function lockFolder(Sqlite: Driver, folder: string): Database {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const path = join(folder, LOCK);
  createPrivateFile(path);
  // SQLite would open a read-only file without complaint, and then lock nothing.
  accessSync(path, constants.R_OK | constants.W_OK);
  const lock = new Sqlite(path, { timeout: 0 });
  try {
    lock.pragma('journal_mode = MEMORY');
    lock.exec('BEGIN IMMEDIATE');
    return lock;
  } catch (error) {
    lock.close();
    throw lockRefusal(error, folder);
  }
}

function lockRefusal(cause: unknown, folder: string): unknown {
  switch (codeOf(cause)) {
    case 'SQLITE_BUSY':
      return new EarshotError(
        'store-locked',
        `The store in ${folder} already has an owner, in this process or another, so it was not opened. ` +
          'Stop that owner, or choose another folder. The lock ends with its process: do not delete it.',
        { cause },
      );
    case 'SQLITE_NOTADB':
    case 'SQLITE_CORRUPT':
      return new EarshotError(
        'store-damaged',
        `The lock file ${join(folder, LOCK)} was overwritten, so the store was not opened. ` +
          'It holds no data: make sure that no process uses the store, then delete that file.',
        { cause },
      );
    default:
      return cause;
  }
}

/** Never opens a file that exists: closing any descriptor of a file drops this process's locks on it. */
export function createPrivateFile(path: string): void {
  try {
    writeFileSync(path, '', { flag: 'wx', mode: 0o600 });
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}

/** Closes our files to other users, and the folder too unless it holds anything else. */
export function makePrivate(folder: string): void {
  const names = readdirSync(folder);
  const ours = names.filter((name) => OUR_FILES.includes(name)).map((name) => join(folder, name));
  for (const path of ours.length === names.length ? [...ours, folder] : ours) {
    const { mode, uid } = statSync(path);
    // A mounted volume often belongs to another user, whose modes are not ours to change.
    if (mode & 0o077 && uid === process.geteuid?.()) chmodSync(path, mode & 0o700);
  }
}
