import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import Database from 'better-sqlite3';
import { memoryStore, sqliteStore } from 'earshot';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  accept,
  append,
  comparable,
  durableStore,
  leaveOut,
  onPostgres,
  opened,
  place,
  put,
  remove,
  row,
  stores,
  temporaryFolder,
} from './helpers.js';

const text = (text) => [{ type: 'text', text }];
const ALL = { from: 1, before: { position: Infinity, seq: 0 }, limit: 10_000 };
const LAST = Number.MAX_SAFE_INTEGER;

const heard = (position, words, fields) => {
  const given = { content: text(words), ...fields };
  return [accept(`w${position}`, given), place(position, `w${position}`, given)];
};
const ambient = (id, words, fields) => accept(id, { content: text(words), backlog: true, ...fields });
const response = (...content) => ({ kind: 'response', content, locus: { kind: 'host' } });
const erase = (id) => ({ op: 'erase', scope: 's', id });
const clear = { op: 'clear', scope: 's' };
const inScope = (scope, changes) => changes.map((change) => ({ ...change, scope }));
const found = async (store, text, query, scope = 's') =>
  (await store.search(scope, { ...ALL, text, ...query })).map((hit) => hit.write?.id ?? hit.position);

describe.each(Object.entries(stores))('the history in the %s store', (_, create) => {
  async function storeWith(...changes) {
    const store = await opened(create());
    await store.commit(changes.flat());
    return store;
  }

  it('finds what was heard, left out, said, called and returned, and nothing else', async () => {
    const store = await storeWith(
      heard(1, 'a walrus'),
      ambient('left', 'walrus again'),
      leaveOut(2, [''], LAST),
      append(3, response(...text('Walrus!'))),
      append(4, response({ type: 'tool-call', id: 'c', name: 'look', input: { for: 'one\nwalrus' } })),
      append(5, {
        kind: 'results',
        results: [{ type: 'tool-result', id: 'c', content: text(`${'x '.repeat(99_000)}walrus`) }],
      }),
      append(6, response({ type: 'reasoning', text: 'walrus' })),
      append(7, { kind: 'context', source: 'm', content: text('walrus') }),
      heard(8, 'nothing', { context: 'walrus' }),
      ambient('unread', 'walrus'),
      inScope('other', heard(1, 'walrus')),
    );
    expect(await found(store, 'walrus')).toEqual([5, 4, 3, 'left', 1]);
    expect(await found(store, 'again walrus')).toEqual(['left']);
    expect(await found(store, 'walrus', { from: 2, before: { position: 4, seq: 0 } })).toEqual([3, 'left']);
    expect(await found(store, 'walrus', {}, 'unknown')).toEqual([]);
  });

  it.each([
    ['Crème BRÛLÉE', 'creme brulee', 'cream'],
    ['Straße in Łódź', 'STRASSE lodz', 'strase'],
    ['ΟΔΌΣ', 'οδος', 'οδο'],
    ['明天在东京开会', '东京', '京东'],
    ['ビルド41が失敗しました', '失敗 41', 'ヒルト'],
    ['서울에서 만나요', '서울', '울서'],
    ['猫が好き', '猫', '犬'],
    ['shipped 🚀', '🚀', '🎉'],
    ['a OR b', 'a OR b', 'a OR c'],
    ['not near', '"NOT" (near*) ^-:\0\ud800', 'nea*'],
    ['anything', 'ANYTHING', '"*"'],
  ])('finds %s by %s and not by %s', async (said, hit, miss) => {
    const store = await storeWith(heard(1, said));
    expect(await found(store, hit)).toEqual([1]);
    expect(await found(store, miss)).toEqual([]);
  });

  it('misses nothing of a long backlog, and lets other work run while it catches up', async () => {
    const ids = Array.from({ length: 1700 }, (_, n) => `a${n}`);
    const store = await storeWith(
      ids.map((id, n) => ambient(id, 'chatter', { lane: n % 3 ? '' : 'a' })),
      leaveOut(1, ['', 'a'], LAST),
      heard(2, 'chatter'),
    );
    let ran = false;
    setImmediate(() => {
      ran = true;
    });
    const page = await store.search('s', { ...ALL, text: 'chatter', limit: 700 });
    expect(ran).toBe(true);
    const rest = await found(store, 'chatter', { before: page.at(-1) });
    expect([...page.map((hit) => hit.write?.id ?? hit.position), ...rest]).toEqual([2, ...ids.reverse()]);
  });

  it('pages through what each left-out row stands for, and through the inbox', async () => {
    const store = await storeWith(
      [ambient('a', ''), ambient('b', '', { lane: 'a' }), ambient('c', ''), accept('direct')],
      leaveOut(1, ['', 'a'], LAST),
      [ambient('d', ''), leaveOut(2, [''], LAST), ambient('e', '', { lane: 'b' })],
    );
    const page = (at, order, limit = 9, past) => store.writes('s', { at, order, limit, past });
    const ids = async (...query) => (await page(...query)).map(({ write }) => write.id);
    const [, b] = await page(1, 'oldest');
    expect(await ids(1, 'oldest', 2)).toEqual(['a', 'b']);
    expect(await ids(1, 'oldest', 2, b.seq)).toEqual(['c']);
    expect(await ids(1, 'newest', 2, b.seq)).toEqual(['a']);
    expect(await ids(2, 'newest')).toEqual(['d']);
    expect(await ids('unread', 'newest')).toEqual(['e', 'direct']);
  });

  it('erases a write wherever it is, and keeps every position', async () => {
    const fields = { messageId: 'm' };
    const store = await storeWith(
      heard(1, 'secret', fields),
      [ambient('left', 'secret', fields), ambient('stays', 'secret'), leaveOut(2, [''], LAST)],
      ambient('unread', 'secret', fields),
    );
    expect(await found(store, 'secret')).toEqual(['stays', 'left', 1]);
    const versions = await store.find('s', fields);
    expect(versions.map(({ position }) => position)).toEqual([1, 2, undefined]);
    await store.commit(versions.map(({ write }) => erase(write.id)));
    expect(await found(store, 'secret')).toEqual(['stays']);
    expect(await store.find('s', fields)).toEqual([]);
    expect(await store.rows('s', 1, 1)).toEqual([
      row(1, { kind: 'notice', text: '[erased] A message was here.' }),
    ]);
  });

  it('moves a scope only onto one with no history, and clears one whole', async () => {
    const store = await storeWith(
      inScope('new', [...heard(1, 'walrus'), put('x', 1, { dueAt: 1 })]),
      accept('a'),
    );
    const move = { op: 'move', scope: 's', from: 'new' };
    await expect(store.commit([move])).rejects.toThrow(/is not empty/);
    await store.commit([clear, move]);
    expect(await found(store, 'walrus')).toEqual([1]);
    expect(await store.rows('new', 1, 1)).toEqual([]);
    expect(await store.due(5)).toEqual({ scopes: ['s'] });
    await store.commit([clear, ...heard(1, 'seal')]);
    expect([await found(store, 'walrus'), await found(store, 'seal')]).toEqual([[], [1]]);
    expect([await store.due(5), await store.entries('s', ['k'])]).toEqual([{ scopes: [] }, []]);
  });
});

