import { inspect } from 'node:util';
import { postgresStore } from 'earshot/postgres';
import pg from 'pg';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Conflict, HeldElsewhere } from '../../src/core/cluster.js';
import { accept, append, everything, opened, place, put, withdraw } from '../store/helpers.js';
import { wire } from './cluster-store-wire.js';
import { freshSchema, startPostgres } from './server.js';
import { testPool } from './setup-pool.js';

const NO_BEAT = { beatMs: 600_000, leaseMs: 1_800_000 };
const ALL = { from: 1, before: { position: Infinity, seq: 0 }, limit: 10_000 };
const eventually = (check) => vi.waitFor(check, { timeout: 15_000, interval: 20 });
const tell = (to, body, scope = 's') => ({ op: 'tell', scope, to, letter: { topic: 't', body } });
const wake = (scope, dueAt = 0) => put('wake', 1, { scope, dueAt });
const say = (position, text) => append(position, { kind: 'response', content: [{ type: 'text', text }] });
const range = (length) => Array.from({ length }, (_, n) => n);
const scopesOf = ({ fences }) => fences.map(({ scope }) => scope);

/** An open store with a pool of its own, and what its listener has heard. */
async function member(schema, { url, pool = testPool(url && { connectionString: url }), ...options } = {}) {
  const store = postgresStore(pool, { schema, beatMs: 30, ...options });
  const heard = { letters: [], senders: [], due: 0, beats: [], lapses: 0 };
  store.cluster.listen({
    letter: ({ body }, from) => heard.letters.push(body) && heard.senders.push(from),
    due: () => heard.due++,
    beat: (recovered) => heard.beats.push(recovered),
    lapsed: () => heard.lapses++,
  });
  return Object.assign(await opened(store), { heard, pool, schema });
}

async function pair(first, second) {
  const schema = freshSchema();
  return [await member(schema, first), await member(schema, second)];
}

const expire = ({ schema, cluster }) =>
  testPool().query(`UPDATE ${schema}.processes SET expires = clock_timestamp() WHERE name = $1`, [
    cluster.self,
  ]);

async function beats(store, count) {
  const until = store.heard.beats.length + count;
  await eventually(() => expect(store.heard.beats.length).toBeGreaterThanOrEqual(until));
}

describe('opening', () => {
  it.each([
    [{ schema: '' }, /schema/],
    [{ schema: 'pg_temp' }, /schema/],
    [{ schema: 'é'.repeat(32) }, /63 bytes/],
    [{ leaseMs: Number.NaN }, /leaseMs/],
    [{ leaseMs: 2000 }, /three times beatMs/],
    [{ lease: 1 }, /"lease"/],
  ])('refuses the options %o', (options, message) => {
    expect(() => postgresStore(testPool(), options)).toThrow(message);
  });

  it('refuses a pool of one, and what is no pool', () => {
    expect(() => postgresStore(testPool({ max: 1 }))).toThrow(/max of 2 or more/);
    expect(() => postgresStore(new pg.Client())).toThrow(/must be a Pool/);
  });

  it('is safe for processes that start together', async () => {
    const schema = freshSchema();
    const all = await Promise.all(range(6).map(() => member(schema)));
    await eventually(() =>
      expect(all.map(({ cluster }) => cluster.others.length)).toEqual([5, 5, 5, 5, 5, 5]),
    );
  });

  it('refuses a newer format, a schema of the host and another isolation level', async () => {
    const { pool, schema } = await member(freshSchema());
    await pool.query(`UPDATE ${schema}.earshot_format SET version = 2`);
    await expect(member(schema)).rejects.toMatchObject({ code: 'store-newer' });
    const hosts = freshSchema();
    await pool.query(`CREATE SCHEMA ${hosts}; CREATE TABLE ${hosts}.orders ()`);
    await expect(member(hosts)).rejects.toThrow(/not an earshot store/);
    expect((await pool.query('SELECT FROM pg_tables WHERE schemaname = $1', [hosts])).rowCount).toBe(1);
    const strict = testPool({ options: '-c default_transaction_isolation=serializable' });
    await expect(member(freshSchema(), { pool: strict })).rejects.toThrow(/read committed/);
  });

  it("works with any schema name, whatever the host's parsers and search path", async () => {
    const pool = testPool({
      max: 2,
      types: { getTypeParser: () => () => 'mangled' },
      options: '-c search_path=nowhere -c standard_conforming_strings=off',
    });
    const store = await member(`A "b' \\ $$ $1, ${freshSchema().slice(-9)}`, { pool, ...NO_BEAT });
    await store.commit([put('x', { n: 1 }), tell('holder', 'hello')], await store.claim('s'));
    expect(await store.lookup('s', 'k', ['x'])).toEqual([{ n: 1 }]);
    await eventually(() => expect(store.heard.letters).toEqual(['hello']));
  });
});

