import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { bundled } from '../crash/bundle.js';

const { program } = bundled(new URL('no-descriptors.ts', import.meta.url));

test.skipIf(process.platform === 'win32')('an error is logged even when no file can be opened', () => {
  const command = ['-c', 'ulimit -n 100 && exec "$0" "$1"', process.execPath, program()];
  const { status, stdout, stderr } = spawnSync('sh', command, { encoding: 'utf8' });

  expect({ status, stdout }, stderr).toEqual({ status: 0, stdout: 'turn-failed\n' });
  expect(JSON.parse(stderr)).toMatchObject({ msg: 'error', code: 'turn-failed' });
});
