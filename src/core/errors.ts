export type ErrorCode =
  | 'invalid-option'
  | 'invalid-input'
  | 'unknown-agent'
  | 'not-running'
  | 'paused'
  | 'asleep'
  | 'over-budget'
  | 'deadlock'
  | 'aborted'
  | 'turn-failed'
  | 'turn-given-up'
  | 'server-failed'
  | 'listener-failed'
  | 'gate-failed'
  | 'module-failed'
  | 'check-failed'
  | 'compaction-failed'
  | 'store-locked'
  | 'store-newer'
  | 'store-damaged'
  | 'store-failed';

/** The message says what happened, what did not, and what to do next. Programs read `code`. */
export class EarshotError extends Error {
  override readonly name = 'EarshotError';
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Unlike other failures of the store, this one cuts the conversation's running turn. */
export class ConversationBroken extends EarshotError {
  constructor(cause: unknown) {
    const what = 'The conversation goes back to its last commit and resumes from there';
    super('store-failed', `${what}: ${messageOf(cause)}`, { cause });
  }
}

/** Anything can be thrown, even a value that cannot be printed. */
export function messageOf(error: unknown): string {
  try {
    return String(error instanceof Error ? error.message : error);
  } catch {
    return 'an error that cannot be printed';
  }
}

/** An error that says `what` failed, followed by its cause's own words. */
export function failure(code: ErrorCode, what: string, cause: unknown): EarshotError {
  return new EarshotError(code, `${what}: ${messageOf(cause)}`, { cause });
}

export const abortedByHost = (): EarshotError => new EarshotError('aborted', 'The host aborted the turn.');
