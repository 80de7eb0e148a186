import { once } from 'node:events';
import { describe, expect, test } from 'vitest';
import { call } from '../../harness.js';
import { eventually, remote, worldWith } from './rig.js';

const HOUR = 3_600_000;

/** Moves the clock on, a second at a time, until the server answers. */
const untilBack = (w, step = 1000) =>
  eventually(async () => {
    const text = await w.text('echo', { text: 'back' });
    if (text !== 'back') await w.clock.advance(step);
    expect(text).toBe('back');
  });

test('the definitions are the same in either order, and before, during and after an outage with a restart in it', async () => {
  const [one, two] = [await remote(), await remote()];
  const servers = [one.ws, { id: 't', ...two.http }];
  const w = await worldWith(servers);
  const seen = [await w.tools(), await (await worldWith(servers.toReversed())).tools()];
  await one.kill();
  await eventually(() => expect(w.errors()).toHaveLength(1));
  seen.push(await w.tools());
  await w.restart();
  seen.push(await w.tools());
  expect(await w.text('echo', { text: 'fine' }, 't')).toBe('fine');
  await one.revive();
  await untilBack(w);
  seen.push(await w.tools());

  expect(JSON.stringify(seen[0])).toMatch(/s__echo.*t__echo/);
  expect(new Set(seen.map((tools) => JSON.stringify(tools))).size).toBe(1);
  expect(w.events('context:changed')).toEqual([]);
});

describe.each(['http', 'ws'])('over %s', (kind) => {
  test('a server that dies mid-call fails calls at once for an hour, is reported once, and works on its return', async () => {
    const server = await remote();
    const w = await worldWith({ ...server[kind], connectMs: HOUR });
    const cut = w.call('hang');
    await once(server.events, 'call');
    await server.kill();

    expect((await cut).isError).toBe(true);
    await eventually(() => expect(w.errors()).toHaveLength(1));
    for (let minutes = 0; minutes < 60; minutes += 5) {
      await w.clock.advance(5 * 60_000);
      expect(await w.text('echo')).toContain('is down, so nothing was sent');
    }
    await server.revive();
    await untilBack(w, 10_000);
    expect(w.errors()).toEqual([expect.stringContaining('Server "s" is down')]);
  });

  test('a call that gets no answer times out alone and is cancelled, and the next succeeds', async () => {
    const server = await remote();
    const w = await worldWith(server[kind], [call('s__hang'), call('s__echo', { text: 'next' })]);
    const [called, cancelled] = [once(server.events, 'call'), once(server.events, 'cancelled')];
    const asked = w.ask('Go.');
    await called;
    await w.clock.advance(5 * 60_000);
    await Promise.all([asked, cancelled]);

    expect(w.requests[1].addedText).toContain('timed out');
    expect(w.requests[2].results).toMatchObject([{ isError: false, content: [{ text: 'next' }] }]);
    expect(w.errors()).toEqual([]);
  });

  test('headers reach the server', async () => {
    const server = await remote();
    const first = once(server.events, 'request');
    await worldWith({ ...server[kind], headers: { Authorization: 'Bearer abc' } });

    expect((await first)[0].headers.authorization).toBe('Bearer abc');
  });
});

test('attempts grow apart, to five minutes, and a refusal is named with its status', async () => {
  const server = await remote();
  let attempts = 0;
  server.intercept = (_, response) => ++attempts && response.writeHead(401).end('Bad token');
  const w = await worldWith({ ...server.http, connectMs: 10 * HOUR });
  const armed = [];
  const after = w.clock.after.bind(w.clock);
  w.clock.after = (ms, run) => armed.push(ms) && after(ms, run);
  const waits = () => armed.filter((ms) => ms < HOUR);
  for (let n = 0; n < 10; n++) {
    await w.clock.advance(waits().at(-1) ?? 1000);
    await eventually(() => expect(waits()).toHaveLength(n + 1));
  }

  expect(waits().map((ms) => ms / 1000)).toEqual([2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
  expect(attempts).toBe(11);
  expect(w.errors()).toEqual([expect.stringContaining('Bad token (401)')]);
});

test('a server that forgets the session gets a new one, and a stop ends that', async () => {
  const server = await remote();
  const w = await worldWith(server.http);
  server.sessions.clear();
  await w.call('echo');
  await eventually(() => expect(w.errors()).toEqual([expect.stringContaining('404')]));
  await untilBack(w);

  expect(server.sessions.size).toBe(1);
  await w.framework.stop();
  expect(server.sessions.size).toBe(0);
});

test.each([
  ['an error status', (response) => response.writeHead(500).end('Oops'), 'Oops (500)'],
  [
    'a stream with no answer',
    (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end('data: {\n\n'),
    'no readable answer',
  ],
])('%s fails its own call, and not the session', async (_, answer, reason) => {
  const server = await remote();
  const w = await worldWith(server.http);
  server.intercept = (request, response) => {
    if (request.method !== 'POST') return false;
    server.intercept = undefined;
    return answer(response);
  };

  expect(await w.text('echo', { text: 'lost' })).toContain(reason);
  expect(await w.text('echo', { text: 'next' })).toBe('next');
});

test('the HTTP request of a cancelled call is closed', async () => {
  const server = await remote();
  const w = await worldWith(server.http);
  const closed = new Promise((done) =>
    server.events.on('request', ({ method }, response) => {
      if (method !== 'POST') return;
      server.events.removeAllListeners('request');
      response.on('close', () => done(response.writableEnded));
    }),
  );
  void w.call('hang');
  await once(server.events, 'call');
  await w.clock.advance(5 * 60_000);

  expect(await closed).toBe(false);
});

test('a handshake that never ends holds up the start only until its limit', async () => {
  const server = await remote();
  const w = await worldWith(server.http);
  await w.framework.stop();
  const arrived = new Promise((done) => {
    server.intercept = () => !done();
  });
  const restarted = w.restart();
  await arrived;
  await w.clock.advance(20_000);
  await restarted;

  expect(w.errors()).toEqual([expect.stringContaining('handshake within 20 s')]);
});
