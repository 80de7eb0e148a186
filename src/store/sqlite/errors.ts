import { EarshotError, messageOf } from '../../core/errors.js';

export function damaged(folder: string, why: string, options?: ErrorOptions): EarshotError {
  return new EarshotError(
    'store-damaged',
    `The store in ${folder} is damaged: ${why}. It was left as it is. ` +
      'Restore the folder from a backup, or move it aside to start with no history.',
    options,
  );
}

/** Turns what SQLite, the file system or a stored value threw into an error that names the fix. */
export function explain(error: unknown, folder: string): EarshotError {
  if (error instanceof EarshotError) return error;
  const code = codeOf(error);
  const why = messageOf(error);
  if (error instanceof SyntaxError || /^SQLITE_(CORRUPT|NOTADB)/.test(code)) {
    return damaged(folder, why, { cause: error });
  }
  const failed = (what: string, fix: string) =>
    new EarshotError('store-failed', `The store in ${folder} ${what} (${why}). Nothing was stored. ${fix}`, {
      cause: error,
    });
  if (/^(EACCES|EPERM|EROFS|SQLITE_(READONLY|CANTOPEN|PERM))/.test(code)) {
    return failed(
      'cannot be written',
      'Give this user write access to the folder and its files, or choose another folder.',
    );
  }
  if (/^(EEXIST|ENOTDIR)/.test(code)) {
    return failed('has a file where a folder should be', 'Give the path of a folder, new or existing.');
  }
  if (/^(ENOSPC|EDQUOT|SQLITE_(FULL|IOERR))/.test(code)) {
    return failed('met a full or failing disk', 'Free some space or check the disk, then try again.');
  }
  return failed('failed', 'Correct the cause, then try again.');
}

export function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}
