import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BUDGET_MS, WORKERS } from './settings.js';

export default {
  mutate: ['src/{wake,agent,gate,channels}/**/*.ts'],
  plugins: ['./test/mutation/runner.js'],
  testRunner: 'bundle',
  testRunnerNodeArgs: ['--max-semi-space-size=64'],
  coverageAnalysis: 'perTest',
  concurrency: WORKERS,
  // The runner spots most hangs itself. This is for a loop outside the mutated code.
  timeoutMS: 10_000 + 4 * BUDGET_MS,
  timeoutFactor: 0,
  ignorePatterns: ['/*', '!/src', '!/test', '!/package.json', '/test/mutation'],
  disableTypeChecks: false,
  // Outside the project, where Vitest cannot find the copies of the tests.
  tempDirName: join(tmpdir(), 'earshot-mutation'),
  cleanTempDir: 'always',
  reporters: ['scout', 'progress-append-only', 'clear-text', 'html', 'json'],
  clearTextReporter: { reportTests: false, reportMutants: false },
  htmlReporter: { fileName: 'test/mutation/reports/index.html' },
  jsonReporter: { fileName: 'test/mutation/reports/report.json' },
};
