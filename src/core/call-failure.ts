import { HeldElsewhere } from './cluster.js';
import { EarshotError, type ErrorCode, messageOf } from './errors.js';

/** A call came back with no outcome. Unless it was `started`, it has had no effect. */
export class Unanswered extends EarshotError {
  readonly started: boolean;

  constructor(started: boolean) {
    super(
      'store-failed',
      started
        ? 'The process that had the call was lost before it answered. The call may have taken effect.'
        : 'The process that was called no longer does that work. Nothing was changed.',
    );
    this.started = started;
  }
}

/** Why a call is cancelled whose caller did not give it up but can no longer be reached. */
export const CALLER_LOST = new EarshotError('aborted', 'The process that made the call was lost.');

/** How a call between processes has failed, as JSON. */
export type CallFailure =
  { error: { code?: ErrorCode | undefined; message: string } } | { unanswered: { started: boolean } };

export function failureOf(error: unknown): CallFailure {
  if (error instanceof HeldElsewhere) return { unanswered: { started: false } };
  if (error instanceof Unanswered) return { unanswered: { started: error.started } };
  return {
    error: { code: error instanceof EarshotError ? error.code : undefined, message: messageOf(error) },
  };
}

export function errorOf(failure: CallFailure): Error {
  if ('unanswered' in failure) return new Unanswered(failure.unanswered.started);
  const { code, message } = failure.error;
  return code ? new EarshotError(code, message) : new Error(message);
}

/** For a handler's `catch`. To its caller, a process that stops during the call is one that was lost. */
export function rethrowStopAsLoss(error: unknown): never {
  throw error instanceof EarshotError && error.code === 'not-running' ? new Unanswered(true) : error;
}
