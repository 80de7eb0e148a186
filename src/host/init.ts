import { mkdirSync, writeFileSync } from 'node:fs';
import { findPackageJSON } from 'node:module';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { failure } from '../core/errors.js';
import { type Command, UsageError } from './command.js';
import { configsIn } from './config-file.js';
import { CONFIG_NAME, FILES, SECRETS } from './init-files.js';

export const init: Command = {
  summary: 'Write a small working host',
  help: `Usage: earshot init [folder] [--json]

Writes ${Object.keys(FILES).join(', ')} into [folder]
(default: this one). A file that is already there is left as it is.

Options:
  --json  Print the folder, and the files written and kept, as JSON`,

  async run(args, { print }) {
    const { values, positionals } = parseArgs({
      args,
      allowPositionals: true,
      options: { json: { type: 'boolean' } },
    });
    if (positionals.length > 1) throw new UsageError('Name one folder at most.');
    const folder = resolve(positionals[0] ?? '.');
    const { written, kept } = writeHost(folder);
    if (values.json) return print(JSON.stringify({ folder, written, kept }));

    for (const name of written) print(`Wrote ${name}`);
    for (const name of kept) print(`Kept  ${name}, which was already there`);
    if (kept.includes('.gitignore')) print(`See that .gitignore lists ${SECRETS.join(' and ')}`);
    const where = folder === process.cwd() ? '' : `, in ${folder}`;
    print(`\nNext${where}${isInstalled(folder) ? '' : ', install earshot and then'}:
  npx --no earshot run    starts the agent and its inspector
  npx --no earshot chat   only talks to it
It has a stand-in model until you name a real one. .env.example says how.`);
  },
};

function writeHost(folder: string): { written: string[]; kept: string[] } {
  // A config under another of its names counts too, since `run` would not choose between two.
  const kept = configsIn(folder);
  const wanted = Object.entries(FILES).filter(([name]) => name !== CONFIG_NAME || kept.length === 0);
  const written: string[] = [];
  try {
    mkdirSync(folder, { recursive: true });
    for (const [name, text] of wanted) (create(join(folder, name), text) ? written : kept).push(name);
  } catch (error) {
    throw failure('invalid-input', `The host could not be written to the folder ${folder}`, error);
  }
  return { written, kept };
}

function create(file: string, text: string): boolean {
  try {
    writeFileSync(file, text, { flag: 'wx' });
    return true;
  } catch (error) {
    if (error instanceof Error && 'code' in error && error.code === 'EEXIST') return false;
    throw error;
  }
}

function isInstalled(folder: string): boolean {
  try {
    return findPackageJSON('earshot', join(folder, CONFIG_NAME)) !== undefined;
  } catch {
    return false;
  }
}
