import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

export const bin = (name) => join(root, 'node_modules/.bin', name);

/** Node as a child process. It inherits no variable, so a developer's own keys never reach it. */
export function node(args, cwd, env = {}) {
  const child = spawn(process.execPath, args, { cwd, env });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const exited = once(child, 'close').then(([code]) => ({ code, ...output }));

  /** The match of `pattern` in its output, once there is one. */
  async function printed(pattern) {
    while (!pattern.test(output.stdout)) {
      const ended = await Promise.race([once(child.stdout, 'data').then(() => undefined), exited]);
      if (ended) throw new Error(`It exited without printing ${pattern}:\n${ended.stdout}${ended.stderr}`);
    }
    return pattern.exec(output.stdout);
  }
  return { child, exited, printed };
}

async function firstExampleOf(page) {
  return /^```(?:js|ts)\r?\n(.*?)^```/ms.exec(await readFile(join(root, page), 'utf8'))[1];
}

/**
 * A user's project in a temporary folder: earshot, built from the source of this moment so that it is never stale,
 * the dependencies that it declares, the providers, the examples with the testing page's among them, and the README's
 * first example as `agent.mjs`.
 */
export async function createHost() {
  const folder = await mkdtemp(join(tmpdir(), 'earshot-host-'));
  const installed = join(folder, 'node_modules/earshot');
  await mkdir(installed, { recursive: true });
  for (const step of [
    [bin('tsup'), '--out-dir', join(installed, 'dist')],
    [bin('tsc'), '--noEmit', 'false', '--outDir', join(installed, 'dist/types')],
  ]) {
    const build = await node(step, root).exited;
    if (build.code !== 0) throw new Error(`The build failed:\n${build.stdout}${build.stderr}`);
  }

  await cp(join(root, 'package.json'), join(installed, 'package.json'));
  const { dependencies } = JSON.parse(await readFile(join(root, 'package.json'), 'utf8'));
  for (const name of [...Object.keys(dependencies), '@ai-sdk', 'vitest']) {
    const link = join(folder, 'node_modules', name);
    await mkdir(dirname(link), { recursive: true });
    await symlink(join(root, 'node_modules', name), link, 'junction');
  }

  await writeFile(join(folder, 'agent.mjs'), await firstExampleOf('README.md'));
  await writeFile(join(folder, 'package.json'), JSON.stringify({ type: 'module' }));
  await cp(join(root, 'docs/examples'), join(folder, 'examples'), { recursive: true });
  await writeFile(join(folder, 'examples/manual.test.ts'), await firstExampleOf('docs/testing.md'));
  return { folder, remove: () => rm(folder, { recursive: true }) };
}
