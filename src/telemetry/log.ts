import type { Level, Logger } from 'pino';
import { EarshotError, messageOf } from '../core/errors.js';
import type { EventName, Observer } from '../core/events.js';
import { lazy } from '../core/lazy.js';

const pino = lazy<typeof import('pino')>('pino');

const LEVELS: Partial<Record<EventName, Level>> = {
  error: 'error',
  paused: 'error',
  'request:retrying': 'warn',
  'skip:refused': 'warn',
  'limit:reached': 'warn',
  'draft:held': 'warn',
  resumed: 'info',
  'approval:requested': 'info',
  'turn:started': 'info',
  'turn:ended': 'info',
  'wake:dropped': 'info',
  'publish:settled': 'info',
  'context:changed': 'info',
  'branch:changed': 'info',
};

/** Made with its framework: by the time of the first error, there may be no way left to load a package. */
export const defaultLogger = (): Logger =>
  pino().pino({ name: 'earshot', level: 'warn' }, pino().destination({ dest: 2, sync: true }));

/** Logs events without what was said, and errors without their causes, which can hold a whole request. */
export function logEvents(logger: Logger): Observer {
  return (name, event, heard) => {
    const level = name === 'error' && heard ? 'debug' : (LEVELS[name] ?? 'debug');
    if (!logger.isLevelEnabled(level)) return;
    const {
      text: _text,
      detail: _detail,
      input: _input,
      context: _context,
      askedBy: _askedBy,
      error,
      ...fields
    }: Record<string, unknown> = { ...event };
    if (error !== undefined) fields.error = messageOf(error);
    if (error instanceof EarshotError) fields.code = error.code;
    logger[level](fields, name);
  };
}
