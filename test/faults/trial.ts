import { execFile } from 'node:child_process';
import { rmSync } from 'node:fs';
import { promisify } from 'node:util';
import { bundled } from '../crash/bundle.js';

/** Gives a function that runs one trial of `entry` in a process of its own, which must then end by itself. */
export function trialsOf(entry: URL, timeout: number) {
  const { program, newFolder } = bundled(entry);
  return async (name: string, flags: string[] = []) => {
    const folder = newFolder();
    const { stdout, stderr } = await promisify(execFile)(
      process.execPath,
      [...flags, program(), name, folder],
      {
        timeout,
      },
    ).finally(() => rmSync(folder, { recursive: true }));
    return { figures: JSON.parse(stdout), stderr };
  };
}
