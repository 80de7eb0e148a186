import { fork } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { sqliteStore } from 'earshot';
import { describe, expect, it, onTestFinished } from 'vitest';
import { accept, everything, leaveOut, opened, place, put, setFate, temporaryFolder } from './helpers.js';

const database = (folder) => join(folder, 'earshot.db');
const log = (folder) => join(folder, 'earshot.db-wal');
const modeOf = (path) => fs.statSync(path).mode & 0o777;
const sizeOf = (path) => fs.statSync(path).size;
const refusal = (code, message) => ({ code, message: expect.stringMatching(message) });
const many = (count, fields) => Array.from({ length: count }, (_, index) => accept(`w${index}`, fields));

async function closedStore() {
  const folder = join(temporaryFolder(), 'data');
  const store = await opened(sqliteStore(folder));
  await store.commit([put('x', 1), ...many(1000)]);
  await store.close();
  return folder;
}

async function otherProcess(folder, mode = 'plain') {
  const child = fork(new URL('owner.ts', import.meta.url), [folder, mode], { execArgv: ['--import', 'tsx'] });
  const exited = once(child, 'exit');
  const kill = async () => {
    child.kill('SIGKILL');
    await exited;
  };
  onTestFinished(kill);
  const [report] = await once(child, 'message');
  return { report, kill };
}

function execute(folder, sql) {
  new Database(database(folder)).exec(sql).close();
}

/** Opening is refused, with the files as they were. A second try shows that the first left no lock. */
async function expectRefused(folder, expected) {
  const contents = () =>
    [database(folder), log(folder)].map((path) => fs.existsSync(path) && fs.readFileSync(path, 'base64'));
  const before = contents();
  await expect(sqliteStore(folder).open()).rejects.toMatchObject(expected);
  await expect(sqliteStore(folder).open()).rejects.toMatchObject(expected);
  expect(contents()).toEqual(before);
  if (process.platform === 'linux') expect(openFiles().filter((path) => path.startsWith(folder))).toEqual([]);
}

function openFiles() {
  const links = fs.readdirSync('/proc/self/fd').map((fd) => `/proc/self/fd/${fd}`);
  return links.filter((link) => fs.existsSync(link)).map((link) => fs.readlinkSync(link));
}

describe('ownership', () => {
  it('refuses a second owner until the first is killed, and keeps what that one committed', async () => {
    const folder = temporaryFolder();
    const owner = await otherProcess(folder);
    expect(owner.report.code).toBe('opened');
    await expect(sqliteStore(folder).open()).rejects.toMatchObject(
      refusal('store-locked', /Stop that owner/),
    );
    await owner.kill();
    const store = await opened(sqliteStore(folder));
    expect(await store.lookup('s', 'k', ['child'])).toEqual(['was here']);
  });

  it('keeps its lock after refusing a second owner in the same process', async () => {
    const folder = temporaryFolder();
    await opened(sqliteStore(folder));
    await expect(sqliteStore(folder).open()).rejects.toMatchObject({ code: 'store-locked' });
    expect((await otherProcess(folder)).report.code).toBe('store-locked');
  });

  it('lets a reader take a backup that opens as a store', async () => {
    const [folder, backup] = [temporaryFolder(), temporaryFolder()];
    const store = await opened(sqliteStore(folder, { durability: 'power-loss' }));
    await store.commit([put('x', 1)]);
    const reader = new Database(database(folder), { readonly: true });
    expect(reader.pragma('journal_mode', { simple: true })).toBe('wal');
    reader.prepare('VACUUM INTO ?').run(database(backup));
    reader.close();
    expect(await (await opened(sqliteStore(backup))).lookup('s', 'k', ['x'])).toEqual([1]);
  });
});

describe('versions', () => {
  it('refuses a newer format', async () => {
    const folder = await closedStore();
    execute(folder, 'PRAGMA user_version = 2');
    await expectRefused(folder, refusal('store-newer', /version 2.*version 1.*Upgrade earshot/));
  });
});

