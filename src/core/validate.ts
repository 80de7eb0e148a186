import type { z } from 'zod';
import { EarshotError, type ErrorCode } from './errors.js';
import { abridge } from './text.js';

/** The first few faults, each with the path of its field, on one line. */
export function describeIssues(error: z.ZodError, most = 5): string {
  const faults = error.issues.slice(0, most).map(({ path, message }) => {
    const field = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`)).join('');
    return abridge(field ? `${field.replace(/^\./, '')}: ${message}` : message, 400);
  });
  return faults.join('; ');
}

/** Parses `value`, or throws an error that begins with `refusal` and names the faults. */
export function validate<T>(schema: z.ZodType<T>, value: unknown, code: ErrorCode, refusal: string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  throw new EarshotError(code, `${refusal}: ${describeIssues(parsed.error)}`);
}
