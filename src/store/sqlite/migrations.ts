import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from 'better-sqlite3';
import { EarshotError, messageOf } from '../../core/errors.js';
import { createPrivateFile } from './folder.js';

/** Takes a database from one format version to the next, inside a transaction that it must leave open. */
export type Migration = (db: Database) => void;

/**
 * The first step takes version 1 to 2, and so on. Together they must arrive at `SCHEMA`, from which a new store is
 * made directly. A released step never changes.
 */
export const MIGRATIONS: readonly Migration[] = [];

export const versionAfter = (steps: readonly Migration[]): number => steps.length + 1;

/** Copies the database, then runs the steps that it lacks and `verify` in one transaction. */
export function migrate(db: Database, folder: string, steps: readonly Migration[], verify: () => void): void {
  const from = Number(db.pragma('user_version', { simple: true }));
  const to = versionAfter(steps);
  try {
    // This happens once, so it can wait for the disk. What a step deletes must stay erasable.
    db.exec('PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON');
    backUp(db, join(folder, `earshot.v${from}.db`));
    db.transaction(() => {
      for (const step of steps.slice(from - 1)) step(db);
      verify();
      db.pragma(`user_version = ${to}`);
    })();
  } catch (cause) {
    throw new EarshotError(
      'store-failed',
      `The store in ${folder} could not be taken from format version ${from} to ${to} (${messageOf(cause)}). ` +
        'It was left as it was. Correct the cause and try again, or go back to the release of earshot that wrote it.',
      { cause },
    );
  }
}

/** SQLite makes the copy, so it has the commits in the log too. It gets its name only when it is whole. */
function backUp(db: Database, path: string): void {
  const draft = `${path}.new`;
  const discard = () => {
    for (const file of [draft, `${draft}-journal`]) rmSync(file, { force: true });
  };
  discard();
  try {
    createPrivateFile(draft);
    db.prepare('VACUUM INTO ?').run(draft);
    renameSync(draft, path);
  } finally {
    discard();
  }
}
