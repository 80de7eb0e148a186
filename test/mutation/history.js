import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { basename } from 'node:path';

/** What earlier runs found. It only orders the tests: every kill is made again. */
export class History {
  #file;
  #mutants = new Map();
  #killersIn = new Map();

  constructor(file) {
    this.#file = file;
    const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
    for (const line of lines.filter(Boolean)) this.#learn(JSON.parse(line));
  }

  /** The test that last killed it, and those that it has passed. */
  of(mutant) {
    return this.#about(keyOf(mutant));
  }

  /** The tests that have killed others in its file, latest first. */
  killersNear({ fileName }) {
    return [...(this.#killersIn.get(basename(fileName)) ?? [])].reverse();
  }

  note(mutant, passed, killer) {
    const entry = { file: basename(mutant.fileName), key: keyOf(mutant), passed, killer };
    appendFileSync(this.#file, `${JSON.stringify(entry)}\n`);
    this.#learn(entry);
  }

  #learn({ file, key, passed, killer }) {
    const about = this.#about(key);
    for (const test of passed) about.passed.add(test);
    about.killer = killer;
    if (!killer) return;
    const killers = this.#killersIn.get(file) ?? new Set();
    killers.delete(killer);
    this.#killersIn.set(file, killers.add(killer));
  }

  #about(key) {
    if (!this.#mutants.has(key)) this.#mutants.set(key, { passed: new Set() });
    return this.#mutants.get(key);
  }
}

/** By the text of its line, so that an edit elsewhere in the file does not make it a new mutant. */
function keyOf({ fileName, location: { start, end }, replacement }) {
  const line = readFileSync(fileName, 'utf8').split('\n')[start.line];
  return JSON.stringify([basename(fileName), line, start.column, end.column, replacement]);
}
