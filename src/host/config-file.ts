import { isUtf8 } from 'node:buffer';
import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseEnv } from 'node:util';
import { z } from 'zod';
import { EarshotError, failure, messageOf } from '../core/errors.js';
import { validate } from '../core/validate.js';
import type { ConfigExport, HostConfig } from './config.js';

const NAMES = ['mts', 'ts', 'mjs', 'js'].map((extension) => `earshot.config.${extension}`);

/** The config modules that `folder` has under the usual names. */
export const configsIn = (folder: string): string[] => NAMES.filter((name) => existsSync(join(folder, name)));

const hook = z.custom((value) => typeof value === 'function', 'expected a function').optional();

/** The framework checks the rest. */
const shape = z.looseObject(
  { onStart: hook, onStop: hook },
  'its default export must be the options, or a function that gives them',
);

/**
 * Loads a config module, or the one in a folder. The process moves to that folder and takes in its `.env` first, so
 * that a relative `storePath` means the same store from wherever the command is run.
 */
export async function loadConfig(given = '.'): Promise<HostConfig> {
  const file = locate(resolve(given));
  process.chdir(dirname(file));
  loadEnv(resolve('.env'));
  const config = await evaluate(file);
  validate(shape, config, 'invalid-option', `${file} is no config`);
  return config;
}

function locate(path: string): string {
  const found = statSync(path, { throwIfNoEntry: false });
  if (!found) throw new EarshotError('invalid-option', `There is no config at ${path}.`);
  if (!found.isDirectory()) return path;
  const [name, ...more] = configsIn(path);
  if (name && more.length === 0) return join(path, name);
  throw new EarshotError(
    'invalid-option',
    name
      ? `${path} has several configs: ${[name, ...more].join(', ')}. Name the one to use.`
      : `${path} has none of ${NAMES.join(', ')}. Run "earshot init", or name a config.`,
  );
}

/** `process.loadEnvFile` would take a byte-order mark for part of the first name, where decoding drops it. */
function loadEnv(file: string): void {
  // A folder of this name is somebody's Python environment.
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return;
  const bytes = readFileSync(file);
  if (!isUtf8(bytes)) throw new EarshotError('invalid-option', `${file} was not loaded. Save it as UTF-8.`);
  const variables = parseEnv(new TextDecoder().decode(bytes).replaceAll(/\r\n?/g, '\n'));
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
}

async function evaluate(file: string): Promise<HostConfig> {
  try {
    const { default: exported }: { default: ConfigExport } = await import(pathToFileURL(file).href);
    return await (typeof exported === 'function' ? exported() : exported);
  } catch (error) {
    throw failure('invalid-option', `${file} could not be loaded${lineOf(error, file)}`, error);
  }
}

/** No stack is shown, so this says where in the config the error arose, if Node knows. */
function lineOf(error: unknown, file: string): string {
  const stack = messageOf(error instanceof Error ? error.stack : '');
  const names = [pathToFileURL(file).href, file].map(RegExp.escape).join('|');
  const line = new RegExp(`(?:${names}):(\\d+)`).exec(stack)?.[1];
  return line ? ` (line ${line})` : '';
}
