import { ManualClock } from 'earshot/testing';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Frame } from '../../../src/servers/mcp/framing.js';
import { limitBody } from '../../../src/servers/mcp/http-body.js';
import { NotSent, Rpc, RpcError } from '../../../src/servers/mcp/rpc.js';

const LIMIT = 1024;
const line = (message) => JSON.stringify({ jsonrpc: '2.0', ...message });
const never = () => new Promise(() => {});

function session() {
  const [sent, reports, clock] = [[], [], new ManualClock()];
  const transport = { send: async (message) => sent.push(message), close: async () => {} };
  const rpc = new Rpc(transport, clock, (error) => reports.push(error.message));
  const frame = new Frame(transport, LIMIT);
  const hear = (...messages) =>
    frame.addLines(Buffer.from(messages.map((each) => `${line(each)}\n`).join('')));
  return {
    rpc,
    frame,
    hear,
    sent,
    reports,
    clock,
    answers: () => sent.map(({ id, error }) => [id, error?.code]),
  };
}

function* chunks(bytes, sizes) {
  for (let at = 0, n = 0; at < bytes.length; n++) {
    const from = at;
    at += sizes[n % sizes.length];
    yield bytes.subarray(from, at);
  }
}
const sizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 3000 })), {
  minLength: 1,
});

test('however a stream is cut, good messages are handled in order and each bad one gets its own error', async () => {
  const large = { id: 'inner', pad: 'é'.repeat(LIMIT), last: { a: 1, id: 'inner' } };
  const kinds = {
    request: (id, text) => [line({ id, method: 'm', params: { text }, more: 1 }), [id, undefined], text],
    notification: (_, text) => [line({ method: 'm', params: { text } }), undefined, text],
    marked: (_, text) => [`\uFEFF${line({ method: 'm', params: { text } })}`, undefined, text],
    blank: () => [' '],
    unknown: (id) => [line({ id, method: 'constructor' }), [id, -32601]],
    unknownNotification: () => [line({ method: 'other' })],
    log: (_, text) => [`Listening ${JSON.stringify(text)}`, [null, -32700]],
    scalar: () => ['null', [null, -32600]],
    batch: (id) => [`[${line({ id, method: 'm' })}]`, [null, -32600]],
    misshapen: (id) => [line({ id, method: 7 }), [id, -32600]],
    strayResponse: (id) => [line({ id, result: {} })],
    idlessError: () => [line({ id: null, error: { code: -32700, message: '' } })],
    largeIdFirst: (id) => [line({ id, method: 'm', params: large }), [id, -32600]],
    largeIdLast: (id) => [line({ method: 'm', params: large, id: `r${id}` }), [`r${id}`, -32600]],
    largeNotification: () => [line({ method: 'm', params: large }), [null, -32600]],
    largeResponse: (id) => [line({ id, result: large })],
  };
  const messages = fc.array(fc.tuple(fc.constantFrom(...Object.keys(kinds)), fc.string({ unit: 'binary' })));
  const property = fc.property(messages, sizes, fc.constantFrom('\n', '\r\n'), (picks, sizes, end) => {
    const { rpc, frame, answers } = session();
    const handled = [];
    rpc.on('m', ({ text }) => void handled.push(text));
    const cases = picks.map(([kind, text], id) => kinds[kind](id, text));
    for (const chunk of chunks(Buffer.from(cases.map(([text]) => text + end).join('')), sizes))
      frame.addLines(chunk);

    expect(answers()).toEqual(cases.map((each) => each[1]).filter(Boolean));
    expect(handled).toEqual(cases.map((each) => each[2]).filter((text) => text !== undefined));
  });
  await fc.assert(property, { seed: 4, numRuns: 300 });
});

