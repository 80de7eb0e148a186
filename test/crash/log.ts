import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** One life of the child. */
export interface Plan {
  folder: string;
  /** Messages come in waves: the next begins during a tool call, or when the agent is idle. */
  waves: { number: number; room: string }[][];
  /** API input, asked one after another while the messages come. */
  asks?: { number: number; conversation?: string }[];
  honoursKey: boolean;
  /** The model, the tool and the server each take a few milliseconds. */
  slow: boolean;
  /** The child kills itself at the step with this number, counted from 1, or at the first with this name. */
  dieAt?: number | string;
}

/** What the world outside the process has seen. */
export type Entry =
  | { kind: 'step'; name: string }
  | { kind: 'acknowledged'; number: number }
  | { kind: 'tool'; questions: number[] }
  | { kind: 'post'; room: string; text: string; key: string }
  | { kind: 'reply'; number: number; text: string }
  | { kind: 'draft'; reason: string; text: string }
  | { kind: 'problem'; message: string };

const pathIn = (folder: string) => join(folder, 'log.jsonl');

/**
 * One write, which has reached the operating system when it returns and so outlives the process. A kill can cut it
 * between two pages, so each entry begins a line of its own and has a mark at its end.
 */
export function append(folder: string, entry: Entry): void {
  appendFileSync(pathIn(folder), `\n${JSON.stringify(entry)}\t`);
}

export function read<Kind extends Entry['kind']>(
  folder: string,
  kind: Kind,
): Extract<Entry, { kind: Kind }>[] {
  return readFileSync(pathIn(folder), { encoding: 'utf8', flag: 'a+' })
    .split('\n')
    .flatMap((line) => (line.endsWith('\t') ? JSON.parse(line) : []))
    .filter((entry) => entry.kind === kind);
}