describe('damage', () => {
  const cutTo = (size) => (folder) => fs.truncateSync(database(folder), size(sizeOf(database(folder))));
  const garbage = (folder) => fs.writeFileSync(database(folder), 'not a database\n'.repeat(500));
  const deleted = (folder) => fs.rmSync(database(folder));
  const damages = [
    ['overwritten with garbage', garbage],
    ['cut in half', cutTo((size) => size / 2)],
    ['cut by a byte', cutTo((size) => size - 1)],
    ['cut to one byte', cutTo(() => 1)],
    ['cut to nothing', cutTo(() => 0)],
    ['missing a table', (folder) => execute(folder, 'DROP TABLE timeline')],
  ];

  it.each(damages)('refuses a database that is %s', async (_, damage) => {
    const folder = await closedStore();
    damage(folder);
    await expectRefused(folder, refusal('store-damaged', /left as it is.*backup/));
  });

  it.each([
    ['overwritten with garbage', garbage],
    ['cut in half', cutTo((size) => size / 2)],
    ['cut to nothing', cutTo(() => 0)],
    ['deleted', deleted],
  ])('keeps the log of a crashed owner whose database is %s', async (_, damage) => {
    const folder = await closedStore();
    await (await otherProcess(folder)).kill();
    expect(sizeOf(log(folder))).toBeGreaterThan(0);
    damage(folder);
    await expectRefused(folder, refusal('store-damaged', /left as it is/));
  });

  it("refuses someone else's database", async () => {
    const folder = temporaryFolder();
    execute(folder, 'CREATE TABLE recipes (name); PRAGMA user_version = 7');
    await expectRefused(folder, refusal('store-damaged', /not an earshot store/));
  });

  it('names an overwritten lock file', async () => {
    const folder = await closedStore();
    fs.writeFileSync(join(folder, 'earshot.lock'), 'not a lock\n'.repeat(500));
    await expectRefused(folder, refusal('store-damaged', /earshot\.lock.*delete that file/));
  });

  it('stores nothing more once a read has met damage', async () => {
    const folder = await closedStore();
    const bytes = fs.readFileSync(database(folder));
    fs.writeFileSync(database(folder), bytes.fill(0xff, bytes.length / 2));
    const store = await opened(sqliteStore(folder));
    await expect(store.unread('s', everything)).rejects.toMatchObject({ code: 'store-damaged' });
    await expect(store.commit([put('x', 2)])).rejects.toMatchObject({ code: 'store-damaged' });
    await store.close();
    expect(fs.readFileSync(database(folder)).equals(bytes)).toBe(true);
  });

  it('starts afresh after a crash during its first open', async () => {
    const folder = temporaryFolder();
    fs.writeFileSync(`${database(folder)}.new`, 'half a database');
    await (await opened(sqliteStore(folder))).close();
    expect(fs.readdirSync(folder).sort()).toEqual(['earshot.db', 'earshot.lock']);
  });
});

describe.skipIf(process.platform === 'win32')('permissions', () => {
  const fileModes = (folder) =>
    fs
      .readdirSync(folder)
      .filter((name) => name.startsWith('earshot'))
      .map((name) => modeOf(join(folder, name)));
  const PRIVATE = [0o600, 0o600, 0o600, 0o600];

  it('makes a new folder and its files private', async () => {
    const folder = join(temporaryFolder(), 'a', 'b');
    await (await opened(sqliteStore(folder))).commit([put('x', 1)]);
    expect([modeOf(folder), fileModes(folder)]).toEqual([0o700, PRIVATE]);
  });

  it('makes a restored copy private', async () => {
    const folder = await closedStore();
    fs.chmodSync(folder, 0o755);
    fs.chmodSync(database(folder), 0o644);
    await (await opened(sqliteStore(folder))).commit([put('x', 2)]);
    expect([modeOf(folder), fileModes(folder)]).toEqual([0o700, PRIVATE]);
  });

  it('leaves the mode of a folder that holds other things', async () => {
    const folder = temporaryFolder();
    fs.chmodSync(folder, 0o755);
    fs.writeFileSync(join(folder, 'notes.txt'), '');
    await (await opened(sqliteStore(folder))).commit([put('x', 1)]);
    expect([modeOf(folder), fileModes(folder)]).toEqual([0o755, PRIVATE]);
  });

  it.each(['.', 'earshot.db', 'earshot.lock'])('refuses a store where %s is read-only', async (name) => {
    const folder = await closedStore();
    for (const path of ['..', '.', 'earshot.db', 'earshot.lock']) fs.chmodSync(join(folder, path), 0o777);
    fs.chmodSync(join(folder, name), 0o555);
    const { report } = await otherProcess(folder, 'unprivileged');
    fs.chmodSync(folder, 0o700);
    expect(report).toEqual(refusal('store-failed', /cannot be written.*write access/));
  });
});

describe('bad input', () => {
  it.each([
    [''],
    [undefined],
    ['data', { durability: 'full' }],
    ['data', { durable: true }],
    ['data', 'power-loss'],
  ])('refuses sqliteStore(%j, %j)', (...args) => {
    expect(() => sqliteStore(...args)).toThrow(expect.objectContaining({ code: 'invalid-option' }));
  });

  it('refuses a path that is a file', async () => {
    const path = database(await closedStore());
    await expect(sqliteStore(path).open()).rejects.toMatchObject(refusal('store-failed', /path of a folder/));
  });
});

it('writes a few pages to place a large write, record its fate and leave out a long backlog', async () => {
  const folder = temporaryFolder();
  const large = { content: [{ type: 'text', text: 'x'.repeat(2_000_000) }] };
  const store = await opened(sqliteStore(folder));
  await store.commit([...many(5000, { backlog: true }), accept('large', large)]);
  await store.close();
  await store.open();
  const { backlog } = await store.unread('s', { ...everything, backlogWeight: 1 });
  await store.commit([leaveOut(1, [''], backlog[0].seq), place(2, 'large', large), setFate('large')]);
  expect(sizeOf(log(folder))).toBeLessThan(50_000);
  expect(await store.locate('s', ['w0', 'w4999'])).toEqual([{ position: 1 }, { position: 1 }]);
});
