import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

const MAIN = fileURLToPath(new URL('../../src/host/main.ts', import.meta.url));

/** Runs the command in a process of its own, which inherits no variable that could name a database. */
export function earshot(args, { env = {}, flags = [] } = {}) {
  const child = spawn(process.execPath, ['--import', 'tsx', ...flags, MAIN, ...args], { env });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of Object.keys(output))
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  return Object.assign(
    once(child, 'close').then(([code]) => ({ code, ...output })),
    { child, kill: (signal) => child.kill(signal) },
  );
}
