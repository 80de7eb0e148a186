import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { declareClassPlugin, declareValuePlugin, PluginKind } from '@stryker-mutator/api/plugin';
import { TestStatus } from '@stryker-mutator/api/test-runner';
import { History } from './history.js';
import { byVariety, likeliestFirst } from './order.js';
import { BASELINE, BUDGET_MS, HISTORY, LEFT_OUT, PLAN } from './settings.js';
import { bundle } from './suite.js';
import { activate, catchStrays, ownMs, trial } from './trial.js';

const idOf = (name) => createHash('sha1').update(name).digest('base64url').slice(0, 8);

/** Runs the tests in one warm process, where Vitest would import everything again for each mutant. */
class BundleRunner {
  #load;
  #suite;
  #history;
  #baseline;
  #spoiled = false;

  capabilities() {
    return { reloadEnvironment: true };
  }

  async init() {
    catchStrays();
    this.#load = bundle();
    this.#suite = this.#load();
  }

  async dryRun() {
    const suite = this.#load({ coverage: true });
    // Instrumented code counts here which mutants each test reaches.
    const stryker = globalThis.__stryker__;
    const tests = [];
    const costs = {};
    for (const [name, prepare] of suite.tests) {
      if (LEFT_OUT.test(name)) continue;
      const id = idOf(name);
      stryker.currentTestId = id;
      const { failure, ...cost } = await trial(prepare, []);
      const status = failure ? TestStatus.Failed : TestStatus.Success;
      tests.push({ id, name, status, failureMessage: failure, timeSpentMs: cost.ms });
      costs[id] = { name, ...cost };
    }
    await suite.close();

    const { mutantCoverage } = stryker;
    const coverage = mutantCoverage.perTest;
    const reach = {};
    for (const id of Object.values(coverage).flatMap(Object.keys)) reach[id] = (reach[id] ?? 0) + 1;
    const variety = byVariety({ costs, coverage });
    mkdirSync(dirname(BASELINE), { recursive: true });
    writeFileSync(BASELINE, JSON.stringify({ sandbox: process.cwd(), costs, coverage, reach, variety }));
    return { status: 'complete', tests, mutantCoverage };
  }

  async mutantRun({ activeMutant: mutant, testFilter, mutantActivation }) {
    if (this.#spoiled) process.exit(1);
    this.#history ??= new History(HISTORY);
    this.#baseline ??= JSON.parse(readFileSync(BASELINE, 'utf8'));
    const tests = likeliestFirst(mutant, testFilter ?? this.#baseline.variety, this.#baseline, this.#history);
    if (mutantActivation !== 'static') return this.#hunt(mutant, tests, this.#suite);
    let suite;
    try {
      activate([mutant]);
      suite = this.#load();
    } catch (error) {
      return { status: 'killed', killedBy: [], failureMessage: `On import: ${error}`, nrOfTests: 0 };
    } finally {
      activate([]);
    }
    return this.#hunt(mutant, tests, suite).finally(() => suite.close());
  }

  async #hunt(mutant, tests, suite) {
    const end = ownMs() + BUDGET_MS;
    const passed = [];
    for (const id of tests) {
      if (ownMs() > end) break;
      const cost = this.#baseline.costs[id];
      if (!suite.tests.has(cost.name)) continue;
      const passesAlone = async () => !(await trial(this.#suite.tests.get(cost.name), [], cost)).failure;
      const marker = `${mutant.id}.${id}.spoils`;
      const spoils = existsSync(marker);
      if (spoils && !(await passesAlone())) continue;

      const { failure } = await trial(suite.tests.get(cost.name), [mutant], cost);
      if (!failure) {
        passed.push(id);
        continue;
      }
      // A failure is a kill only if the test passes without the mutant. If it does not, something that a mutant
      // started is still running. Stryker then tries again in a new process, which makes that check first.
      if (!spoils && !(await passesAlone())) {
        writeFileSync(marker, '');
        process.exit(1);
      }
      this.#spoiled = spoils;
      this.#history.note(mutant, passed, id);
      return { status: 'killed', killedBy: [id], failureMessage: failure, nrOfTests: passed.length + 1 };
    }
    this.#history.note(mutant, passed);
    return { status: 'survived', nrOfTests: passed.length };
  }

  async dispose() {
    await this.#suite?.close();
  }
}

/** Only a reporter sees all the mutants before the first is run, so the scout starts from one. */
const scout = {
  onMutationTestingPlanReady({ mutantPlans }) {
    if (process.env.SCOUT === 'no') return;
    const mutants = mutantPlans.map(({ mutant }) => ({ ...mutant, coveredBy: undefined }));
    writeFileSync(PLAN, JSON.stringify(mutants));
    const scouts = fileURLToPath(new URL('scouts.js', import.meta.url));
    spawnSync(process.execPath, ['--max-semi-space-size=64', scouts], { stdio: 'inherit' });
  },
};

export const strykerPlugins = [
  declareClassPlugin(PluginKind.TestRunner, 'bundle', BundleRunner),
  declareValuePlugin(PluginKind.Reporter, 'scout', scout),
];
