import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../store/helpers.js';
import { earshot } from './run.js';

/** No test here gets as far as connecting. */
const URL = 'postgres://ada:hunter2@127.0.0.1:1/chat';

test.each([
  [['--help'], /move +Copy a SQLite store.*Exit codes/s],
  [['move', 'data', '-h'], /^Usage: earshot move.*--schema/s],
])('%j prints help', async (args, help) => {
  expect(await earshot(args)).toEqual({ code: 0, stdout: expect.stringMatching(help), stderr: '' });
});

test.each([
  ['no command', [], 'Usage: earshot <command>'],
  ['an unknown command', [URL], 'There is no such command'],
  ['no folder', ['move', '--to', URL], 'Name one folder'],
  ['a URL with no --to', ['move', 'data', URL], 'give the database with --to'],
  ['a URL for the folder', ['move', URL, '--to', URL], 'give the database with --to'],
  ['a URL for the schema', ['move', 'data', '--schema', URL], 'Give --schema a name'],
  ['an unknown option', ['move', 'data', `--too=${URL}`], "Unknown option '--too'"],
  ['no database', ['move', 'data'], 'No database was named'],
  [
    'another kind of URL',
    ['move', 'data', '--to', URL.replace('postgres', 'mysql')],
    'must begin with postgres://',
  ],
])('a command line with %s is refused, and no password is shown', async (_, args, why) => {
  const ended = await earshot(args);
  expect(ended).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(why) });
  expect(ended.stderr).not.toContain('hunter2');
});

test('a folder that does not exist is refused, and not made', async () => {
  const folder = join(temporaryFolder(), 'typo');
  expect(await earshot(['move', folder, '--to', URL])).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining(`There is no store in ${folder}`),
  });
  expect(existsSync(folder)).toBe(false);
});

test('without pg there is still help, and a move says what to install', async () => {
  const hook = `import { registerHooks } from 'node:module';
    registerHooks({ resolve: (name, context, next) => next(name === 'pg' ? 'pg-is-absent' : name, context) });`;
  const flags = ['--import', `data:text/javascript,${encodeURIComponent(hook)}`];
  expect(await earshot(['move', '--help'], { flags })).toMatchObject({ code: 0 });
  expect(await earshot(['move', 'data', '--to', URL], { flags })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('npm install pg'),
  });
});