describe('claims', () => {
  it('go to one of the processes that ask together', async () => {
    const both = await pair();
    for (const n of range(20)) {
      const outcomes = await Promise.allSettled(both.map((store) => store.claim(`a/${n}`)));
      const winner = outcomes.findIndex(({ status }) => status === 'fulfilled');
      expect(outcomes[1 - winner].reason).toBeInstanceOf(HeldElsewhere);
      expect(outcomes[1 - winner].reason.holder).toBe(both[winner].cluster.self);
    }
  });

  it('end with the lease, which is never renewed', async () => {
    const [a, b] = await pair(NO_BEAT, NO_BEAT);
    const [fence, name] = [await a.claim('s'), a.cluster.self];
    await a.commit([], fence);
    await expire(a);
    await expect(a.commit([], fence)).rejects.toMatchObject({ code: 'store-locked' });
    await expect(a.claim('other')).rejects.toThrow(/lease has run out/);
    await b.commit([put('x', 'b')], await b.claim('s'));
    await a.cluster.receive();
    expect([a.heard.lapses, a.cluster.self === name]).toEqual([1, false]);
    await expect(a.commit([put('x', 'a'), { op: 'fenced', ...fence }])).rejects.toMatchObject({
      code: 'store-locked',
    });
    expect(await a.lookup('s', 'k', ['x'])).toEqual(['b']);
    await a.commit([], await a.claim('other'));
  });

  it('are not revived by a beat after the lease', async () => {
    const a = await member(freshSchema());
    const fence = await a.claim('s');
    await expire(a);
    await eventually(() => expect(a.heard.lapses).toBe(1));
    await expect(a.commit([], fence)).rejects.toMatchObject({ code: 'store-locked' });
  });

  it('are taken by due time and arrival, for the given agents alone', async () => {
    const [a, b] = await pair();
    for (const change of [
      wake('x/late', 5),
      wake('y/1'),
      wake('x/2'),
      wake('z/3'),
      wake('x'),
      wake('x/held'),
    ])
      await a.commit([change]);
    await a.commit([wake('y/later', 20.5), put('timer', 1, { scope: 'x/held', dueAt: 15 })]);
    await a.claim('x/held');
    const first = await b.cluster.take(10, ['x', 'y'], 2);
    expect([scopesOf(first), first.next]).toEqual([['y/1', 'x/2'], 20.5]);
    await b.commit([], first.fences[1]);
    expect(scopesOf(await a.cluster.take(10, ['x', 'y'], Infinity))).toEqual(['x/late']);
    expect((await a.due(0)).scopes).toContain('x/held');
  });

  it('are never taken twice', async () => {
    const both = await pair();
    await both[0].commit(range(200).map((n) => wake(`a/${n}`)));
    const taken = (await Promise.all(range(30).map((n) => both[n % 2].cluster.take(0, ['a'], 10)))).flatMap(
      scopesOf,
    );
    expect([taken.length, new Set(taken).size]).toEqual([200, 200]);
  });

  it('pass on at once at a release with work left, and at a close', async () => {
    const [a, b] = await pair(NO_BEAT, NO_BEAT);
    await a.commit([wake('a/1'), wake('a/2')]);
    const { fences } = await a.cluster.take(0, ['a'], 2);
    await a.release(fences[0]);
    await eventually(() => expect(b.heard.due).toBe(1));
    await a.close();
    await eventually(() => expect(b.heard.due).toBe(2));
    expect(scopesOf(await b.cluster.take(0, ['a'], 9))).toEqual(['a/1', 'a/2']);
    expect(a.pool.totalCount).toBe(a.pool.idleCount);
  });

  it.each(['claim', 'take', 'taken'])('are given up when the answer to %s is lost', async (routine) => {
    const net = await wire();
    const [a, b] = await pair({ url: net.url });
    await a.commit([wake('a/1')]);
    const kept = await a.claim('a/kept');
    net.loseAnswer(routine);
    const lost = routine === 'claim' ? a.claim('a/1') : a.cluster.take(0, ['a'], 9);
    await expect(lost).rejects.toMatchObject({ code: 'store-failed' });
    await eventually(() => expect(b.heard.due).toBe(1));
    await b.claim('a/1');
    await a.commit([], kept);
  });

  it('are not stored when they arrive after their process gave up, and a failed release is made again', async () => {
    const net = await wire();
    const [a, b] = await pair({ url: net.url, timeoutMs: 1000 });
    const fence = await a.claim('released');
    const late = net.delay('claim');
    await expect(a.claim('s')).rejects.toThrow(/did not answer/);
    await net.loseAnswer('release_tickets');
    await (await late)();
    await b.claim('s');
    net.delay('release');
    await expect(a.release(fence)).rejects.toThrow(/did not answer/);
    await eventually(() => b.claim('released'));
  });
});

