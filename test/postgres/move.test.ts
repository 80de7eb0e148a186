import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { sqliteStore } from 'earshot';
import { moveToPostgres, postgresStore } from 'earshot/postgres';
import { describe, expect, onTestFinished, test } from 'vitest';
import { searchText, termsOf } from '../../src/core/search.js';
import { NO_BEATS, watched } from '../scenarios/on-postgres.js';
import { host, pastOf, STAND_UP } from '../store/fixture/host.js';
import {
  accept,
  append,
  dropped,
  leaveOut,
  opened,
  place,
  put,
  setFate,
  temporaryFolder,
  withdraw,
} from '../store/helpers.js';
import { wire } from './cluster-store-wire.js';
import { exists, fixtureFolder, folderWith, unpack } from './move-stores.js';
import { freshSchema } from './server.js';
import { testPool } from './setup-pool.js';

const ALL = { from: 1, before: { position: Infinity, seq: 0 }, limit: 100_000 };
const range = (length) => Array.from({ length }, (_, n) => n);

function target(poolOptions?) {
  const [pool, schema] = [testPool(poolOptions), freshSchema()];
  return {
    schema,
    move: (folder, options?) => moveToPostgres(folder, pool, { schema, ...options }),
    store: () => postgresStore(pool, { schema, ...NO_BEATS }),
    exists: () => exists(testPool(), schema),
  };
}

function inDatabase(folder, work) {
  const db = new Sqlite(join(folder, 'earshot.db'));
  try {
    return work(db);
  } finally {
    db.close();
  }
}

/** The `Store` interface cannot list scopes, kinds or lanes, so their names come from the file. */
const namesIn = (folder) =>
  inDatabase(folder, (db) => {
    const all = (column, table) =>
      db
        .prepare(`SELECT DISTINCT ${column} FROM ${table}`)
        .pluck()
        .all()
        .filter(Boolean)
        .map((name) => JSON.parse(name));
    return { scopes: all('name', 'scopes'), kinds: all('kind', 'entries'), lanes: all('lane', 'writes') };
  });

/** All that the interface can tell of a store, with a search for each word in it. */
async function contentOf(store, { scopes, kinds, lanes }) {
  const content = { due: [], scopes: {} };
  for (let now = Number.MIN_SAFE_INTEGER; now !== undefined; now = content.due.at(-1).next)
    content.due.push(await store.due(now));
  for (const scope of scopes) {
    const rows = await store.rows(scope, 1, Infinity);
    const places = [
      'unread',
      ...rows.filter(({ kind }) => kind === 'left-out').map(({ position }) => position),
    ];
    const pages = await Promise.all(
      places.map((at) => store.writes(scope, { at, order: 'oldest', limit: ALL.limit })),
    );
    const writes = [...rows, ...pages.flat()].flatMap(({ write }) => write ?? []);
    const words = [...termsOf([...rows, ...writes].map(searchText).join(' '))];
    const keys = writes.flatMap(({ id, messageId }) => (messageId ? [{ id }, { messageId }] : { id }));
    content.scopes[scope] = {
      rows,
      pages,
      entries: await store.entries(scope, kinds),
      statuses: await store.locate(
        scope,
        writes.map(({ id }) => id),
      ),
      found: await Promise.all(keys.map((by) => store.find(scope, by))),
      hits: await Promise.all(words.map((text) => store.search(scope, { ...ALL, text }))),
      unread: await store.unread(scope, { lanes, directWeight: Infinity, backlogWeight: Infinity }),
    };
  }
  return content;
}

/** Moves the folder, and expects both stores to read alike. */
async function expectWhole(folder) {
  const to = target();
  const moved = await to.move(folder);
  const names = namesIn(folder);
  const [before, after] = [await opened(sqliteStore(folder)), await opened(to.store())];
  const content = await contentOf(before, names);
  expect(await contentOf(after, names)).toEqual(content);
  return { moved, content, after };
}

