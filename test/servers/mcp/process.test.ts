import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, pathOf, program, worldWith } from './rig.js';

const unruly = program('unruly-server.mjs');

/** A zombie has ended too, and only waits for somebody to collect it. */
function isRunning(pid) {
  try {
    return !execFileSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).startsWith('Z');
  } catch (error) {
    if (error.status !== 1) throw error;
    return false;
  }
}

test('a child gets only the environment that it was given', async () => {
  const w = await worldWith({ ...unruly, env: { TOKEN: 'abc', UNSET: undefined } });
  // macOS adds one of its own to every process.
  const { __CF_USER_TEXT_ENCODING: _, ...env } = JSON.parse(await w.text('env'));

  expect(env).toEqual({ TOKEN: 'abc' });
});

test.each([
  [{ command: 'earshot-no-such-program' }, /was not found.*PATH/],
  [{ ...unruly, env: { VERSION: '1999-01-01' } }, /speaks MCP "1999-01-01"/],
])('a server that cannot start is reported, and the agent runs without it (%#)', async (server, reason) => {
  const w = await worldWith(server);

  expect(w.errors()).toEqual([expect.stringMatching(reason)]);
  expect(await w.names()).toEqual([]);
});

test('a child that dies is started again, and only the host hears its stderr, less its secrets', async () => {
  const w = await worldWith({ ...unruly, env: { TOKEN: 'very-secret' } });
  const [pid, orphan] = [await w.text('pid'), await w.text('child')];
  await w.call('print', { to: 'stderr', text: 'noise ', times: 1_000_000 });
  await w.call('print', { to: 'stderr', text: 'Bad key very-secret' });

  expect(await w.text('die')).toBe(
    's__die failed: The connection was lost before an answer came. It may have taken effect.',
  );
  await eventually(() =>
    expect(w.errors()).toEqual([expect.stringMatching(/exited with code 3.*Bad key \$TOKEN"/)]),
  );
  await w.clock.advance(1000);
  await eventually(async () => expect(await w.text('pid')).toMatch(/^\d+$/));
  expect([pid, orphan].filter(isRunning)).toEqual([]);
});

test.each([
  ['holds another', { USER: 'postgres', KEY: 'postgres://postgres:hunter2@db' }, ''],
  ['lies across the start of what is shown', { KEY: 'the-key-is-hunter2' }, '.'.repeat(990)],
  ['is longer than what is shown', { KEY: 'hunter2'.repeat(300) }, ''],
])('no part of a secret that %s is reported', async (_, env, after) => {
  const w = await worldWith({ ...unruly, env });
  await w.call('print', { to: 'stderr', text: `Bad key ${env.KEY}${after}!` });
  await w.call('die');

  await eventually(() => expect(w.errors()).toEqual([expect.stringMatching(/stderr ended with.*!"/)]));
  expect(w.errors()[0]).not.toContain('hunter2');
});

test('a child that hangs is noticed and replaced', async () => {
  const w = await worldWith(unruly);
  const pid = await w.text('pid');
  await w.call('freeze');
  await w.clock.advance(60_000);

  expect(w.errors()).toEqual([expect.stringContaining('ping got no answer within 30 s')]);
  await w.clock.advance(1000);
  await eventually(async () => expect(await w.text('pid')).toMatch(/^\d+$/));
  expect(isRunning(pid)).toBe(false);
});

test('a child that refuses a ping is alive', async () => {
  const w = await worldWith(unruly);
  const pid = await w.text('pid');
  for (let pings = 0; pings < 3; pings++) {
    await w.clock.advance(30_000);
    expect(await w.text('pid')).toBe(pid);
  }
});

test('log lines on stdout are skipped, and only an endless run of them ends the session', async () => {
  const w = await worldWith(unruly);

  expect(await w.text('print', { to: 'stdout', text: 'Ready.\n', times: 500 })).toBe('printed');
  expect(w.errors()).toEqual([expect.stringContaining('not JSON')]);
  expect(await w.text('print', { to: 'stdout', text: 'y\n', times: 1_000_000 })).toContain(
    'connection was lost',
  );
  await eventually(() => expect(w.errors()[1]).toContain('1000 unreadable messages'));
});

test('a flood of changes costs a few listings, and a list with no end leaves the tools as they were', async () => {
  const w = await worldWith(unruly);
  const before = await w.names();
  const text = '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n';
  await w.call('print', { to: 'stdout', text, times: 20_000 });

  expect(Number(await w.text('listings'))).toBeLessThan(6);
  await w.call('endless');
  await w.clock.advance(1000);
  await eventually(() => expect(w.errors()[0]).toContain('keeps its earlier tools'));
  expect(await w.names()).toEqual(before);
});

test('a stop ends a child that ignores SIGTERM, and its own child', async () => {
  const w = await worldWith(program('unruly-server.mjs', 'stubborn'));
  const pids = [await w.text('pid'), await w.text('child')];
  expect(pids.filter(isRunning)).toEqual(pids);
  await w.framework.stop();

  expect(pids.filter(isRunning)).toEqual([]);
  expect(w.errors()).toEqual([]);
});

test.each(['process.exit', 'SIGKILL'])('a host that ends by %s leaves no process behind', async (how) => {
  const host = spawn(process.execPath, ['--import', 'tsx', pathOf('host.ts')]);
  onTestFinished(() => host.kill('SIGKILL'));
  const pids = String(await once(host.stdout, 'data'))
    .trim()
    .split(' ');
  expect(pids.filter(isRunning)).toHaveLength(2);
  if (how === 'SIGKILL') host.kill(how);
  else host.stdin.write('exit');

  await eventually(() => expect(pids.filter(isRunning)).toEqual([]));
});
