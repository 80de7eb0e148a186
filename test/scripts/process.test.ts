import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'tsup';
import { afterAll, beforeAll, expect, test } from 'vitest';

const local = (path) => fileURLToPath(new URL(path, import.meta.url));
let root: string;

// As a host would bundle it: one file, with nothing of the package beside it.
beforeAll(async () => {
  root = mkdtempSync(join(tmpdir(), 'earshot-scripts-'));
  symlinkSync(local('../../node_modules'), join(root, 'node_modules'), 'junction');
  await build({
    config: false,
    entry: { host: local('host.ts') },
    outDir: root,
    outExtension: () => ({ js: '.mjs' }),
    format: 'esm',
    keepNames: true,
    noExternal: [/^earshot/],
    esbuildOptions(options) {
      options.alias = { earshot: local('../../src/index.ts') };
    },
    silent: true,
  });
}, 60_000);

afterAll(() => rmSync(root, { recursive: true }));

async function host(ending) {
  const run = promisify(execFile)(process.execPath, [join(root, 'host.mjs'), ending], { timeout: 15_000 });
  return JSON.parse((await run).stdout);
}

test('a bundled host starts a thread on first use, uses it again, and can exit with it idle', async () => {
  expect(await host('leave')).toEqual({ before: 0, results: ['finished', 'finished'], after: 1 });
});

test('stop leaves no thread, busy or idle', async () => {
  expect(await host('stop')).toMatchObject({ after: 2, stopped: 0 });
});