describe('a store that was moved', () => {
  test('reads as the fixture does, and is counted', async () => {
    const { moved, content } = await expectWhole(fixtureFolder());
    const count = (part) => Object.values(content.scopes).flatMap((scope) => scope[part]).length;
    expect(moved).toEqual({
      conversations: 15,
      writes: count('statuses'),
      rows: count('rows'),
      entries: count('entries'),
    });
    expect(Math.min(content.due.length, count('hits'), ...Object.values(moved))).toBeGreaterThan(5);
  });

  test('has what was left out lane by lane, and nothing that was erased, withdrawn or cleared', async () => {
    const ambient = (id, lane) => accept(id, { backlog: true, lane });
    const odd = 'nul\0 \ud800 "\\\'';
    const { moved, content } = await expectWhole(
      await folderWith(
        [ambient('a', ''), ambient('b', 'a'), ambient('c', ''), accept('d'), accept('e'), accept('f')],
        [leaveOut(1, [''], 1000), place(2, 'd'), place(3, 'e'), ambient('g', ''), setFate('a')],
        [
          leaveOut(4, ['a'], 1000),
          withdraw('f'),
          ...['c', 'e'].map((id) => ({ op: 'erase', scope: 's', id })),
        ],
        [
          put('z', 1),
          put(odd, odd, { dueAt: 1.5 }),
          put('big', 'x'.repeat(9000), { dueAt: 0 }),
          put('z', null),
        ],
        [put('k', 1, { scope: odd, kind: odd }), put('k', 1, { scope: 'gone', dueAt: 1 })],
        [{ op: 'clear', scope: 'gone' }],
      ),
    );
    expect(moved).toEqual({ conversations: 0, writes: 4, rows: 4, entries: 4 });
    expect(content.scopes.s.statuses).toEqual([
      { position: 2 },
      {},
      { position: 1, fate: dropped },
      { position: 4 },
    ]);
  });

  test('puts new writes, entries and scopes after the old', async () => {
    const ids = range(20).map(String);
    const { after } = await expectWhole(await folderWith(ids.flatMap((id) => [accept(id), put(id, 1)])));
    await after.commit([accept('new'), put('new', 1), put('own', 1, { scope: 'other' })]);

    const writes = await after.writes('s', { at: 'unread', order: 'oldest', limit: 99 });
    expect(writes.map(({ write }) => write.id)).toEqual([...ids, 'new']);
    expect((await after.entries('s', ['k'])).map(({ key }) => key)).toEqual([...ids, 'new']);
    expect(await after.entries('other', ['k'])).toHaveLength(1);
  });
});

describe('a host that goes on after the move', () => {
  const then = JSON.parse(unpack('json'));

  async function movedHost() {
    const to = target();
    await to.move(fixtureFolder());
    const h = await host(watched(to.store()), then.now);
    onTestFinished(async () => {
      await h.framework.stop();
      expect(h.errors).toEqual([]);
    });
    await h.framework.start();
    await h.clock.advance(0);
    const requests = (agent) =>
      h.models[agent].requests.filter(({ conversation }) => conversation === '~main');
    const say = (...message) => h.chat.say(...message).then(() => h.clock.advance(0));
    return { ...h, requests, say };
  }

  test('resumes its cut turn without posting again, and finds its past', async () => {
    const h = await movedHost();
    expect(h.requests('helper')).toMatchObject([{ text: expect.stringContaining('Is the build green?') }]);
    expect(h.chat.texts()).not.toContain('I am on it.');
    for (const [agent, { query, found }] of Object.entries(then.past))
      expect((await pastOf(h, { [agent]: query }))[agent].found).toEqual(found);
  });

  test('sends its queued post once, and fires its timers on time', async () => {
    const h = await movedHost();
    await h.clock.advance(119_999);
    expect(h.chat.texts('poster')).toEqual(['These words were queued.']);
    expect(h.requests('planner')).toEqual([]);
    await h.clock.advance(1);
    expect(h.requests('planner')).toHaveLength(1);
    await h.clock.advance(480_000);
    expect(h.requests('planner').at(-1).addedText).toContain(STAND_UP.message);
  });

  test('can send its draft', async () => {
    const h = await movedHost();
    await h.clock.advance(20_000);
    h.models.poster.add('>>>#poster {{unsent}}');
    await h.say('poster', 'Try that again.');
    expect(h.chat.texts('poster').at(-1)).toBe('These words bounced.');
  });

  test('knows a repeated message, a repeated ask and an echo', async () => {
    const h = await movedHost();
    const [{ channelId, text, messageId }] = then.posts;
    await h.say('helper', 'I like figs, and plums.', { messageId: 'first' });
    await h.say(channelId, text, { messageId, author: 'bot' });
    const answer = await h.framework.ask('helper', 'What is the answer?', { id: 'question' });
    expect([answer, h.requests('helper').length]).toEqual([{ text: 'Forty-two.' }, 1]);
  });
});

