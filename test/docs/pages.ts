import { readFileSync } from 'node:fs';
import { join } from 'node:path';

export const root = join(import.meta.dirname, '../..');

export const read = (path) => readFileSync(join(root, path), 'utf8').replaceAll('\r\n', '\n');

/** A page without its blocks of code, in which a `#` is no heading and brackets are no link. */
export const proseOf = (path) => read(path).replace(/^ *```.*?^ *```/gms, '');

export const groups = (text, pattern) => [...text.matchAll(pattern)].map(([, group]) => group);
