import { execFileSync, execSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import type { Benchmark, Report } from './frame.js';
import { Child } from './peers/child-process.js';

const FOLDER = new URL('peers/', import.meta.url);
const PARTS = new Map([
  ['turn', 'turn/index.ts'],
  ['import', 'import.ts'],
  ['requests', 'requests/index.ts'],
]);

/** Installs the peers, unless they were installed from the same lock file. */
function install(): void {
  const lock = readFileSync(new URL('package-lock.json', FOLDER), 'utf8');
  const installed = new URL('node_modules/.installed-lock', FOLDER);
  if (existsSync(installed) && readFileSync(installed, 'utf8') === lock) return;
  execSync('npm ci --ignore-scripts --no-audit --no-fund --loglevel error', {
    cwd: FOLDER,
    stdio: ['ignore', 2, 2],
  });
  writeFileSync(installed, lock);
}

export default {
  title: 'Beside the peers',
  options: ['part'],
  async run(options) {
    const { part } = options;
    if (part && !PARTS.has(part))
      throw new Error(`No part is called "${part}". Parts: ${[...PARTS.keys()].join(', ')}.`);
    install();
    execFileSync(process.execPath, ['link.ts'], { cwd: FOLDER });
    const report = { output: [] as string[], violations: [] as string[] };
    for (const [name, file] of PARTS) {
      if (part && part !== name) continue;
      const execArgv = ['--import', import.meta.resolve('tsx')];
      const child = new Child<typeof options, Report>(new URL('main.ts', FOLDER), [file], {
        execArgv,
      });
      const { output, violations = [] } = await child.ask(options).finally(() => child.stop());
      report.output.push(...output);
      report.violations.push(...violations);
    }
    return report;
  },
} satisfies Benchmark;
