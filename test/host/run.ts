import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

const MAIN = fileURLToPath(new URL('../../src/host/main.ts', import.meta.url));

/** Runs the command in a process of its own, which inherits no variable that could name a database. */
export function earshot(args, { env = {}, flags = [] } = {}) {
  const child = spawn(process.execPath, ['--import', 'tsx', ...flags, MAIN, ...args], { env });
  onTestFinished(() => void child.kill('SIGKILL'));
  const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return Object.assign(
    ended.then(([stdout, stderr, [code]]) => ({ code, stdout, stderr })),
    { kill: (signal) => child.kill(signal) },
  );
}