it('finds the same in both stores after any changes, failed ones too', async () => {
  const words = fc.subarray(['red', 'green', '青空']).map((some) => some.join(' '));
  const kinds = ['hear', 'ambient', 'ambient', 'leave', 'say', 'erase', 'replace', 'clear', 'purge'];
  const step = fc.record({
    kind: fc.constantFrom(...kinds),
    words,
    pick: fc.nat(),
    fails: fc.nat(5),
    looks: fc.boolean(),
  });
  const both = [await opened(memoryStore()), await opened(durableStore())];
  const view = (store) =>
    Promise.all([
      ...['red', 'green 青空'].map((text) => store.search('s', { ...ALL, text })),
      ...['unread', 1, 2, 3].map((at) => store.writes('s', { at, order: 'newest', limit: 3 })),
      store.rows('s', 1, 99),
    ]);
  let count = 0;
  const agree = fc.property(fc.array(step, { maxLength: 30, size: 'max' }), async (steps) => {
    for (const { kind, words, pick, fails, looks } of steps) {
      const next = (await both[0].rows('s', 1, LAST)).length + 1;
      const changes = {
        hear: heard(next, words),
        ambient: [ambient(`a${++count}`, words, { lane: pick % 2 ? 'a' : '' })],
        leave: [leaveOut(next, ['', 'a'], LAST)],
        say: [append(next, response(...text(words)))],
        erase: [erase(`w${pick % next}`), erase(`a${count - (pick % 6)}`)],
        replace: [{ ...append(pick % next, response(...text(words))), op: 'replace' }],
        clear: [clear],
        purge: [],
      }[kind];
      for (const store of both) {
        if (fails === 0) await expect(store.commit([...changes, append(0)])).rejects.toThrow(/next row/);
        else await store.commit(changes);
        if (kind === 'purge') await store.purge();
      }
      if (looks) expect(comparable(await view(both[1]))).toEqual(comparable(await view(both[0])));
    }
  });
  await fc.assert(agree, { seed: 1, numRuns: onPostgres ? 20 : 60 });
});

