import { postgresStore } from 'earshot/postgres';
import { expect, inject, test } from 'vitest';
import { earshot } from '../host/run.js';
import { accept, append, opened, put } from '../store/helpers.js';
import { wire } from './cluster-store-wire.js';
import { exists, folderWith } from './move-stores.js';
import { freshSchema } from './server.js';
import { testPool } from './setup-pool.js';

const scope = 'helper/~main';
const small = () =>
  folderWith([accept('a'), append(1), append(2), put('x', 1)].map((change) => ({ ...change, scope })));
const COUNTS = { conversations: 1, writes: 1, rows: 2, entries: 1 };

const url = Object.assign(new URL(inject('postgresUrl')), { password: 'hunter2' });
const { hostname: PGHOST, port: PGPORT, username: PGUSER } = url;

test.each([
  ['--to', ['--to', url.href], { DATABASE_URL: `${url.href}-other` }],
  ['DATABASE_URL', [], { DATABASE_URL: url.href }],
  ['the PG variables', [], { PGHOST, PGPORT, PGUSER, PGDATABASE: 'postgres' }],
])('moves a store to the database of %s', async (_, args, env) => {
  const schema = freshSchema();
  const ended = await earshot(['move', await small(), '--schema', schema, '--json', ...args], { env });

  expect(ended).toEqual({
    code: 0,
    stdout: `${JSON.stringify(COUNTS)}\n`,
    stderr: 'Sent 4 of 4 records (100%).\n',
  });
  const store = await opened(postgresStore(testPool(), { schema }));
  expect(await store.lookup(scope, 'k', ['x'])).toEqual([1]);
});

test('says what it moved, and refuses to do it twice', async () => {
  const args = ['move', await small(), '--schema', freshSchema(), '--to', url.href];
  expect((await earshot(args)).stdout).toContain('conversations: 1, writes: 1, rows: 2, entries: 1');
  expect(await earshot(args)).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('is not empty'),
  });
});

test.each([
  ['a database that does not exist', `${url.href}-other`, 'does not exist'],
  ['a URL that is malformed', url.href.replace(`:${PGPORT}`, ':port'), 'Invalid URL'],
])('%s is named as the cause, and the password is not', async (_, to, why) => {
  const ended = await earshot(['move', await small(), '--to', to]);
  expect(ended).toEqual({ code: 1, stdout: '', stderr: expect.stringContaining(why) });
  expect(ended.stderr).not.toContain('hunter2');
});

test.each([
  ['SIGINT', 130, 'The move was stopped. Nothing was moved.'],
  ['SIGKILL', null, '(100%)'],
])('%s after the last record leaves nothing, and the move can be made again', async (signal, code, last) => {
  const [relay, schema] = [await wire(), freshSchema()];
  const args = ['move', await small(), '--schema', schema, '--json', '--to'];
  const held = relay.delay('end_load');
  const moving = earshot([...args, relay.url]);
  const deliver = await held;
  moving.kill(signal);

  expect(await moving).toEqual({ code, stdout: '', stderr: expect.stringContaining(last) });
  await deliver();
  expect(await exists(testPool(), schema)).toBe(false);
  expect(JSON.parse((await earshot([...args, url.href])).stdout)).toEqual(COUNTS);
});
