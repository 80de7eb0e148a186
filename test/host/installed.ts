import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { root } from '../examples/host.js';

const exec = promisify(execFile);

const SOURCES = ['src', '.ci', 'package.json', 'tsconfig.json', 'tsup.config.ts', 'README.md', 'LICENSE'];

/**
 * A folder with the tarball of this moment's source installed, and nothing else. The dependencies are copied as the
 * lock file lists them, so that no registry is needed.
 */
export async function installTarball() {
  const top = mkdtempSync(join(tmpdir(), 'earshot-installed-'));
  const [source, folder] = [join(top, 'source'), join(top, 'user')];
  for (const name of SOURCES) cpSync(join(root, name), join(source, name), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(source, 'node_modules'), 'junction');
  const [{ filename, files }] = JSON.parse((await exec('npm', ['pack', '--json'], { cwd: source })).stdout);

  const installed = join(folder, 'node_modules/earshot');
  mkdirSync(installed, { recursive: true });
  await exec('tar', ['-xzf', join(source, filename), '--strip-components=1', '-C', installed]);
  const { packages } = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8'));
  for (const [path, { dev }] of Object.entries(packages))
    if (path && !dev && existsSync(join(root, path)))
      cpSync(join(root, path), join(folder, path), { recursive: true });

  const manifest = JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'));
  return {
    folder,
    manifest,
    files: files.map(({ path }) => path),
    command: join(installed, manifest.bin.earshot),
    /** Installs more packages, until the function that it returns is called. */
    add(...names) {
      const links = names.map((name) => join(folder, 'node_modules', name));
      for (const [index, link] of links.entries()) {
        mkdirSync(join(link, '..'), { recursive: true });
        symlinkSync(join(root, 'node_modules', names[index]), link, 'junction');
      }
      return () => {
        for (const link of links) rmSync(link);
      };
    },
    remove: () => rmSync(top, { recursive: true }),
  };
}
