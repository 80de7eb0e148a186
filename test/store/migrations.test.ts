import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'earshot';
import { expect, test } from 'vitest';
import { prepareDatabase } from '../../src/store/sqlite/database.js';
import { MIGRATIONS, versionAfter } from '../../src/store/sqlite/migrations.js';
import { opened, put, temporaryFolder } from './helpers.js';

const NOW = versionAfter(MIGRATIONS);
const BACKUP = `earshot.v${NOW}.db`;

/** Opens the folder as a later release would, which has these steps besides today's. */
const upgrade = (folder, ...steps) => prepareDatabase(Sqlite, folder, [...MIGRATIONS, ...steps]);
const append = (text) => (db) =>
  db.prepare("UPDATE entries SET json = json_quote((json ->> '$') || ?)").run(text);

async function stored() {
  const folder = temporaryFolder();
  const store = await opened(sqliteStore(folder));
  await store.commit([put('key', 'old')]);
  await store.close();
  return folder;
}

function read(folder, file = 'earshot.db') {
  const db = new Sqlite(join(folder, file), { fileMustExist: true });
  const version = db.pragma('user_version', { simple: true });
  const value = db.prepare("SELECT json ->> '$' FROM entries").pluck().get();
  db.close();
  return { version, value };
}

async function expectAsItWas(folder) {
  const store = await opened(sqliteStore(folder));
  expect(await store.lookup('s', 'k', ['key'])).toEqual(['old']);
  await store.close();
}

test('runs the steps that a store lacks, in order and once', async () => {
  const folder = await stored();
  const steps = [append(' a'), append(' b'), append(' c')];
  upgrade(folder, steps[0]);
  expect(read(folder)).toEqual({ version: NOW + 1, value: 'old a' });
  upgrade(folder, ...steps);
  upgrade(folder, ...steps);
  expect(read(folder)).toEqual({ version: NOW + 3, value: 'old a b c' });
});

test('a new store starts at the last version, with no step and no copy', () => {
  const folder = temporaryFolder();
  upgrade(folder, () => expect.unreachable());
  expect(readdirSync(folder)).toEqual(['earshot.db']);
  expect(read(folder).version).toBe(NOW + 1);
});

test('the earlier release refuses the migrated store, and opens its private copy', async () => {
  const folder = await stored();
  upgrade(folder, append(' a'));
  await expect(sqliteStore(folder).open()).rejects.toMatchObject({ code: 'store-newer' });

  expect(statSync(join(folder, BACKUP)).mode & 0o777).toBe(0o600);
  const restored = temporaryFolder();
  copyFileSync(join(folder, BACKUP), join(restored, 'earshot.db'));
  await expectAsItWas(restored);
});

test("the copy and the steps see the commits in a crashed owner's log", async () => {
  const [live, folder] = [temporaryFolder(), temporaryFolder()];
  await (await opened(sqliteStore(live))).commit([put('key', 'logged')]);
  for (const file of ['earshot.db', 'earshot.db-wal']) copyFileSync(join(live, file), join(folder, file));
  upgrade(folder, append(' a'));
  expect(read(folder, BACKUP)).toEqual({ version: NOW, value: 'logged' });
  expect(read(folder)).toEqual({ version: NOW + 1, value: 'logged a' });
});

test.each([
  ['throws', 'SELECT * FROM nothing_here', 'no such table: nothing_here'],
  ['loses an index', 'DROP INDEX timed', '"timed" is missing'],
])('a step that %s undoes the steps before it too', async (_, sql, why) => {
  const folder = await stored();
  expect(() => upgrade(folder, append(' a'), (db) => db.exec(sql))).toThrow(
    expect.objectContaining({
      code: 'store-failed',
      message: expect.stringMatching(`version ${NOW} to ${NOW + 2} .*${why}.* left as it was`),
    }),
  );
  await expectAsItWas(folder);
});

test('no step runs if the copy cannot be made', async () => {
  const folder = await stored();
  mkdirSync(join(folder, BACKUP));
  expect(() => upgrade(folder, append(' a'))).toThrow('left as it was');
  expect(readdirSync(folder)).not.toContain(`${BACKUP}.new`);
  await expectAsItWas(folder);
});

test('a copy that a kill cut short is made again', async () => {
  const folder = await stored();
  writeFileSync(join(folder, `${BACKUP}.new`), 'half a copy');
  upgrade(folder, append(' a'));
  expect(read(folder, BACKUP)).toEqual({ version: NOW, value: 'old' });
});

// A store has a log, but one that was just restored from a backup has a rollback journal.
test.each([
  ['WAL', 'wal'],
  ['DELETE', 'journal'],
])('a kill in the middle changes nothing, in journal mode %s', async (mode, suffix) => {
  const folder = await stored();
  new Sqlite(join(folder, 'earshot.db')).exec(`PRAGMA journal_mode = ${mode}`).close();
  const source = (name) => JSON.stringify(new URL(`../../src/store/sqlite/${name}.ts`, import.meta.url));
  const program = `
    import Sqlite from 'better-sqlite3';
    import { prepareDatabase } from ${source('database')};
    import { MIGRATIONS } from ${source('migrations')};
    prepareDatabase(Sqlite, process.argv[1], [
      ...MIGRATIONS,
      (db) => db.exec('PRAGMA cache_size = 1; DELETE FROM entries; CREATE TABLE big AS SELECT zeroblob(1e6)'),
      () => process.kill(process.pid, 'SIGKILL'),
    ]);`;
  const child = spawnSync(process.execPath, ['--import=tsx', '--input-type=module', '-e', program, folder]);
  expect(child.signal, String(child.stderr)).toBe('SIGKILL');
  // The half-done work did reach the disk.
  const size = (file) => statSync(join(folder, file)).size;
  expect(size('earshot.db') + size(`earshot.db-${suffix}`)).toBeGreaterThan(900_000);

  upgrade(folder, append(' a'));
  expect(read(folder)).toEqual({ version: NOW + 1, value: 'old a' });
  expect(read(folder, BACKUP)).toEqual({ version: NOW, value: 'old' });
});
