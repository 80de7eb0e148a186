import { describe, expect, test } from 'vitest';
import { connect, providers, request, results, stored, text, user } from './harness.js';

describe.each(providers)('%s', (provider) => {
  test('streams text and ends with usage', async () => {
    const { send } = await connect(provider, [{ text: 'Hello there' }]);
    const usage = provider.startsWith('anthropic')
      ? { inputTokens: 2, outputTokens: 7, cachedInputTokens: 0 }
      : { inputTokens: 100, outputTokens: 7, cachedInputTokens: 60 };
    expect(await send()).toEqual([text('Hello '), text('there'), { type: 'finish', reason: 'stop', usage }]);
  });

  test('parses tool input, passes broken JSON on raw, and can send all of it back', async () => {
    const calls = [{ at: 'sky' }, '', '{"at": sky'].map((input) => ({ name: 'look', input }));
    const { send } = await connect(provider, [{ calls }, { text: 'Blue' }]);
    const events = await send();
    expect(events).toMatchObject([
      ...calls.map(() => ({ type: 'tool-call', name: 'look' })),
      { reason: 'tool-calls' },
    ]);
    const made = events.slice(0, -1);
    expect(made.map(({ input }) => input)).toEqual([{ at: 'sky' }, {}, '{"at": sky']);
    const answers = results(...made.map(({ id }) => ({ id, content: [], isError: true })));
    expect(await send([user('Hello'), stored(events), answers, user('And?'), user('Well?')])).toContainEqual(
      text('Blue'),
    );
  });

  test.skipIf(provider.startsWith('chat'))('gives reasoning whole, and sends it back', async () => {
    const reply = {
      reasoning: 'Better look first',
      redacted: true,
      text: 'Looking',
      calls: [{ name: 'look', id: 'a' }],
    };
    const { send, sent } = await connect(provider, [reply, {}]);
    const events = await send();
    expect(events[0]).toMatchObject({ type: 'reasoning', text: 'Better look first' });
    await send([user('Hello'), stored(events), results({ id: 'a', content: [text('Blue')] })]);
    expect(sent()).toContain('Better look first');
    expect(sent()).toMatch(/"signature".*"redacted_thinking"|"sealed-1"|"signed-a"/);
  });

  test.each(['length', 'refusal'])('reports %s', async (finish) => {
    const { send } = await connect(provider, [{ text: 'No', finish }]);
    expect((await send()).at(-1).reason).toBe(finish);
  });

  test('hangs up when the consumer stops early', async () => {
    const { membrane, mock } = await connect(provider, [{ text: 'One two', cut: 'hang' }]);
    for await (const event of membrane.stream(request())) {
      expect(event).toEqual(text('One '));
      break;
    }
    await mock.requests[0].closed;
  });

  test('an abort ends a silent stream with its reason, and hangs up', async () => {
    const { membrane, mock } = await connect(provider, [{ text: 'One', cut: 'hang' }]);
    const turn = new AbortController();
    const stream = membrane.stream(request(undefined, { signal: turn.signal }))[Symbol.asyncIterator]();
    await stream.next();
    const waiting = stream.next();
    turn.abort(new Error('Stopping'));
    await expect(waiting).rejects.toBe(turn.signal.reason);
    await mock.requests[0].closed;
  });

  test('sends nothing once aborted', async () => {
    const { send, mock } = await connect(provider, []);
    await expect(send(undefined, { signal: AbortSignal.abort() })).rejects.toThrow(/abort/);
    expect(mock.requests).toEqual([]);
  });
});
