import type { ScriptResult } from '../agent/state.js';
import { head, plural, quoted } from '../core/text.js';
import type { Ending, FatalLimit, Program, ScriptLimits } from './protocol.js';

/** What a script has done so far. */
export interface Trace {
  output: string;
  calls: number;
  failedCalls: number;
  openCalls: number;
}

const REACHED: Record<FatalLimit, (limit: number) => string> = {
  scriptMemoryBytes: (bytes) => `it ran out of memory (${Math.round(bytes / 2 ** 20)} MB). Hold less at once`,
  scriptCpuMs: (ms) => `it computed for more than ${ms / 1000} s. Look for an endless loop, or do less`,
  scriptMs: (ms) => `it ran for more than ${ms / 1000} s. For a longer wait, set a schedule`,
  scriptCalls: (calls) => `it made more than ${calls} tool calls and waits. Split the work`,
};

export const cutResult = (id: string): ScriptResult => ({
  status: 'cut',
  text: `Script ${id} was cut short by a restart, and is not run again. Its tool calls so far may have taken effect.`,
});

export const erasedResult = (id: string, { status }: ScriptResult): ScriptResult => ({
  status,
  text: `Script ${id} has ended, and the host has erased its output.`,
});

/** The runtime's own words come first, so that nothing which the script wrote can be taken for them. */
export function resultOf(id: string, ending: Ending, trace: Trace, { code, limits }: Program): ScriptResult {
  const result = (status: ScriptResult['status'], headline: string, last = '') => ({
    status,
    text: lines(`Script ${id} ${headline}.${callsOf(trace)}`, section('Output', trace.output, limits), last),
  });
  switch (ending.kind) {
    case 'returned':
      return result('finished', 'finished', section('Returned', ending.value, limits));
    case 'threw':
      return result('failed', `failed${placeOf(ending.line, code)}`, section('Error', ending.error, limits));
    case 'stuck':
      return result('failed', 'failed: it awaits a promise that nothing can settle');
    case 'limit':
      return result('failed', `was ended, because ${REACHED[ending.limit](limits[ending.limit])}`);
    case 'crashed':
      return result('failed', `failed, because its sandbox broke: ${quoted(ending.error, 300)}`);
    case 'cancelled':
      return result('cancelled', 'was cancelled');
    case 'erased':
      return {
        status: 'cancelled',
        text: `Script ${id} was cancelled, because the host erased the call that started it.${callsOf(trace)}`,
      };
    case 'cut':
      return cutResult(id);
  }
}

export const progressOf = (headline: string, { output }: Trace, limits: ScriptLimits): string =>
  lines(headline, section('Output so far', output, limits));

function placeOf(line: number | undefined, code: string): string {
  if (line === undefined) return '';
  // A bracket that is never closed is missed only after the last line.
  const upTo = code.trimEnd().split('\n', line);
  return ` at line ${upTo.length}, ${quoted(upTo.at(-1)?.trim() ?? '', 200)}`;
}

/** A script can swallow an error or fail halfway, and the model has to know what was done all the same. */
function callsOf({ calls, failedCalls, openCalls }: Trace): string {
  if (calls === 0) return '';
  const failed = failedCalls > 0 ? `, of which ${failedCalls} failed` : '';
  const open = openCalls > 0 ? ` ${openCalls} had not finished, and may have taken effect.` : '';
  return ` It made ${plural(calls, 'tool call')}${failed}.${open}`;
}

function section(title: string, text: string, { scriptOutputChars: most }: ScriptLimits): string {
  const cut = text.length > most ? `, cut to its first ${most} characters` : '';
  return text && `${title}${cut}:\n${head(text, most)}`;
}

const lines = (...parts: string[]) => parts.filter(Boolean).join('\n').toWellFormed();
