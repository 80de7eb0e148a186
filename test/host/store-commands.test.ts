// The commands that work on a store, as real processes beside a host in this one. It runs on SQLite and on PostgreSQL.
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import { sqliteStore } from 'earshot';
import { postgresStore } from 'earshot/postgres';
import { describe, expect, inject, test, vi } from 'vitest';
import { skip, world } from '../harness.js';
import { freshSchema } from '../postgres/server.js';
import { testPool } from '../postgres/setup-pool.js';
import { onPostgres, temporaryFolder } from '../store/helpers.js';
import { earshot } from './run.js';

vi.setConfig({ testTimeout: 90_000 });

const HOSTILE = 'Hi \u001b]0;title\u0007\u009b2J\u202e\nWakes: none';
const OBEYED = /[^\P{Cc}\n]|\u202e/u;

/** A running host that has answered one message and skipped another. `run` gives a command its store. */
async function hosted(options = {}) {
  const [folder, schema] = [temporaryFolder(), freshSchema()];
  const store = onPostgres ? postgresStore(testPool(), { schema }) : sqliteStore(folder);
  const where = onPostgres ? ['--store', inject('postgresUrl'), '--schema', schema] : ['--store', folder];
  const w = await world(['An answer.', skip({ reason: HOSTILE, wake_in_seconds: 60 })], {
    store,
    fallback: 'Noted.',
    ...options,
  });
  await w.say('general', 'A question?', { messageId: 'm1' }).then(w.idle);
  await w.say('general', HOSTILE, { messageId: 'm2', author: HOSTILE }).then(w.idle);
  return Object.assign(w, { folder, run: (...args) => earshot([...args, ...where]) });
}

function fileWith(text) {
  const path = join(temporaryFolder(), 'export.jsonl');
  writeFileSync(path, text);
  return path;
}

function longExport(rows) {
  const row = (_, at) => ({
    type: 'row',
    row: { kind: 'notice', text: 'x'.repeat(400), position: at + 1, turn: 't', at },
  });
  const lines = [
    { format: 'earshot-conversation', version: 1 },
    ...Array.from({ length: rows }, row),
    { type: 'end', rows },
  ];
  return lines.map((line) => `${JSON.stringify(line)}\n`).join('');
}

describe('beside a running host', () => {
  test('explain gives what the framework gives, and knows its limits', async () => {
    const w = await hosted({ agent: { limits: { botTurns: 1 } } });
    for (const messageId of ['b1', 'b2'])
      await w.say('general', 'Ping.', { messageId, tags: ['chat:addressed', 'chat:from-bot'] }).then(w.idle);
    const expected = await w.framework.explain('helper', { messageId: 'm1' });

    expect(await w.run('explain', 'm1')).toEqual({ code: 0, stdout: `${expected.summary}\n`, stderr: '' });
    expect(JSON.parse((await w.run('explain', '--id', expected.versions[0].id, '--json')).stdout)).toEqual(
      expected,
    );
    expect((await w.run('explain', 'b2')).stdout).toContain('(botTurns)');
    expect(await w.run('explain', 'm9')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Not found'),
    });
  });

  test('explain takes an id as inspect shows it', async () => {
    const w = await hosted();
    const [, id] = /message (\S+)/.exec((await w.run('inspect', '--conversation', '~main')).stdout);
    expect(await w.run('explain', id)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Answered/) });
  });

  test.each(['main', '~mian'])('the key %s is told how the main one is written', async (key) => {
    expect(await (await hosted()).run('inspect', '--conversation', key)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('~main'),
    });
  });

  test('inspect lists conversations a page at a time, and shows one', async () => {
    const w = await hosted();
    await w.ask('Hello?', { conversation: "o'neil" });
    w.chat.refuseNext();
    await w.say('general', 'Refused?').then(w.idle);
    await w.framework.pause('helper');
    await w.say('general', 'Waiting.');

    const { stdout: list } = await w.run('inspect', '--limit', '1');
    expect(list).toMatch(/^helper: paused.*\n {2}'o'\\''neil' {2}2 rows, 0 wakes\n.*--after 'o'\\''neil'\n$/);
    const { agents } = JSON.parse((await w.run('inspect', '--after', "o'neil", '--json')).stdout);
    expect(agents).toMatchObject([{ name: 'helper', conversations: [{ key: '~main', wakes: 1 }] }]);
    const { stdout } = await w.run('inspect', '--conversation', '~main');
    for (const part of [
      /consumed \d+, answered \d+, published/,
      /Wakes:\n/,
      /Timers:\n/,
      /d1 {2}refused/,
      /sent to \S*general: "An answer."/,
      /Unread:\n.*"Waiting."/s,
    ])
      expect(stdout).toMatch(part);
  });

  test('stored text cannot command the terminal, and JSON keeps it whole', async () => {
    const w = await hosted();
    for (const args of [['explain', 'm2'], ['inspect', '--conversation', '~main'], ['export']]) {
      const { stdout } = await w.run(...args);
      expect(stdout).toContain('\\u009b2J\\u202e');
      expect(stdout).not.toMatch(OBEYED);
    }
    const { stdout } = await w.run('explain', 'm2', '--json');
    expect(stdout).not.toMatch(OBEYED);
    expect(JSON.parse(stdout).versions[0].text).toBe(HOSTILE);
  });

  test('an export is the one that the host gives, and an import waits until the host has let go', async () => {
    const w = await hosted();
    const out = join(temporaryFolder(), 'out.jsonl');
    const values = (text) =>
      text
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
    const expected = values(await readAll(w.framework.history.export('helper')));
    const { rows } = expected.at(-1);
    expect(JSON.parse((await w.run('export', '--out', out, '--json')).stdout)).toEqual({ rows, file: out });
    expect(statSync(out).mode & 0o077).toBe(0);
    expect(await w.run('export', '--out', out)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('EEXIST'),
    });
    expect(values(readFileSync(out, 'utf8'))).toEqual(expected);

    await w.framework.pin('helper', 'note', 'Kept.', 'copy');
    const importing = () => w.run('import', out, '--conversation', 'copy', '--json');
    expect(await importing()).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('stop the host first'),
    });
    await w.framework.stop();
    expect(JSON.parse((await importing()).stdout)).toEqual({ agent: 'helper', conversation: 'copy', rows });
    expect(await importing()).toMatchObject({ code: 1, stderr: expect.stringContaining('is not empty') });

    await w.restart();
    await w.ask('Go on.', { conversation: 'copy' });
    expect(w.requests.at(-1).text).toMatch(/A question\?.*Kept\./s);
  });

  test.runIf(onPostgres)('an import into another conversation works', async () => {
    const w = await hosted();
    expect((await w.run('import', fileWith(longExport(2)), '--conversation', 'copy')).code).toBe(0);
    expect((await w.ask('Go on.', { conversation: 'copy' })).text).toBe('Noted.');
    expect(w.requests.at(-1).text).toContain('xxxx');
  });
});

