import { readdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { format } from 'node:util';
import { compileFunction } from 'node:vm';
import { buildSync } from 'esbuild';
import { TEST_FILES } from './settings.js';
import { isMutantActive } from './trial.js';

/** Packages are found from here, wherever the copy of the source is. */
const PROJECT = new URL('../../package.json', import.meta.url);

// Vitest's own `expect` and `vi` look for their worker's settings here.
globalThis.__vitest_worker__ = {
  config: { fakeTimers: { toFake: fakeable() } },
  ctx: {},
  metaEnv: process.env,
};
const { expect, vi } = await import('vitest');

function fakeable() {
  return ['Date', ...['Timeout', 'Interval', 'Immediate'].flatMap((kind) => [`set${kind}`, `clear${kind}`])];
}

/** Bundles the source with the test files that match. Each call of the result evaluates them afresh. */
export function bundle(pattern = TEST_FILES) {
  const files = readdirSync('test', { recursive: true })
    .map((file) => `test/${file}`)
    .filter((file) => pattern.test(file))
    .sort();
  const entries = files.map((file) => `${JSON.stringify(file)}: () => require('./${file}')`);
  const filename = resolve('bundle.cjs');
  const { outputFiles } = buildSync({
    stdin: { contents: `module.exports = { ${entries} };`, resolveDir: process.cwd() },
    alias: {
      earshot: './src/index.ts',
      'earshot/testing': './src/testing/index.ts',
      'earshot/postgres': './src/store/postgres/index.ts',
    },
    define: { 'import.meta.url': JSON.stringify(PROJECT), 'process.env.STORE': 'undefined' },
    banner: { js: "'use strict';" },
    supported: { 'dynamic-import': false },
    absWorkingDir: process.cwd(),
    bundle: true,
    packages: 'external',
    platform: 'node',
    target: 'node26',
    write: false,
  });
  const counting = outputFiles[0].text.replace(/stryMutAct_\w+\("(\d+)"\)/g, 'isMutantActive($1)');
  const plain = counting.replace(/stryCov_\w+\("[\d", ]+\)/g, '0');
  const compile = (code) => compileFunction(code, ['module', 'require', 'isMutantActive'], { filename });
  const withoutCoverage = compile(plain);
  const require = createRequire(PROJECT);

  return ({ coverage = false } = {}) => {
    const suite = new Suite();
    const module = {};
    const vitest = { ...suite.vitest, it: suite.vitest.test };
    const evaluate = coverage ? compile(counting) : withoutCoverage;
    evaluate(module, (name) => (name === 'vitest' ? vitest : require(name)), isMutantActive);
    for (const [file, load] of Object.entries(module.exports)) suite.vitest.describe(file, load);
    return suite;
  };
}

/** The part of Vitest that collects and runs tests, as far as ours use it. */
class Suite {
  /** By full name. */
  tests = new Map();
  #scope = { name: '', before: [], after: [] };
  #afterAll = [];
  #finishers = [];

  vitest = {
    expect,
    vi,
    describe: withTables((name, body) => {
      const outer = this.#scope;
      this.#scope = { name: `${outer.name}${name} > `, before: [...outer.before], after: [...outer.after] };
      body();
      this.#scope = outer;
    }),
    test: withTables((name, ...rest) => {
      const scope = this.#scope;
      const body = rest.find((each) => typeof each === 'function');
      let id = scope.name + name;
      while (this.tests.has(id)) id += '+';
      this.tests.set(id, () => this.#prepare(scope, body));
    }),
    beforeEach: (hook) => this.#scope.before.push(hook),
    afterEach: (hook) => this.#scope.after.unshift(hook),
    afterAll: (hook) => this.#afterAll.push(hook),
    onTestFinished: (hook) => this.#finishers.unshift(hook),
  };

  /** The two steps are apart, so that a test which hangs is still cleaned up after. */
  #prepare({ before, after }, body) {
    const finishers = [];
    this.#finishers = finishers;
    return {
      run: () => inTurn([...before, body]),
      cleanUp: () => inTurn([...after, ...finishers]),
    };
  }

  close() {
    return inTurn(this.#afterAll);
  }
}

async function inTurn(steps) {
  for (const step of steps) await step();
}

function withTables(declare) {
  const each = (rows) => (name, body) => {
    for (const row of rows) {
      const values = rows.every(Array.isArray) ? row : [row];
      const shown = values.slice(0, name.match(/%[sdijo]/g)?.length ?? 0);
      declare(format(name, ...shown).slice(0, 200), () => body(...values));
    }
  };
  return Object.assign(declare, { each, skipIf: (skip) => (skip ? withTables(() => {}) : declare) });
}
