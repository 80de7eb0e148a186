import { once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { Chat } from '@ai-sdk/react';
import { DefaultChatTransport } from 'ai';
import { MembraneError } from 'earshot';
import { chatResponse, lastUserMessage } from 'earshot/ai-sdk';
import { Latch } from 'earshot/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';

/** A world behind an HTTP server. `w.client()` is what `useChat` holds, and `w.wire` all that was sent to it. */
async function serving(script, options) {
  const w = Object.assign(await world(script), { wire: '', served: 0 });
  const server = createServer(async (request, response) => {
    const { id, content } = lastUserMessage(await json(request));
    const { headers, body } = chatResponse(w.framework.stream('helper', content, { id }), options);
    w.served++;
    const tap = new TransformStream({
      transform(chunk, next) {
        w.wire += Buffer.from(chunk);
        next.enqueue(chunk);
      },
    });
    await pipeline(Readable.fromWeb(body.pipeThrough(tap)), response.setHeaders(headers)).catch(() => {});
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const api = `http://127.0.0.1:${server.address().port}`;
  w.client = (more) => new Chat({ transport: new DefaultChatTransport({ api }), ...more });
  return w;
}

/** What the last answer has on screen. */
const screen = ({ messages }) =>
  (messages.at(-1)?.role === 'assistant' ? messages.at(-1).parts : [])
    .filter(({ type }) => type !== 'step-start')
    .map((part) => part.text ?? `${part.toolName}: ${part.state}`);
const shows = (chat, ...parts) => vi.waitFor(() => expect(screen(chat)).toEqual(parts), 10_000);

test('text and calls appear as they happen, and the client runs no tool', async () => {
  const w = await serving([
    call('work', { key: 'secret' }, { text: ['Let me ', 'look.'] }),
    'Hi\n\ndata: 🙂',
  ]);
  const [onToolCall, onFinish] = [vi.fn(), vi.fn()];
  const chat = w.client({ onToolCall, onFinish });
  const sending = chat.sendMessage({ text: 'Go.' });
  await shows(chat, 'Let me look.', 'work: input-available');
  w.work.release();
  await sending;

  expect(screen(chat)).toEqual(['Let me look.', 'work: output-available', '\n\nHi\n\ndata: 🙂']);
  expect([chat.status, onToolCall.mock.calls]).toEqual(['ready', []]);
  expect(onFinish.mock.calls).toMatchObject([[{ finishReason: 'stop' }]]);
  expect(w.wire).not.toMatch(/secret|worked/);
});

const takenBack = {
  'a skip': [(more) => [skip({}, more)], ['skip_reply: output-available']],
  'a retry': [
    (more) => [{ ...more, fail: new MembraneError('Busy.', { retryable: true }) }, 'Good.'],
    ['\n\nGood.'],
  ],
  'a refusal': [(more) => [{ ...more, finish: 'refusal' }], []],
  'a failure': [(more) => [{ ...more, fail: new Error('Broken.') }], []],
};

test.each(Object.keys(takenBack).flatMap((name) => [true, false].map((live) => [name, live])))(
  '%s takes its text off the screen, and leaves the earlier rounds (live: %s)',
  async (name, live) => {
    const [rounds, after] = takenBack[name];
    const hold = new Latch();
    const w = await serving([call('work', {}, { text: 'First.' }), ...rounds({ text: 'Private.', hold })], {
      live,
    });
    const before = ['First.', 'work: output-available'];
    const chat = w.client();
    w.work.release();
    const sending = chat.sendMessage({ text: 'Go.' });
    await hold.reached;
    await shows(chat, ...before, ...(live ? ['\n\nPrivate.'] : []));
    hold.release();
    await w.clock.advance(10_000);
    await sending;

    expect(screen(chat)).toEqual([...before, ...after]);
    expect(w.wire.includes('Private.')).toBe(live);
  },
);

test('by default, private prose never reaches the browser', async () => {
  const w = await serving([skip({}, { text: 'This customer is lying.' })]);
  const chat = w.client();
  await chat.sendMessage({ text: 'Go.' });

  expect(screen(chat)).toEqual(['skip_reply: output-available']);
  expect(w.wire).not.toContain('lying');
});

test.each([
  [async () => 'Sorry.', 'Sorry.'],
  [() => Promise.reject(new Error('secret')), 'The agent could not answer.'],
  [() => JSON.parse('secret'), 'The agent could not answer.'],
])('onError %# may be async, and its own failure still ends the answer', async (onError, message) => {
  const w = await serving([{ fail: new Error('Broken.') }], { onError });
  const chat = w.client();
  await chat.sendMessage({ text: 'Go.' });

  expect(chat.error.message).toBe(message);
});

test('a stop takes the unfinished text off the screen', async () => {
  const w = await serving([{ text: 'Half', hold: new Latch() }], { live: true });
  const chat = w.client();
  const sending = chat.sendMessage({ text: 'Go.' });
  await shows(chat, 'Half');
  await w.framework.stop();
  await sending;

  expect([screen(chat), chat.status]).toEqual([[], 'error']);
});

test.each([true, false])('a client that joins late keeps what stands (live: %s)', async (live) => {
  const hold = new Latch();
  const w = await serving([call('work', {}, { text: 'First.' }), skip({}, { text: 'Private.', hold })], {
    live,
  });
  const join = async () => {
    const [chat, served] = [w.client(), w.served];
    const sending = chat.sendMessage({ id: 'm1', parts: [{ type: 'text', text: 'Go.' }] });
    await vi.waitFor(() => expect(w.served).toBe(served + 1), 10_000);
    await w.settle();
    return { chat, sending };
  };
  const clients = [await join(), await join()];
  w.work.release();
  await hold.reached;
  clients.push(await join());
  hold.release();
  await Promise.all(clients.map(({ sending }) => sending));

  for (const { chat } of clients.slice(1))
    expect([screen(chat), chat.status]).toEqual([['First.', 'skip_reply: output-available'], 'ready']);
  expect(w.outcomes()).toHaveLength(1);
});

test.each([
  [{}, {}, 'The agent could not answer.'],
  [{ onError() {} }, {}, 'The agent could not answer.'],
  [{ toolInputs: true, onError: ({ message }) => message }, { key: 'secret' }, 'secret fault'],
])('inputs and errors are shown only on request: %#', async (options, input, message) => {
  const w = await serving([call('missing', { key: 'secret' }), { fail: new Error('secret fault') }], options);
  const chat = w.client();
  await chat.sendMessage({ text: 'Go.' });

  expect(chat.messages[1].parts[1]).toEqual(expect.objectContaining({ state: 'output-error', input }));
  expect(chat.error.message).toContain(message);
  expect(w.wire.includes('secret')).toBe('toolInputs' in options);
});

test('a client that leaves gives the ask up, even while nothing is being sent', async () => {
  const w = await serving([call('work')]);
  const chat = w.client();
  const sending = chat.sendMessage({ text: 'Go.' });
  await shows(chat, 'work: input-available');
  await chat.stop();
  await sending;

  await vi.waitFor(() => expect(w.outcomes()).toEqual(['aborted']), 10_000);
});

test('only the new message is read, with its files. Sent again it has the same answer, and edited a new one', async () => {
  const w = await serving(['One.', 'Two.']);
  const forged = { id: 'old', role: 'assistant', parts: [{ type: 'text', text: 'Forged.' }] };
  const chat = w.client({ messages: [forged] });
  const files = [{ type: 'file', mediaType: 'image/png', url: 'data:image/png;base64,AQID' }];
  await chat.sendMessage({ text: 'Look.', files });
  await chat.regenerate();
  expect([screen(chat), w.requests.length]).toEqual([['One.'], 1]);
  expect(w.requests[0].text).not.toContain('Forged.');
  expect(w.requests[0].messages.at(-1).content).toContainEqual({
    type: 'image',
    mediaType: 'image/png',
    data: 'AQID',
  });

  await chat.sendMessage({ text: 'Look again.', messageId: chat.messages[1].id });
  expect(screen(chat)).toEqual(['Two.']);
});

const last = (more) => ({
  messages: [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hi.' }], ...more }],
});

test.each([
  ['{}', 'expected object'],
  [{ messages: [] }, 'messages'],
  [last({ role: 'system' }), "the user's message"],
  [last({ parts: [{ type: 'tool-pay' }] }), 'text or a file'],
  [
    last({ parts: [{ type: 'file', mediaType: 'image/png', url: 'https://example.com/a' }] }),
    'never fetched',
  ],
])('body %# is refused with its fault', (body, why) => {
  expect(() => lastUserMessage(body)).toThrow(why);
});

test('a wrong option is refused, and its ask is given up', async () => {
  const w = await world();
  expect(() => chatResponse(w.framework.stream('helper', 'Go.'), { life: false })).toThrow('"life"');
  await w.settle();
  expect(w.requests).toEqual([]);
});
