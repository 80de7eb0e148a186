import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'tsup';
import { afterAll, beforeAll } from 'vitest';

const local = (path: string | URL) => fileURLToPath(new URL(path, import.meta.url));

/** Builds a test file's child program. One small file starts several times faster than the sources. */
export function bundled(entry: URL) {
  let root: string;
  beforeAll(async () => {
    root = mkdtempSync(join(tmpdir(), 'earshot-child-'));
    symlinkSync(local('../../node_modules'), join(root, 'node_modules'), 'junction');
    await build({
      config: false,
      entry: { child: local(entry) },
      outDir: root,
      outExtension: () => ({ js: '.mjs' }),
      format: 'esm',
      noExternal: [/^(earshot|zod|tokenx|eventemitter3)/],
      esbuildOptions(options) {
        options.alias = {
          earshot: local('../../src/index.ts'),
          'earshot/testing': local('../../src/testing/index.ts'),
        };
      },
      silent: true,
    });
  }, 60_000);
  afterAll(() => rmSync(root, { recursive: true }));
  return { program: () => join(root, 'child.mjs'), newFolder: () => mkdtempSync(join(root, 'run-')) };
}