const onSqlite = onPostgres ? () => {} : describe;

onSqlite('the files of a SQLite store', () => {
  const secret = (n) => `${(n * 7919).toString(36)}zq${n}qz`;
  const secretsIn = (folder) => {
    const bytes = readdirSync(folder).map((name) => readFileSync(join(folder, name), 'latin1'));
    return new Set(
      bytes
        .join()
        .match(/zq\d+qz/g)
        ?.map((word) => Number(word.slice(2, -2))),
    );
  };

  it('keep no byte of what was erased, replaced or cleared', async () => {
    const folder = temporaryFolder();
    const store = await opened(sqliteStore(folder, { vacuumBytes: 0 }));
    const numbers = Array.from({ length: 900 }, (_, n) => n + 1);
    for (const n of numbers) {
      const words = `${secret(n)} ${'and so on '.repeat((n * n) % 97 ? n % 40 : 900)}`;
      await store.commit(n % 3 ? heard(n, words) : [append(n, response(...text(words))), put('x', words)]);
      if (n % 50 === 0) await found(store, 'on');
    }
    expect(secretsIn(folder).size).toBe(900);

    const gone = numbers.filter((n) => n % 5).sort((a, b) => ((a * 7919) % 901) - ((b * 7919) % 901));
    for (const n of gone) await store.commit([erase(`w${n}`), { ...append(n, response()), op: 'replace' }]);
    await store.purge();
    expect([...secretsIn(folder)].filter((n) => n % 5)).toEqual([]);
    expect(await found(store, secret(5))).toEqual([5]);

    await store.commit([clear]);
    await store.purge();
    expect([...secretsIn(folder)]).toEqual([]);
  });

  it('keep no stray copy of a record that was moved between pages, however large the store', async () => {
    const folder = temporaryFolder();
    const store = await opened(sqliteStore(folder));
    const dice = await fc.sample(fc.noBias(fc.nat(999)), { seed: 1, numRuns: 40_000 });
    const live = [];
    const changes = [];
    for (let n = 1; n <= 8000; n++) {
      changes.push(put(`k${n}`, `${secret(n)} ${'x'.repeat((dice.pop() * dice.pop()) / 800)}`));
      live.push(n);
      while (dice.pop() < 420) changes.push(remove(`k${live.splice((dice.pop() / 1000) * live.length, 1)}`));
    }
    await store.commit([...changes, put('ballast', ' '.repeat(20_000_000))]);
    await store.purge();
    expect(secretsIn(folder)).toEqual(new Set(live));
  });

  it('are reported as not yet clean while another program reads them', async () => {
    const folder = temporaryFolder();
    const store = await opened(sqliteStore(folder));
    await store.commit(heard(1, secret(1)));
    const reader = new Database(join(folder, 'earshot.db'), { readonly: true });
    reader.exec('BEGIN; SELECT * FROM bodies');
    await store.commit([erase('w1')]);
    await expect(store.purge()).rejects.toThrow(/another program is reading/);
    reader.close();
    await store.purge();
    expect(secretsIn(folder).size).toBe(0);
  });
});