describe('the folder', () => {
  /** SQLite rebuilds the index of its log whenever it reads one. */
  const filesOf = (folder) =>
    readdirSync(folder)
      .filter((name) => !name.endsWith('-shm'))
      .map((name) => [name, readFileSync(join(folder, name), 'base64')]);

  test('is left as it is after a clean stop', async () => {
    const folder = await folderWith([accept('a')]);
    const before = filesOf(folder);
    await target().move(folder);
    expect(filesOf(folder)).toEqual(before);
  });

  test('is left as it is after a crash, and what only its log has is moved', async () => {
    const [live, folder] = [temporaryFolder(), temporaryFolder()];
    await (await opened(sqliteStore(live))).commit([accept('a')]);
    cpSync(live, folder, { recursive: true });
    const before = filesOf(folder);
    expect(before).toContainEqual(['earshot.db-wal', expect.stringMatching(/./)]);
    expect(await target().move(folder)).toMatchObject({ writes: 1 });
    expect(filesOf(folder)).toEqual(before);
  });

  test('is refused while its host runs', async () => {
    const [folder, to] = [temporaryFolder(), target()];
    await opened(sqliteStore(folder));
    await expect(to.move(folder)).rejects.toMatchObject({ code: 'store-locked' });
    expect(await to.exists()).toBe(false);
  });

  test('refuses a host for as long as the move lasts', async () => {
    const [folder, relay] = [await folderWith([accept('a')]), await wire()];
    const held = relay.delay('end_load');
    const moving = target({ connectionString: relay.url }).move(folder);
    await held;
    await expect(sqliteStore(folder).open()).rejects.toMatchObject({ code: 'store-locked' });
    relay.mend();
    await expect(moving).rejects.toThrow(/did not answer.*Nothing was moved/);
    await opened(sqliteStore(folder));
  });

  test.each([
    ['of a newer format', 'PRAGMA user_version = 99', 'store-newer'],
    ['with a record that is damaged', "UPDATE entries SET json = '{'", 'store-damaged'],
  ])('%s is refused, and nothing of it is moved', async (_, damage, code) => {
    const [folder, to] = [
      await folderWith([...range(2500).map((n) => append(n + 1)), put('x', 1)]),
      target(),
    ];
    inDatabase(folder, (db) => db.exec(damage));
    await expect(to.move(folder)).rejects.toMatchObject({ code });
    expect(await to.exists()).toBe(false);
  });
});

describe('the target', () => {
  test('is refused while a process has it open, and taken once that has stopped', async () => {
    const [folder, to] = [await folderWith([accept('a')]), target()];
    const store = await opened(to.store());
    await expect(to.move(folder)).rejects.toMatchObject({ code: 'store-locked' });
    await store.close();
    expect(await to.move(folder)).toMatchObject({ writes: 1 });
  });

  test.each([
    ['a write', accept('theirs')],
    ['a row', append(1)],
    ['an entry', put('theirs', 1)],
  ])('is refused if it has %s', async (_, change) => {
    const to = target();
    const store = await opened(to.store());
    await store.commit([change]);
    await store.close();
    await expect(to.move(fixtureFolder())).rejects.toThrow('is not empty');
  });

  test("is refused if it has somebody else's table", async () => {
    const to = target();
    await testPool().query(`CREATE SCHEMA ${to.schema} CREATE TABLE orders ()`);
    await expect(to.move(fixtureFolder())).rejects.toThrow('not an earshot store');
  });

  test('is filled in batches, and has none of them if the move is stopped', async () => {
    const [folder, to] = [await folderWith(range(5000).map((n) => append(n + 1))), target()];
    const stop = new AbortController();
    const progress = [];
    const onProgress = (step) => progress.push(step) === 2 && stop.abort();
    await expect(to.move(folder, { signal: stop.signal, onProgress })).rejects.toMatchObject({
      code: 'aborted',
    });
    expect(progress).toEqual([2000, 4000].map((done) => ({ done, total: 5000 })));
    expect(await to.exists()).toBe(false);
  });
});

test.each([
  ['a URL for the folder', (pool, url) => [url, pool], 'the folder must be a path'],
  ['a URL for the pool', (_, url) => ['data', url], 'must be a Pool'],
  ['an unknown option', (pool) => ['data', pool, { shema: 'x' }], 'shema'],
])('%s is refused', async (_, args, why) => {
  const error = await moveToPostgres(...args(testPool(), 'postgres://ada:hunter2@db/chat')).catch((e) => e);
  expect(error).toMatchObject({ code: 'invalid-option', message: expect.stringContaining(why) });
  expect(error.message).not.toContain('hunter2');
});