test('however an event stream is cut, only its oversized events are discarded', async () => {
  const property = fc.property(
    fc.array(fc.boolean()),
    sizes,
    fc.constantFrom('\n', '\r\n'),
    async (large, sizes, end) => {
      const events = large.map((is, n) => `data: ${n} ${'x'.repeat(is ? 150 : 60)}${end}${end}`);
      const body = ReadableStream.from(chunks(Buffer.from(events.join('')), sizes));
      let discarded = 0;
      const response = new Response(body, { headers: { 'content-type': 'text/event-stream' } });
      const text = await limitBody(response, 100, { oversized: () => discarded++, ended() {} }).text();

      const kept = text.split(/\r?\n\r?\n/).filter((event) => event && !event.endsWith('event: discarded'));
      expect(kept).toEqual(events.filter((_, n) => !large[n]).map((event) => event.trim()));
      expect(discarded).toBe(large.filter(Boolean).length);
    },
  );
  await fc.assert(property, { seed: 4, numRuns: 60 });
});

test('a slow handler holds up nothing behind it', () => {
  const { rpc, hear, answers } = session();
  const order = [];
  rpc.on('slow', ({ n }) => order.push(n) && never());
  hear(
    { id: 1, method: 'slow', params: { n: 1 } },
    { method: 'slow', params: { n: 2 } },
    { id: 3, method: 'ping' },
  );

  expect(order).toEqual([1, 2]);
  expect(answers()).toEqual([[3, undefined]]);
});

test('errors keep their code and data both ways, and a bug tells the peer nothing', async () => {
  const { rpc, hear, sent, reports } = session();
  const error = { code: -32001, message: 'No', data: { why: 1 } };
  rpc.on('refuse', () => Promise.reject(new RpcError(error.code, error.message, error.data)));
  rpc.on('bug', () => Promise.reject(new Error('secret')));
  const asked = rpc.request('m');
  hear({ id: 'a', method: 'refuse' }, { id: 'b', method: 'bug' }, { id: 1, error });

  await expect(asked).rejects.toMatchObject(error);
  expect(sent.slice(1).map(({ error }) => error)).toEqual([
    error,
    { code: -32603, message: 'Internal error' },
  ]);
  expect(reports).toEqual(['Its bug could not be handled: secret']);
});

test('a time-out and an abort are told to the peer, and leave no timer', async () => {
  const { rpc, sent, clock } = session();
  const abort = new AbortController();
  const outcomes = Promise.allSettled([
    rpc.request('a', {}, { timeoutMs: 500 }),
    rpc.request('b', {}, abort),
  ]);
  await clock.advance(500);
  abort.abort(new Error('enough'));

  expect((await outcomes).map(({ reason }) => reason.message)).toEqual([
    'a got no answer within 0.5 s',
    'enough',
  ]);
  expect(sent.slice(2).map(({ params }) => params.requestId)).toEqual([1, 2]);
  expect(clock.pending).toBe(0);
});

test('a request that the peer cancels is aborted, and gets no answer', async () => {
  const { rpc, hear, sent, clock } = session();
  const aborted = [];
  rpc.on(
    'm',
    (_, { id, signal }) =>
      new Promise((end) => signal.addEventListener('abort', () => end(aborted.push(id)))),
  );
  hear(
    { id: 1, method: 'm' },
    { id: 2, method: 'm' },
    { method: 'notifications/cancelled', params: { requestId: 2 } },
  );
  await clock.advance(0);

  expect(aborted).toEqual([2]);
  expect(sent).toEqual([]);
});

test('a flood is refused past the bound and reported once, and answers still get through', async () => {
  const { rpc, hear, sent, reports } = session();
  rpc.on('m', never);
  const asked = rpc.request('m');
  hear(...Array.from({ length: 4100 }, (_, id) => ({ id, method: 'm' })), { id: 1, result: 'through' });

  expect(sent.slice(1).map(({ error }) => error.code)).toEqual(Array(4).fill(-32000));
  expect(reports).toHaveLength(1);
  expect(await asked).toBe('through');
});

test('the end of a session tells what may have happened from what did not', async () => {
  const { rpc } = session();
  const asked = rpc.request('m');
  void rpc.close(new Error('gone'));

  await expect(asked).rejects.toThrow('may have taken effect');
  await expect(rpc.request('m')).rejects.toBeInstanceOf(NotSent);
});