describe('letters', () => {
  it('are read a few at a time when they are large, and all come in order', async () => {
    const [a, b] = await pair(NO_BEAT, NO_BEAT);
    const large = range(4).map((n) => `${n}`.repeat(5_000_000));
    const query = vi.spyOn(pg.Client.prototype, 'query');
    onTestFinished(() => query.mockRestore());
    await a.commit(large.map((body) => tell('others', body)));
    await b.cluster.receive();

    expect(b.heard.letters.map(([first]) => first)).toEqual(['0', '1', '2', '3']);
    const answers = await Promise.all(query.mock.results.map(({ value }) => value));
    expect(Math.max(...answers.map((answer) => JSON.stringify(answer?.rows ?? []).length))).toBeLessThan(
      11_000_000,
    );
  });

  it('reach the others, one process or the holder, and only if the commit is stored', async () => {
    const [a, b] = await pair(NO_BEAT, NO_BEAT);
    await a.claim('mine');
    await b.claim('s');
    await expect(a.commit([tell('others', 'never'), append(9)])).rejects.toThrow(/next row/);
    await a.commit([
      ...[tell('others', '\0\ud800'), tell('holder', 2), tell({ process: b.cluster.self }, 3)],
      ...[tell('holder', 4, 'mine'), tell({ process: 'gone' }, 5), tell('holder', 6, 'free')],
    ]);
    await eventually(() =>
      expect([a.heard.letters, b.heard.letters, b.heard.due]).toEqual([[4], ['\0\ud800', 2, 3], 1]),
    );
    expect(new Set(b.heard.senders)).toEqual(new Set([a.cluster.self]));
  });

  it('have all come, once and in order, when a receive resolves', async () => {
    const [a, b] = await pair();
    await a.commit(range(1200).map((n) => tell('others', n)));
    for (let n = 1200; n < 1260; n++) {
      const earlier = b.cluster.receive();
      await a.commit([tell('others', n)]);
      await b.cluster.receive();
      expect(b.heard.letters).toEqual(range(n + 1));
      await earlier;
    }
    await eventually(async () => expect((await a.pool.query(`TABLE ${a.schema}.letters`)).rowCount).toBe(0));
  });

  it.each(['receive', 'renew'])('are neither lost nor repeated when the answer to %s is', async (routine) => {
    const net = await wire();
    const [a, b] = await pair({}, { url: net.url });
    for (const n of range(5)) await Promise.all([net.loseAnswer(routine), a.commit([tell('others', n)])]);
    await beats(b, 3);
    expect(b.heard.letters).toEqual(range(5));
  });

  it('come without their notification, over a connection that replaces a silent one', async () => {
    const net = await wire();
    const [a, b] = await pair({}, { url: net.url, timeoutMs: 1000 });
    net.silence();
    await a.commit([tell('others', 'hello')]);
    await eventually(() =>
      expect([b.heard.letters, b.heard.beats.includes(true)]).toEqual([['hello'], true]),
    );
    expect(b.heard.lapses).toBe(0);
    net.mend();
  });
});

