import { memoryStore } from 'earshot';
import * as fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  accept,
  append,
  comparable,
  dropped,
  durableStore,
  everything,
  leaveOut,
  onPostgres,
  opened,
  place,
  put,
  remove,
  row,
  setFate,
  stores,
  withdraw,
  write,
} from './helpers.js';

const ambient = { backlog: true };
const AWKWARD = [
  '',
  'a',
  'A',
  'a\0',
  'a\0b',
  '\ud800',
  '\ud801',
  '\udc00',
  '\ufffd',
  '\\ud800',
  '"',
  '1',
  '1.0',
  '__proto__',
];

async function unreadIds(store, query = {}, scope = 's') {
  const unread = await store.unread(scope, { ...everything, ...query });
  const ids = (list) => list.map((item) => item.write.id);
  return { direct: ids(unread.direct), backlog: ids(unread.backlog), backlogCount: unread.backlogCount };
}

async function seqOf(store, id, scope = 's') {
  const { direct, backlog } = await store.unread(scope, everything);
  return [...direct, ...backlog].find((item) => item.write.id === id)?.seq;
}

describe.each(Object.entries(stores))('the %s store', (_, create) => {
  async function storeWith(...changes) {
    const store = await opened(create());
    await store.commit(changes);
    return store;
  }

  describe('ownership', () => {
    it('refuses a second open, and goes on working', async () => {
      const store = await storeWith(put('x', 1));
      await expect(store.open()).rejects.toMatchObject({ code: 'store-locked' });
      expect(await store.lookup('s', 'k', ['x'])).toEqual([1]);
    });

    it('keeps its data but no fence across a close', async () => {
      const store = await storeWith(accept('x'), accept('y'), place(1, 'x'), put('x', 1));
      const fence = await store.claim('s');
      await store.close();
      await store.close();
      await expect(store.commit([put('x', 2)])).rejects.toThrow(/not open/);
      await expect(store.rows('s', 1, 1)).rejects.toThrow(/not open/);
      await store.open();
      await expect(store.commit([put('x', 3)], fence)).rejects.toMatchObject({ code: 'store-locked' });
      expect(await store.lookup('s', 'k', ['x'])).toEqual([1]);
      expect(await store.locate('s', ['x', 'y'])).toEqual([{ position: 1 }, {}]);
    });

    it('is closed by a close that comes while it opens', async () => {
      const store = create();
      await Promise.all([store.open(), store.close()]);
      await expect(store.due(0)).rejects.toThrow(/not open/);
    });

    it('honours only the latest fence of a scope, until it is released', async () => {
      const store = await storeWith();
      const stale = await store.claim('s');
      const fence = await store.claim('s');
      await store.claim('other');
      await store.release(stale);
      await store.commit([put('x', 1)], fence);
      await expect(store.commit([put('x', 2)], stale)).rejects.toMatchObject({ code: 'store-locked' });
      await store.release(fence);
      await expect(store.commit([put('x', 3)], fence)).rejects.toMatchObject({ code: 'store-locked' });
      expect(await store.lookup('s', 'k', ['x'])).toEqual([1]);
    });
  });

  describe('the inbox', () => {
    const mixed = [
      ...[
        accept('a1', { lane: 'a' }),
        accept('o1'),
        accept('a2', { lane: 'a' }),
        accept('hidden', { lane: 'c' }),
      ],
      ...[accept('x', ambient), accept('y', { ...ambient, lane: 'a' }), accept('z', ambient)],
    ];

    it('lists direct writes lane by lane, and the backlog newest first', async () => {
      const store = await storeWith(...mixed);
      expect(await unreadIds(store, { lanes: ['a', ''] })).toEqual({
        direct: ['a1', 'a2', 'o1'],
        backlog: ['z', 'y', 'x'],
        backlogCount: 3,
      });
      expect(await unreadIds(store, {}, 'other')).toEqual({ direct: [], backlog: [], backlogCount: 0 });
    });

    it.each([
      [0, [], []],
      [10, ['o1'], ['z']],
      [11, ['o1', 'a1'], ['z', 'y']],
    ])('ends each list with the write that reaches a bound of %i', async (bound, direct, backlog) => {
      const store = await storeWith(...mixed);
      expect(await unreadIds(store, { directWeight: bound, backlogWeight: bound })).toEqual({
        direct,
        backlog,
        backlogCount: 3,
      });
    });

    it('withdraws only what is unread', async () => {
      const store = await storeWith(accept('x'), accept('y'), place(1, 'x'));
      await store.commit([withdraw('x'), withdraw('y'), withdraw('never'), setFate('x'), setFate('y')]);
      expect(await store.locate('s', ['x', 'y'])).toStrictEqual([{ position: 1, fate: dropped }, undefined]);
      expect((await unreadIds(store)).direct).toEqual([]);
    });

    it('never uses the seq of a withdrawn write again', async () => {
      const store = await storeWith(accept('x'));
      const first = await seqOf(store, 'x');
      await store.commit([withdraw('x')]);
      await store.close();
      await store.open();
      await store.commit([accept('x')]);
      expect(await seqOf(store, 'x')).toBeGreaterThan(first);
    });
  });

  describe('the timeline', () => {
    it('reads a range of rows with their writes', async () => {
      const body = { kind: 'write', write: write('x'), away: true };
      const store = await storeWith(accept('x'), append(1), append(2, body), append(3));
      expect(await store.rows('s', 2, 9)).toStrictEqual([row(2, body), row(3)]);
      expect(await store.rows('s', 0, 1)).toStrictEqual([row(1)]);
      expect(await store.rows('s', 1, -1)).toEqual([]);
      expect(await store.rows('other', 1, 9)).toEqual([]);
    });

    it('lets a left-out row stand for the older backlog of its lanes alone', async () => {
      const store = await storeWith(
        ...[accept('placed', ambient), place(1, 'placed', ambient), accept('direct')],
        ...[accept('other', { ...ambient, lane: 'b' }), accept('x', { ...ambient, lane: 'a' })],
        ...[accept('y', ambient), accept('z', ambient)],
      );
      await store.commit([leaveOut(2, ['', 'a'], await seqOf(store, 'y')), withdraw('y')]);
      expect(await unreadIds(store)).toEqual({
        direct: ['direct'],
        backlog: ['z', 'other'],
        backlogCount: 2,
      });
      await expect(store.commit([place(3, 'y', ambient)])).rejects.toThrow(/no unread write "y"/);
      await store.commit([leaveOut(3, [''], await seqOf(store, 'z'))]);
      const statuses = await store.locate('s', ['placed', 'direct', 'other', 'x', 'y', 'z']);
      expect(statuses.map((status) => status.position)).toEqual([1, undefined, undefined, 2, 2, 3]);
    });

    it('never leaves out a write that comes later', async () => {
      const store = await storeWith(accept('x', ambient), leaveOut(1, [''], 1000), accept('y', ambient));
      expect(await store.locate('s', ['x', 'y'])).toEqual([{ position: 1 }, {}]);
    });
  });

  describe('finding conversations', () => {
    const having = (...scopes) => storeWith(...scopes.map((scope) => put('x', 1, { scope })));
    const all = { limit: 100 };

    it('lists those of one agent or of all, sorted, and no other scope', async () => {
      const others = ['', 'a', 'server chat', 'a/~import x'];
      const store = await having('b/1', 'a/~main', 'ab/1', 'a/x/~import y', 'a b/1', 'a0/1', ...others);
      const own = ['a/x/~import y', 'a/~main'];
      expect(await store.conversations('a', all)).toEqual(own);
      expect(await store.conversations(undefined, all)).toEqual(['a b/1', ...own, 'a0/1', 'ab/1', 'b/1']);
      expect(await store.conversations('b', { after: 'a/gone', limit: 1 })).toEqual(['b/1']);
      expect(await store.conversations('nobody', all)).toEqual([]);
    });

    it('gives each once, page by page, whatever its name', async () => {
      const long = 'x'.repeat(5000);
      const scopes = [...AWKWARD, `${long}1`, `${long}2`, `${long}3`, '😀'].map((key) => `"é/${key}`);
      const store = await having(...scopes, 'z/1');
      const seen = [];
      for (let page = ['']; page.length > 0; seen.push(...page)) {
        page = await store.conversations('"é', { after: seen.at(-1), limit: 2 });
        expect(page.length).toBeLessThan(3);
      }
      expect(seen.sort()).toEqual(scopes.sort());
    });

    it('names those that have a message, a push or an ask by the id that its sender gave', async () => {
      const within = (scope, change) => ({ ...change, scope });
      const store = await storeWith(
        within('a/1', accept('x', { messageId: 'm' })),
        within('a/1', accept('edit', { messageId: 'm' })),
        within('a/2', accept('x', { givenId: 'm' })),
        within('a/3', accept('m', { messageId: 'other' })),
        ...['a/withdrawn', 'a/cleared', 'a/moved'].map((scope) =>
          within(scope, accept('x', { messageId: 'm' })),
        ),
        within('a/withdrawn', withdraw('x')),
        within('a/withdrawn', accept('x')),
        { op: 'clear', scope: 'a/cleared' },
        { op: 'move', scope: 'b/4', from: 'a/moved' },
      );
      expect((await store.scopesWith('m')).sort()).toEqual(['a/1', 'a/2', 'b/4']);
      expect(await store.find('a/2', { messageId: 'm' })).toMatchObject([{ write: { givenId: 'm' } }]);
      expect(await store.scopesWith('x')).toEqual([]);
    });

    it('follows a clear and a move, and takes no notice of what stored nothing', async () => {
      const store = await having('a/1', 'a/2', 'a/~import 3');
      expect(await store.conversations('a', all)).toEqual(['a/1', 'a/2']);
      await store.claim('a/claimed');
      await store.commit([put('x', 1, { scope: 'a/failed' }), append(0)]).catch(() => {});
      await store.commit([{ op: 'clear', scope: 'a/1' }]);
      expect(await store.conversations('a', all)).toEqual(['a/2']);
      await store.commit([
        { op: 'move', scope: 'a/3', from: 'a/~import 3' },
        { ...remove('x'), scope: 'a/4' },
      ]);
      expect(await store.conversations('a', all)).toEqual(['a/2', 'a/3']);
    });
  });

  describe('entries', () => {
    it('come in the order in which their keys were first put', async () => {
      const store = await storeWith(put('c', 1), put('b', 2), put('a', 3), put('z', 0, { kind: 'other' }));
      await store.commit([put('b', null), remove('c'), put('c', 4), remove('never')]);
      expect(await store.entries('s', ['k'])).toEqual([
        { kind: 'k', key: 'b', value: null },
        { kind: 'k', key: 'a', value: 3 },
        { kind: 'k', key: 'c', value: 4 },
      ]);
      expect(await store.lookup('s', 'k', ['b', 'z', 'a'])).toEqual([null, undefined, 3]);
    });

    it('make their scopes due, longest due first', async () => {
      const timer = (scope, key, dueAt) => put(key, 1, { scope, dueAt });
      const store = await storeWith(
        timer('a', 'x', 20),
        timer('s', 'x', 0),
        timer('s', 'y', 15),
        timer('c', 'x', 30.5),
      );
      expect(await store.due(20)).toStrictEqual({ scopes: ['s', 'a'], next: 30.5 });
      await store.commit([remove('x'), timer('s', 'y', undefined), timer('c', 'x', 5)]);
      expect(await store.due(20)).toStrictEqual({ scopes: ['c', 'a'] });
    });
  });

  it.each([
    ['an id that the scope has', accept('placed'), /already has a write "placed"/],
    ['a position that is taken', append(3), /position 4, not 3/],
    ['a gap in the positions', append(5), /position 4, not 5/],
    ['a write that is placed', place(4, 'placed'), /no unread write/],
    ['a write that is gone', place(4, 'y'), /no unread write/],
  ])('changes nothing when a commit ends with %s', async (_, bad, message) => {
    const store = await storeWith(
      ...[accept('placed'), place(1, 'placed'), accept('x'), accept('y'), accept('z', ambient)],
      ...[put('a', 1, { dueAt: 5 }), put('b', 2)],
    );
    const before = await observe(store, ['s'], ['x', 'y', 'z', 'new']);
    const changes = [
      ...[
        accept('new'),
        place(2, 'x'),
        withdraw('y'),
        setFate('x'),
        leaveOut(3, [''], await seqOf(store, 'z')),
      ],
      ...[remove('a'), put('b', 3, { dueAt: 1 }), put('c', 4), bad],
    ];
    await expect(store.commit(changes)).rejects.toMatchObject({
      code: 'store-failed',
      message: expect.stringMatching(message),
    });
    expect(await observe(store, ['s'], ['x', 'y', 'z', 'new'])).toStrictEqual(before);
  });

  it('reads only the rows of the scope, whatever the bounds', async () => {
    const scopes = ['r', 's', 't'];
    const store = await storeWith(
      ...scopes.map((scope) => ({ ...append(1, { kind: 'notice', text: scope }), scope })),
    );
    for (const [from, to] of [
      [0, Infinity],
      [0, Number.MAX_SAFE_INTEGER],
      [1, 2 ** 32 + 1],
    ])
      expect(await store.rows('s', from, to)).toMatchObject([{ text: 's' }]);
    expect(await store.rows('s', 2 ** 32, 2 ** 32 + 1)).toEqual([]);
  });

  it('keeps entries in order across a failed first commit and a restart', async () => {
    const store = await opened(create());
    const long = (key) => put(key, key.repeat(2000));
    await expect(store.commit([long('x'), append(0)])).rejects.toThrow(/next row/);
    await store.commit([long('c'), long('b')]);
    await store.close();
    await store.open();
    await store.commit([long('a')]);
    expect(await store.entries('s', ['k'])).toEqual(
      [...'cba'].map((key) => ({ kind: 'k', key, value: key.repeat(2000) })),
    );
  });

  it('keeps names with NUL or lone surrogates whole and distinct', async () => {
    const store = await storeWith();
    const writes = AWKWARD.map((name) => write(name, { lane: name }));
    for (const scope of AWKWARD) {
      await store.commit(writes.map((write) => ({ op: 'accept', scope, write })));
      await store.commit(AWKWARD.map((key) => put(key, [scope, key], { scope, kind: scope, dueAt: 1 })));
    }
    expect((await store.due(1)).scopes).toEqual(AWKWARD);
    for (const scope of AWKWARD) {
      const { direct } = await store.unread(scope, { ...everything, lanes: AWKWARD });
      expect(direct.map((item) => item.write)).toEqual(writes);
      expect(await store.entries(scope, AWKWARD)).toEqual(
        AWKWARD.map((key) => ({ kind: scope, key, value: [scope, key] })),
      );
    }
  });
});

