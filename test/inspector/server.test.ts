import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { startInspector } from 'earshot/inspector';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { call } from '../harness.js';
import { inspected } from './rig.js';

/** Unlike `fetch`, this sends any header as it is given. One that is `undefined` is left out. */
async function send(w, path, { body, headers, method = body === undefined ? 'GET' : 'POST' } = {}) {
  const all = { authorization: `Bearer ${w.token}`, 'content-type': 'application/json', ...headers };
  const given = Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
  const sent = request(w.origin + path, { method, headers: given, agent: false });
  const [response] = await once(sent.end(typeof body === 'object' ? JSON.stringify(body) : body), 'response');
  return response;
}

async function watching(w, query = '') {
  const lines = createInterface(await send(w, `/api/watch${query}`))
    .on('error', () => {})
    [Symbol.asyncIterator]();
  /** The next snapshot that passes `test`. */
  return async (test = () => true) => {
    for (;;) {
      const snapshot = JSON.parse((await lines.next()).value);
      if (test(snapshot)) return snapshot;
    }
  };
}

const stateOf = async (w) => (await w.framework.inspect.agents())[0].state;
const PAUSE = { body: { agent: 'helper' } };

describe('the guards', () => {
  test('its address is on loopback, with a token of its own in the fragment', async () => {
    const [a, b] = [await inspected(), await inspected()];
    expect(a.inspector.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#token=[\w-]{43}$/);
    expect(a.token).not.toBe(b.token);
  });

  test.each([
    ['no token', { headers: { authorization: undefined } }, 401, /token/],
    ['a wrong token', { headers: { authorization: 'Bearer wrong' } }, 401, /token/],
    ['another Host', { headers: { host: 'site.example' } }, 403, /Host/],
    ['a Host that only begins well', { headers: { host: 'localhost.site.example' } }, 403, /Host/],
    ['another Origin', { headers: { origin: 'http://site.example' } }, 403, /Origin/],
    ["another port's Origin", { headers: { origin: 'http://127.0.0.1:1' } }, 403, /Origin/],
    ['a null Origin', { headers: { origin: 'null' } }, 403, /Origin/],
    ['GET', { method: 'GET', body: undefined }, 405, /POST only/],
    ['PUT', { method: 'PUT' }, 405, /POST only/],
    ["a form's type", { headers: { 'content-type': 'text/plain' } }, 415, /application\/json/],
    ['a body of unknown length', { headers: { 'transfer-encoding': 'chunked' } }, 411, /Content-Length/],
    ['a long body', { body: `{"agent":"helper"}${' '.repeat(16_384)}` }, 413, /16384 bytes/],
    ['broken JSON', { body: '{' }, 400, /not JSON/],
    ['a wrong field', { body: { agent: 7 } }, 400, /agent: .*string/],
    ['an unknown agent', { body: { agent: 'nobody' } }, 404, /No agent is named "nobody"/],
  ])('%s changes nothing', async (_, wrong, status, words) => {
    const w = await inspected();
    const response = await send(w, '/api/pause', { ...PAUSE, ...wrong });
    expect([response.statusCode, (await json(response)).error]).toEqual([
      status,
      expect.stringMatching(words),
    ]);
    expect(await stateOf(w)).toBe('ready');
  });

  test.each(['/api/watch', '/api/explain'])('%s needs the token in its header', async (path) => {
    const w = await inspected();
    const response = await send(w, `${path}?token=${w.token}`, { headers: { authorization: undefined } });
    expect(response.statusCode).toBe(401);
  });

  test('the page checks Host too, and may load nothing from outside', async () => {
    const w = await inspected();
    expect((await send(w, '/', { headers: { host: 'site.example' } })).statusCode).toBe(403);
    const { statusCode, headers } = await send(w, '/', { headers: { authorization: undefined } });
    expect(statusCode).toBe(200);
    expect(headers).toMatchObject({ 'referrer-policy': 'no-referrer', 'cache-control': 'no-store' });
    expect(headers['content-security-policy']).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
    expect(headers['content-security-policy']).not.toMatch(/unsafe|\*|http|data:/);
  });

  test('a tunnel from another port is let in, and nothing logs the token', async () => {
    const w = await inspected();
    const headers = { host: 'localhost:9000', origin: 'http://localhost:9000' };
    expect((await send(w, '/api/pause', { ...PAUSE, headers })).statusCode).toBe(200);
    expect(await stateOf(w)).toBe('paused');
    expect(JSON.stringify(w.logs)).not.toContain(w.token);
  });

  test.each([
    ['/package.json', 404, /nothing at this path/],
    ['/api/watch?before=x', 400, /before/],
    ['/api/watch?limit=100000', 400, /limit/],
    ['/api/watch?conversation=~x', 400, /conversation is wrong/],
  ])('%s is refused with its cause', async (path, status, words) => {
    const response = await send(await inspected(), path);
    expect([response.statusCode, (await json(response)).error]).toEqual([
      status,
      expect.stringMatching(words),
    ]);
  });
});

describe('watching', () => {
  test('an event brings a snapshot, with no timer', async () => {
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => vi.useRealTimers());
    const w = await inspected(['Hello.']);
    const next = await watching(w);
    expect((await next()).timeline.rows).toEqual([]);
    await w.say('general', 'Hi.');
    const { timeline } = await next(({ status }) => status.watermarks.published.length > 0);
    expect(timeline.rows.at(-1).posts).toMatchObject([{ place: '#general', text: 'Hello.' }]);
  });

  test('so does a message that wakes nobody', async () => {
    const w = await inspected();
    const next = await watching(w);
    await next();
    await w.say('general', 'Just chatting.', { ambient: true });
    expect((await next()).timeline.unread).toMatchObject([{ text: 'Just chatting.' }]);
  });

  test('prose that has no listener is still held as a draft', async () => {
    const w = await inspected(['For the host.'], { deaf: ['speech'] });
    await (await watching(w))();
    await w.framework.push('helper', { eventId: 'e', content: 'Ping.' });
    await w.idle();
    expect(await w.framework.drafts.list('helper')).toMatchObject([{ reason: 'no-listener' }]);
  });

  test("an approval comes without the host's context", async () => {
    const w = await inspected([call('refund'), 'Asked.']);
    await w.ask('Refund me.', { context: { secret: 'hunter2' } });
    const snapshot = await (await watching(w))();
    expect(snapshot.approvals.items).toMatchObject([{ tool: 'refund' }]);
    expect(JSON.stringify(snapshot)).not.toContain('hunter2');
  });
});

describe('starting and closing', () => {
  test('a wrong or taken port is named', async () => {
    const w = await inspected();
    const port = Number(new URL(w.origin).port);
    await expect(startInspector(w.framework, { port: -1 })).rejects.toThrow(/not started: port/);
    await expect(startInspector(w.framework, { port })).rejects.toThrow(
      new RegExp(`port ${port}.*EADDRINUSE`),
    );
  });

  test('close leaves no server, socket or timer, even with a page open', async () => {
    const sockets = () => process.getActiveResourcesInfo().filter((name) => name.startsWith('TCP'));
    vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval'] });
    onTestFinished(() => vi.useRealTimers());
    const w = await inspected();
    await (await watching(w))();
    expect([sockets().length > 0, vi.getTimerCount()]).toEqual([true, 1]);

    await Promise.all([w.inspector.close(), w.inspector.close()]);
    await expect.poll(() => [sockets(), vi.getTimerCount()]).toEqual([[], 0]);
  });
});
