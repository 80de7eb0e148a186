import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { bin, node, root } from '../examples/host.js';
import { installTarball } from './installed.js';

vi.setConfig({ testTimeout: 120_000, hookTimeout: 240_000 });

let user: Awaited<ReturnType<typeof installTarball>>;
let entries: string[];

beforeAll(async () => {
  user = await installTarball();
  entries = Object.keys(user.manifest.exports)
    .filter((path) => path !== './package.json')
    .map((path) => `earshot${path.slice(1)}`);
  return user.remove;
});

const QUIET = { code: 0, stdout: '', stderr: '' };

const FLAGS = '--noEmit --strict --skipLibCheck false --module nodenext'.split(' ');

const typeCheck = (...files) => node([bin('tsc'), ...FLAGS, ...files], user.folder).exited;

const requireEach = (names) =>
  node(
    ['-e', `for (const name of ${JSON.stringify(names)}) assert.ok(Object.keys(require(name)).length, name)`],
    user.folder,
  ).exited;

test('require gives every entry, once the optional peers are there', async () => {
  onTestFinished(user.add(...Object.keys(user.manifest.peerDependencies)));
  expect(await requireEach(entries)).toEqual(QUIET);
});

test('the entries for a first host need no peer', async () => {
  const names = ['', '/config', '/terminal', '/inspector', '/testing'].map((path) => `earshot${path}`);
  expect(await requireEach(names)).toEqual(QUIET);
});

test('the declarations and the config of init pass a check of libraries, with nothing else installed', async () => {
  const free = entries.filter((name) => name !== 'earshot/otel');
  const all = free.map((name, index) => `export * as entry${index} from '${name}';`).join('\n');
  writeFileSync(join(user.folder, 'all.mts'), all);
  writeFileSync(join(user.folder, 'one.cts'), "export { AgentFramework } from 'earshot';");
  writeFileSync(
    join(user.folder, 'wrong.mts'),
    `import { defineConfig } from 'earshot/config';
    // @ts-expect-error
    defineConfig({ agents: [], storPath: 'data' });
    // @ts-expect-error
    defineConfig(async () => ({ agents: 'helper' }));
    defineConfig(async () => ({ agents: [], onStart: (framework) => framework.pause('helper') }));`,
  );
  await node([user.command, 'init'], user.folder).exited;

  expect(await typeCheck('all.mts', 'one.cts', 'wrong.mts', 'earshot.config.mts')).toEqual(QUIET);
});

test('the declarations of earshot/otel need only the peer that it traces with', async () => {
  onTestFinished(user.add('@opentelemetry/api'));
  writeFileSync(join(user.folder, 'otel.mts'), "export * from 'earshot/otel';");
  expect(await typeCheck('otel.mts')).toEqual(QUIET);
});

test('the tarball holds the build, without the declarations of inner parts', () => {
  expect(user.files.filter((path) => !path.startsWith('dist/')).sort()).toEqual([
    'LICENSE',
    'README.md',
    'package.json',
  ]);
  expect(user.files.filter((path) => /\.map$|(?<!\.d)\.tsx?$/.test(path))).toEqual([]);
  expect(user.files).toContain('dist/types/framework.d.ts');
  expect(user.files).not.toContain('dist/types/host/main.d.ts');
});

test('the tarball has no script that npm would run, or warn of, as it installs', () => {
  const scripts = Object.keys(user.manifest.scripts);
  expect(scripts.filter((name) => /^((pre|post)?install|prepare)$/.test(name))).toEqual([]);
});

test('the lock file has the command and the peers', () => {
  const { packages } = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8'));
  expect(packages[''].bin).toEqual(user.manifest.bin);
  expect(packages[''].peerDependencies).toEqual(user.manifest.peerDependencies);
});