describe('commits', () => {
  it('swap an entry for one process only', async () => {
    const both = await pair();
    const swap = (was, value) => [{ op: 'swap', scope: '', kind: 'k', key: 'x', was, value }];
    for (const was of [undefined, null]) {
      const value = was === undefined ? null : 1;
      const outcomes = await Promise.allSettled(both.map((store) => store.commit(swap(was, value))));
      expect(outcomes.flatMap(({ reason }) => reason ?? [])).toEqual([expect.any(Conflict)]);
    }
    expect([await both[0].lookup('', 'k', ['x']), await both[1].cluster.count('', 'k')]).toEqual([[1], 1]);
  });

  it('take back a replaceable write only if the holder has not read it', async () => {
    const [a, b] = await pair();
    for (const n of range(60)) {
      const id = `w${n}`;
      await b.commit([accept(id, { replaceable: true })]);
      const [{ direct }, failure] = await Promise.all([
        a.unread('s', everything),
        (n % 2 ? b.due(0) : Promise.resolve())
          .then(() => b.commit([{ op: 'still-unread', scope: 's', id }, withdraw(id)]))
          .catch((error) => error),
      ]);
      expect([direct.length, failure, await b.locate('s', [id])]).toEqual(
        failure ? [1, expect.any(Conflict), [{ reserved: true }]] : [0, undefined, [undefined]],
      );
      await b.commit([withdraw(id)]);
    }
    await b.commit([accept('read', { replaceable: true })]);
    await a.unread('s', everything);
    await expect(b.commit([{ op: 'still-unread', scope: 's', id: 'read' }])).rejects.toThrow(Conflict);
  });

  it('give seqs in the order in which they are stored', async () => {
    const both = await pair();
    let done = false;
    const writing = Promise.all(
      range(8).map(async (writer) => {
        for (const n of range(15))
          await both[writer % 2].commit(range(5).map((at) => accept(`${writer} ${n} ${at}`)));
      }),
    ).finally(() => {
      done = true;
    });
    const seen = [];
    for (let last = false; !last;) {
      last = done;
      seen.push(
        ...(await both[0].writes('s', { at: 'unread', order: 'oldest', past: seen.at(-1)?.seq, limit: 999 })),
      );
    }
    await writing;
    expect(seen).toHaveLength(600);
  });

  it('get through a deadlock over entries that all share', async () => {
    const both = await pair();
    const changes = range(3000).map((n) => put(`${n}`, n, { scope: '' }));
    await both[0].commit([changes[0]]);
    await Promise.all([both[0].commit(changes), both[1].commit(changes.toReversed())]);
    expect(await both[0].cluster.count('', 'k')).toBe(3000);
  });

  it('hold long names, a large body and more terms than a tsvector', async () => {
    const store = await member(freshSchema());
    const long = range(2000)
      .map((n) => (n * 7919).toString(36))
      .join('\0');
    const text = `${range(200_000)
      .map((n) => `w${n}`)
      .join(' ')}${' '.repeat(20_000_000)}`;
    const fields = { lane: long, messageId: long, content: [{ type: 'text', text }] };
    const changes = [accept(long, fields), place(1, long, fields), put(long, 1, { kind: long })];
    const later = range(600).map((n) => say(n + 2, `common n${n}`));
    await store.commit([...changes, ...later].map((change) => ({ ...change, scope: long })));
    expect((await store.rows(long, 1, 1))[0].write.content[0].text === text).toBe(true);
    expect(await store.lookup(long, long, [long])).toEqual([1]);
    const found = async (text) =>
      (await store.search(long, { ...ALL, text })).map(({ position }) => position);
    expect([await found('w0 w99999'), await found('w0 common'), await found('common n3')]).toEqual([
      [1],
      [],
      [5],
    ]);
    expect(await found('common')).toEqual(range(600).map((n) => 601 - n));
  });

  it('leave no row of a cleared scope after a purge', async () => {
    const store = await member(freshSchema());
    await store.commit([accept('x'), accept('y'), place(1, 'x'), put('x', 1), { op: 'clear', scope: 's' }]);
    await store.purge();
    for (const table of ['scopes', 'writes', 'timeline', 'entries', 'documents', 'cleared'])
      expect((await store.pool.query(`TABLE ${store.schema}.${table}`)).rows).toEqual([]);
  });
});

