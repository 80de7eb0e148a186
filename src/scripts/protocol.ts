import type { Limits } from '../core/limits.js';

export type ScriptLimits = Pick<Limits, Extract<keyof Limits, `script${string}`>>;

export interface Program {
  code: string;
  /** The names that `tools` lists. Whether a call is allowed is decided outside the sandbox. */
  tools: readonly string[];
  limits: ScriptLimits;
}

/** The limits that end a script which reaches them. */
export type FatalLimit = 'scriptMemoryBytes' | 'scriptCpuMs' | 'scriptMs' | 'scriptCalls';

/** How a script came to its end. `value`, `error` and `line` are the script's own word. */
export type Ending =
  | { kind: 'returned'; value: string }
  | { kind: 'threw'; error: string; line?: number }
  /** It awaits a promise that nothing is left to settle. */
  | { kind: 'stuck' }
  | { kind: 'limit'; limit: FatalLimit }
  | { kind: 'crashed'; error: string }
  | { kind: 'cancelled' }
  /** The host has erased the call that started it. */
  | { kind: 'erased' }
  | { kind: 'cut' };

/** What a call or a wait came to: the JSON of its value, or of the message to throw. */
export interface Answer {
  ok: boolean;
  json: string;
}

export type Order = { type: 'start'; program: Program } | { type: 'answer'; id: number; answer: Answer };

/** `now` is the time by the runtime's clock, which is what the script's `Date` tells. */
export type ToThread = Order & { now: number };

/** Each order to a running script is followed by one `waiting` or by `ended`. */
export type FromThread =
  | { type: 'started' }
  | { type: 'call'; id: number; name: string; input: string }
  | { type: 'timer'; id: number; ms: number }
  | { type: 'output'; text: string }
  | { type: 'waiting' }
  | { type: 'ended'; ending: Ending; reusable: boolean };

/** All that leads out of the interpreter. Text crosses as JSON, since a C string would end at a NUL. */
export interface Exits {
  call(name: string, input: string): number;
  timer(ms: number): number;
  print(text: string): void;
  returned(value: string): void;
  threw(error: string, stack: string): void;
}

/** All that leads into it. */
export interface Entrances {
  run(main: () => Promise<unknown>): void;
  fail(error: unknown): void;
  answer(id: number, ok: boolean, json: string): void;
}
