import { EarshotError } from '../core/errors.js';

export function notOpen(): EarshotError {
  return new EarshotError(
    'store-failed',
    'The store is not open, so nothing was read or stored. Start the framework, or call open(), first.',
  );
}

export function fenceLost(scope: string): EarshotError {
  return new EarshotError(
    'store-locked',
    `The claim on ${JSON.stringify(scope)} was released or taken over. Nothing was stored. ` +
      'Claim the conversation again and reload it.',
  );
}

export function duplicateWrite(scope: string, id: string): EarshotError {
  return conflict(scope, `already has a write ${JSON.stringify(id)}`);
}

export function notUnread(scope: string, id: string): EarshotError {
  return conflict(scope, `has no unread write ${JSON.stringify(id)} to place`);
}

export function notNext(scope: string, position: number, next: number): EarshotError {
  return conflict(scope, `takes its next row at position ${next}, not ${position}`);
}

export function notEmpty(scope: string): EarshotError {
  return conflict(scope, 'is not empty');
}

function conflict(scope: string, what: string): EarshotError {
  return new EarshotError(
    'store-failed',
    `The conversation ${JSON.stringify(scope)} ${what}. Nothing in this commit was stored. ` +
      'Reload the conversation before changing it.',
  );
}

/** Stands for each method of a read-only store that would change something. */
export async function refuseChange(): Promise<never> {
  throw new EarshotError('store-failed', 'The store was opened only to be read, so nothing was stored.');
}
