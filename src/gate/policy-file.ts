import { readFileSync, statSync, unwatchFile, watchFile } from 'node:fs';
import { resolve } from 'node:path';
import { EarshotError, messageOf } from '../core/errors.js';
import type { GateMemory } from './memory.js';
import { parsePolicies } from './parse-policies.js';
import type { PolicySet } from './policy.js';

const LARGEST = 1024 * 1024;

/** The file belongs to no agent. */
const NO_AGENT = '';

/** A file of policies that an operator edits while the host runs. While it is broken, the last good ones apply. */
export class PolicyFile {
  readonly #path: string;
  readonly #memory: GateMemory;
  readonly #report: (error: Error) => void;
  readonly #onChange = () => this.#refresh();
  /** What the last read gave, so that each version is parsed, and each fault reported, once. */
  #last: Buffer | string | undefined;
  /** The last good version that this process read. */
  #good: PolicySet | undefined;
  #fresh = false;

  constructor(path: string, memory: GateMemory, report: (error: Error) => void) {
    this.#path = resolve(path);
    this.#memory = memory;
    this.#report = report;
  }

  /** The file is read again for each tick's writes, so that an edit holds from the very next message. */
  get current(): PolicySet {
    if (!this.#fresh) {
      this.#fresh = true;
      queueMicrotask(() => {
        this.#fresh = false;
      });
      this.#refresh();
    }
    return this.#good ?? this.#lastGood ?? {};
  }

  /** Throws if the file is broken and never was good. From then on a broken edit is reported, messages or not. */
  start(): void {
    const fault = this.#read();
    this.#remember();
    if (fault && !this.#lastGood)
      throw new EarshotError('invalid-option', `The gate has no policies to start with. ${fault}`);
    // Nobody listens yet, so the next read reports it.
    if (fault) this.#last = undefined;
    watchFile(this.#path, { interval: 1000, persistent: false }, this.#onChange);
  }

  stop(): void {
    unwatchFile(this.#path, this.#onChange);
  }

  get #lastGood(): PolicySet | undefined {
    return this.#memory.all(NO_AGENT).get('file') as PolicySet | undefined;
  }

  #refresh(): void {
    const fault = this.#read();
    this.#remember();
    if (fault)
      this.#report(new EarshotError('gate-failed', `The gate keeps its last good policies. ${fault}`));
  }

  /** A failed commit takes it out of the memory again. */
  #remember(): void {
    if (this.#good && this.#good !== this.#lastGood) this.#memory.set(NO_AGENT, 'file', this.#good);
  }

  /** Returns what is wrong, if that is news. */
  #read(): string | undefined {
    let bytes: Buffer;
    let text: string;
    try {
      if (statSync(this.#path).size > LARGEST) throw new Error(`it is over ${LARGEST} bytes`);
      bytes = readFileSync(this.#path);
      if (this.#last instanceof Buffer && bytes.equals(this.#last)) return undefined;
      text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
    } catch (error) {
      const fault = `${this.#path} cannot be read as UTF-8 text: ${messageOf(error)}`;
      const news = fault !== this.#last;
      this.#last = fault;
      return news ? fault : undefined;
    }
    this.#last = bytes;
    const parsed = parsePolicies(text);
    if (!parsed.set) return `${this.#path}, line ${parsed.line}: ${parsed.problem}`;
    this.#good = parsed.set;
    return undefined;
  }
}