/** All that a store will say about these scopes and writes. */
function observe(store, scopes, ids, query = everything) {
  return Promise.all([
    store.due(3),
    ...scopes.flatMap((scope) => [
      store.unread(scope, everything),
      store.unread(scope, query),
      store.locate(scope, ids),
      store.rows(scope, 1, 1000),
      store.entries(scope, ['k', 'l']),
      store.lookup(scope, 'k', ids),
    ]),
  ]);
}

it('gives the same answers from both stores after any commits', async () => {
  const ids = ['a', 'a\0', '\ud800', '\ud801', ...'bcdefgh'];
  const id = fc.constantFrom(...ids);
  const key = fc.constantFrom(...ids.slice(0, 4));
  const kind = fc.constantFrom('k', 'l');
  const lanes = fc.shuffledSubarray(everything.lanes);
  const op = (name, fields, weight = 1) => ({
    weight,
    arbitrary: fc.record({ op: fc.constant(name), side: fc.nat(1), ...fields }),
  });
  const step = fc.oneof(
    op(
      'accept',
      { id, lane: fc.constantFrom(...everything.lanes), backlog: fc.boolean(), weight: fc.nat(5) },
      5,
    ),
    op('withdraw', { id }),
    op('fate', { id, fate: fc.nat(9).map((at) => ({ ...dropped, at })) }),
    op('place', { pick: fc.nat() }, 2),
    op('leave-out', { lanes, back: fc.integer({ min: -1, max: 3 }) }),
    op(
      'put',
      {
        kind,
        key,
        value: fc.oneof(
          fc.jsonValue({ maxDepth: 1 }).map((value) => JSON.parse(JSON.stringify(value))),
          fc.nat(9).map((digit) => `${digit}`.repeat(2000)),
        ),
        dueAt: fc.option(fc.nat(6), { nil: undefined }),
      },
      2,
    ),
    op('delete', { kind, key }),
  );
  const commit = fc.record({
    steps: fc.array(step, { maxLength: 5 }),
    fails: fc.nat(4).map((n) => n === 4),
    query: fc.record({ lanes, directWeight: fc.nat(8), backlogWeight: fc.nat(8) }),
  });
  const memory = await opened(memoryStore());
  const durable = await opened(durableStore());

  /** Fills in positions and writes from what the store holds, so that most commits are valid. */
  async function changesFor(store, steps, scopes) {
    const ends = await Promise.all(scopes.map(async (scope) => (await store.rows(scope, 1, 1000)).length));
    const inboxes = await Promise.all(scopes.map((scope) => store.unread(scope, everything)));
    return steps.flatMap(({ op, side, ...fields }) => {
      const scope = scopes[side];
      const unread = [...inboxes[side].direct, ...inboxes[side].backlog];
      if (op === 'accept') return { op, scope, write: write(fields.id, fields) };
      if (op === 'leave-out') {
        const seqs = unread.map((item) => item.seq).sort((a, b) => b - a);
        const through = fields.back < 0 ? Number.MAX_SAFE_INTEGER : (seqs[fields.back] ?? 0);
        return { ...leaveOut(++ends[side], fields.lanes, through), scope };
      }
      if (op !== 'place') return { op, scope, ...fields };
      const target = unread[fields.pick % unread.length]?.write;
      // An id that an earlier step accepts anew would no longer be this write.
      if (!target || steps.some((other) => other.op === 'accept' && other.id === target.id)) return [];
      return { ...append(++ends[side], { kind: 'write', write: target }), scope };
    });
  }

  let run = 0;
  const outcomes = new Set();
  const agree = fc.property(fc.array(commit, { maxLength: 25, size: 'max' }), async (commits) => {
    const scopes = [`${++run}\ud800`, `${run}\ud801`];
    for (const { steps, fails, query } of commits) {
      const attempt = async (store) =>
        store.commit([...(await changesFor(store, steps, scopes)), ...(fails ? [append(0)] : [])]).then(
          () => 'stored',
          (error) => error.message,
        );
      const outcome = await attempt(memory);
      outcomes.add(outcome.match(/stored$|already has|no unread|next row/)?.[0]);
      expect(await attempt(durable)).toBe(outcome);
      const view = async (store) => comparable(await observe(store, scopes, ids, query));
      expect(await view(durable)).toEqual(await view(memory));
    }
  });
  await fc.assert(agree, { seed: 1, numRuns: onPostgres ? 50 : 150 });
  expect(outcomes).toEqual(new Set(['stored', 'already has', 'no unread', 'next row']));
});