describe('a database that is away', () => {
  it('refuses writes without quoting them, and work resumes with the same fences', async () => {
    const server = await startPostgres();
    onTestFinished(() => server.remove());
    const url = server.url.replace('@', ':hunter2@');
    const [a, b] = await pair({ url, leaseMs: 60_000 }, { url, leaseMs: 60_000 });
    const fence = await a.claim('s');
    await server.stop({ crash: true });
    const error = await a.commit([put('x', 'private words')], fence).catch((error) => error);
    expect(error.code).toBe('store-failed');
    expect(inspect(error, { depth: 9, showHidden: true })).not.toMatch(/hunter2|private words/);
    await server.start();
    await eventually(() =>
      expect([a, b].map(({ heard }) => heard.beats.includes(true))).toEqual([true, true]),
    );
    await a.commit([tell('others', 'back')], fence);
    await eventually(() => expect(b.heard.letters).toEqual(['back']));
  });

  it('fails calls and closes when it is silent, and another process takes over', async () => {
    const net = await wire();
    const [a, b] = await pair({ url: net.url, timeoutMs: 1000, leaseMs: 1500 });
    await a.commit([wake('a/1')], await a.claim('a/1'));
    net.silence({ all: true });
    const calls = await Promise.allSettled([a.cluster.receive(), ...range(30).map(() => a.due(0))]);
    expect(new Set(calls.map(({ reason }) => reason.code))).toEqual(new Set(['store-failed']));
    await a.close();
    await eventually(() => expect([b.heard.due, b.cluster.others]).toEqual([1, []]));
    expect(scopesOf(await b.cluster.take(0, ['a'], 1))).toEqual(['a/1']);
    net.mend();
  });

  it('is told from a busy pool: the beat goes on, and can reconnect', async () => {
    const net = await wire();
    const a = await member(freshSchema(), { pool: testPool({ connectionString: net.url, max: 2 }) });
    const stuck = net.delay('due_scopes');
    const calls = Promise.allSettled([a.due(0), a.commit([put('x', 1)])]);
    await stuck;
    await net.loseAnswer('renew');
    await beats(a, 3);
    expect((await testPool().query(`TABLE ${a.schema}.entries`)).rowCount).toBe(0);
    net.mend();
    expect((await calls).map(({ status }) => status)).toEqual(['rejected', 'fulfilled']);
  });
});
