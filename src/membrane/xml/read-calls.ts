import { quoted } from '../../core/text.js';
import { CDATA, defuse, NAMESPACE, nextTag, unescapeName } from './markup.js';

interface WrittenCall {
  name: string;
  parameters: Map<string, string>;
}

export type Reading = { calls: WrittenCall[] } | { problem: string };

const tag = (source: string) => new RegExp(`\\s*${source}`, 'iy');
const named = (name: string) =>
  tag(`<${NAMESPACE}${name}\\s+name\\s*=\\s*(?:"([^"<]*)"|'([^'<]*)')\\s*(/?)>`);
const closing = (name: string) => tag(`</${NAMESPACE}${name}\\s*>`);

const BLOCK = tag(`<${NAMESPACE}function_calls\\s*>`);
const INVOKE = named('invoke');
const PARAMETER = named('parameter');
const BLOCK_END = closing('function_calls');
const INVOKE_END = closing('invoke');
const PARAMETER_END = closing('parameter');
const CDATA_START = tag('<!\\[CDATA\\[');

/** A problem is shown among results, where the only live tags are those that we wrote. */
const excerpt = (text: string) => defuse(quoted(text, 40));

class Malformed extends Error {}

/**
 * Every call of the blocks that `markup` begins with, or none and the first thing that is wrong.
 * What follows the blocks was written without their results, so it is not read.
 */
export function readCalls(markup: string): Reading {
  try {
    return { calls: new Reader(markup).blocks() };
  } catch (error) {
    if (error instanceof Malformed) return { problem: error.message };
    throw error;
  }
}

/** Only ever moves forward. */
class Reader {
  readonly #text: string;
  #at = 0;

  constructor(text: string) {
    this.#text = text;
  }

  blocks(): WrittenCall[] {
    const calls: WrittenCall[] = [];
    while (this.#take(BLOCK)) {
      do calls.push(this.#call());
      while (!this.#take(BLOCK_END));
    }
    const at = this.#at;
    if (calls.length > 0 && !this.#take(INVOKE)) return calls;
    this.#at = at;
    throw this.#expected('<function_calls>');
  }

  #call(): WrittenCall {
    const invoke = this.#open(INVOKE, '<invoke name="…">, or </function_calls> after the last call');
    const parameters = new Map<string, string>();
    while (!invoke.empty && !this.#take(INVOKE_END)) {
      const { name, empty } = this.#open(PARAMETER, '<parameter name="…"> or </invoke>');
      if (parameters.has(name)) throw new Malformed(`The parameter ${excerpt(name)} is given twice.`);
      parameters.set(name, empty ? '' : this.#value());
    }
    return { name: invoke.name, parameters };
  }

  #open(pattern: RegExp, expected: string): { name: string; empty: boolean } {
    const found = this.#take(pattern);
    if (!found) throw this.#expected(expected);
    return { name: unescapeName(found[1] ?? found[2] ?? ''), empty: found[3] === '/' };
  }

  /** A plain value ends at any tag, so that a missing `</parameter>` cannot swallow the next parameter. */
  #value(): string {
    const value = this.#sections() ?? this.#upTo(nextTag(this.#text, this.#at));
    if (this.#take(PARAMETER_END)) return value;
    throw this.#expected(
      '</parameter>',
      ` A value that holds such tags goes in ${CDATA.open}…${CDATA.close}.`,
    );
  }

  #sections(): string | undefined {
    let value: string | undefined;
    while (this.#take(CDATA_START)) {
      value = (value ?? '') + this.#upTo(this.#text.indexOf(CDATA.close, this.#at));
      if (this.#at === this.#text.length) throw this.#expected(CDATA.close);
      this.#at += CDATA.close.length;
    }
    return value;
  }

  #upTo(end: number): string {
    const from = this.#at;
    this.#at = end < 0 ? this.#text.length : end;
    return this.#text.slice(from, this.#at);
  }

  #take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.#text);
    if (found) this.#at = pattern.lastIndex;
    return found;
  }

  #expected(what: string, advice = ''): Malformed {
    const rest = this.#text.slice(this.#at).trim();
    return new Malformed(
      `Expected ${what}, but ${rest ? `found ${excerpt(rest)}.${advice}` : 'your response ended.'}`,
    );
  }
}
