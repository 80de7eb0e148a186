import { termsOf } from '../../core/search.js';

export { STAGING } from '../../core/scopes.js';

export const json = (value: unknown): string => JSON.stringify(value);

/** A bound as a `bigint`, which has no infinity. */
export const whole = (bound: number): number =>
  Math.trunc(Math.max(Number.MIN_SAFE_INTEGER, Math.min(bound, Number.MAX_SAFE_INTEGER)));

export const terms = (text: string): string => [...termsOf(text)].join(' ');

export const quoteName = (name: string): string => `"${name.replaceAll('"', '""')}"`;

/** In this form a literal reads the same with any `standard_conforming_strings`. */
export const quoteText = (text: string): string => `E'${text.replace(/['\\]/g, '$&$&')}'`;
