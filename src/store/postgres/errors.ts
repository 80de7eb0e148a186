import { Conflict } from '../../core/cluster.js';
import { EarshotError, messageOf } from '../../core/errors.js';
import { duplicateWrite, fenceLost, notEmpty, notNext, notUnread } from '../refusals.js';
import { REFUSED } from './sql/routine.js';

/** The database gave no verdict, so what was sent may have been stored, or may yet be. */
export class NoAnswer extends EarshotError {
  readonly why: string;

  constructor(why: string) {
    super(
      'store-failed',
      `PostgreSQL did not answer (${why}). A change that was under way may or may not have been stored. Try again.`,
    );
    this.why = why;
  }
}

/** A claim was overtaken by the revoking of a later one. Nothing was stored, and a new ticket will do. */
export class Revoked extends EarshotError {
  constructor() {
    super('store-failed', 'A claim reached PostgreSQL too late. Nothing was claimed. Try again.');
  }
}

/** PostgreSQL undid the statement to end a deadlock, so it can be sent again. */
export class Deadlock extends EarshotError {
  constructor() {
    super(
      'store-failed',
      'A call kept meeting deadlocks in PostgreSQL. Nothing of it was stored. Try again.',
    );
  }
}

function codeOf(error: unknown): string {
  return error instanceof Error && 'code' in error ? String(error.code) : '';
}

/** The driver's error is never the cause: its details quote rows, and it can hold the client with its password. */
export function unreachable(error: unknown): EarshotError {
  return new EarshotError(
    'store-failed',
    `No connection to PostgreSQL could be had (${messageOf(error) || codeOf(error)}). Nothing was read or stored. ` +
      'Check the database and the pool, and try again.',
  );
}

/** Whether the server undid the statement. Its severities are translated, so this goes by the class of the code. */
function wasRefused(error: unknown): boolean {
  return error instanceof Error && 'severity' in error && !/^(08|57P|58|XX)/.test(codeOf(error));
}

export function explain(error: unknown): EarshotError {
  const code = codeOf(error);
  if (code === REFUSED) return refusal(JSON.parse(messageOf(error)));
  if (code === '40P01') return new Deadlock();
  if (!wasRefused(error)) return new NoAnswer(messageOf(error));
  // The message of a data exception quotes the data.
  const why = code.startsWith('22') ? 'a value that it cannot hold' : messageOf(error);
  return new EarshotError(
    'store-failed',
    `PostgreSQL refused a call (${code}: ${why}). Nothing of it was stored.`,
  );
}

export function refusal([reason, first = '', second = '', third = '']: string[]): EarshotError {
  switch (reason) {
    case 'duplicate':
      return duplicateWrite(JSON.parse(first), JSON.parse(second));
    case 'not-unread':
      return notUnread(JSON.parse(first), JSON.parse(second));
    case 'not-next':
      return notNext(JSON.parse(first), Number(second), Number(third));
    case 'not-empty':
      return notEmpty(JSON.parse(first));
    case 'fenced':
      return fenceLost(JSON.parse(first));
    case 'conflict':
      return new Conflict();
    case 'revoked':
      return new Revoked();
    case 'lapsed':
      return new EarshotError(
        'store-failed',
        "This process's lease has run out, so nothing was claimed. It takes a new one at its next beat. Try again.",
      );
    case 'in-use':
      return new EarshotError(
        'store-locked',
        `A process has the schema ${JSON.stringify(first)} open, so nothing was moved. Stop it, or name another ` +
          'schema. One that was killed counts until its lease has run out.',
      );
    case 'occupied':
      return new EarshotError(
        'invalid-option',
        `The store in the schema ${JSON.stringify(first)} is not empty, so nothing was moved. ` +
          'Name a schema that is empty or does not exist yet.',
      );
    case 'setting':
      return new EarshotError(
        'invalid-option',
        `The store was not opened, because it needs PostgreSQL's ${first} to be '${second}'. Give it such a pool.`,
      );
    case 'newer':
      return new EarshotError(
        'store-newer',
        `The schema ${JSON.stringify(first)} has format ${second}, and this version of earshot reads up to ${third}. ` +
          'Nothing was changed. Upgrade earshot.',
      );
    default:
      return new EarshotError(
        'store-damaged',
        `The schema ${JSON.stringify(first)} holds something that is not an earshot store. Nothing was changed. ` +
          'Name a schema that is empty or does not exist yet.',
      );
  }
}
