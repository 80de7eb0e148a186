import { randomBytes } from 'node:crypto';

let prefix: string | undefined;
let count = 0;

/** Unique across processes and stores. One process's ids sort together, which keeps a store's index compact. */
export function newId(): string {
  prefix ??= randomBytes(9).toString('base64url');
  return prefix + (count++).toString(36).padStart(5, '0');
}