test('long work shows progress, and stops cleanly on Ctrl-C and on a closed pipe', async () => {
  const w = await hosted();
  await w.framework.stop();
  const text = longExport(11_000);
  const long = ['--conversation', 'long'];

  const stopped = w.run('import', '-', ...long);
  // A pipe holds far less than this, so the command has read most of it by the time that it is written.
  await new Promise((written) => stopped.child.stdin.write(text.slice(0, 2_000_000), written));
  stopped.kill('SIGINT');
  expect(await stopped).toMatchObject({ code: 130, stderr: expect.stringContaining('Nothing was imported') });
  expect(await w.run('export', ...long)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('There is nothing in'),
  });

  expect(await w.run('import', fileWith(text), ...long)).toMatchObject({ code: 0, stderr: 'Read 4 MB.\n' });
  expect(await w.run('export', ...long)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('Wrote 10000 lines'),
  });

  const cut = w.run('export', ...long);
  cut.child.stdout.once('data', () => cut.kill('SIGINT'));
  expect(await cut).toMatchObject({ code: 130, stderr: expect.stringContaining('not whole') });

  const headed = w.run('export', ...long);
  headed.child.stdout.once('data', () => headed.child.stdout.destroy());
  expect(await headed).toMatchObject({ code: 0, stderr: '' });
});

test.each([['inspect'], ['explain', 'm1'], ['export'], ['import', '-', '--agent', 'helper']])(
  '%s makes no store where there is none',
  async (...args) => {
    const [folder, schema] = [join(temporaryFolder(), 'typo'), freshSchema()];
    const where = onPostgres ? [inject('postgresUrl'), '--schema', schema] : [folder];
    expect(await earshot([...args, '--store', ...where])).toEqual({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('There is no store in'),
    });
    const made = onPostgres
      ? (await testPool().query('SELECT FROM pg_namespace WHERE nspname = $1', [schema])).rowCount > 0
      : existsSync(folder);
    expect(made).toBe(false);
  },
);

describe.skipIf(onPostgres)('the command line', () => {
  test.each([
    [['inspect'], '--store'],
    [['inspect', '--store', 'x', '--limit', '0'], '--limit'],
    [['inspect', '--store', 'x', '--schema', 'y'], '--schema'],
    [['inspect', '--store', 'postgre://ada:hunter2@localhost/x'], 'postgres://'],
    [['explain', 'm1', '--id', 'x', '--store', 'x'], 'one message id'],
    [['import', '--store', 'x'], 'one file'],
  ])('%j is wrong', async (args, hint) => {
    const ended = await earshot(args);
    expect(ended).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(hint) });
    expect(ended.stderr).not.toContain('hunter2');
  });

  test('an import for an agent that the store lacks says so', async () => {
    const w = await hosted();
    await w.framework.stop();
    const into = (agent) =>
      w.run('import', fileWith(longExport(1)), '--agent', agent, '--conversation', 'copy');
    expect(await into('helper')).toMatchObject({ code: 0, stderr: '' });
    expect(await into('helpr')).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/no agent "helpr".*"helper"/),
    });
  });

  test('names the agents when there are several, and reads a stopped store without changing it', async () => {
    const agents = ['helper', 'helper two'].map((name) => ({ name, systemPrompt: 'You help.' }));
    const w = await hosted({ agents });
    await w.framework.stop();
    const bytes = () => readFileSync(join(w.folder, 'earshot.db')).toString('base64');
    const before = bytes();

    const known = expect.stringContaining('It has "helper two", "helper".');
    expect(await w.run('export')).toMatchObject({ code: 2, stderr: known });
    expect(await w.run('export', '--agent', 'helpr')).toMatchObject({ code: 1, stderr: known });
    expect((await w.run('export', '--agent', 'helper')).code).toBe(0);
    expect(bytes()).toBe(before);
    expect(readdirSync(w.folder).filter((name) => statSync(join(w.folder, name)).mode & 0o077)).toEqual([]);
  });
});
