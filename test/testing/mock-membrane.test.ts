import { spawnSync } from 'node:child_process';
import { checkRequest, Latch, MockMembrane } from 'earshot/testing';
import { describe, expect, test, vi } from 'vitest';

const text = (text) => ({ type: 'text', text });
const user = (words) => ({ role: 'user', content: [text(words)] });
const assistant = (...content) => ({ role: 'assistant', content });
const call = (id, more) => ({ type: 'tool-call', id, name: 'look', input: {}, ...more });
const result = (id, more) => ({ type: 'tool-result', id, content: [text('ok')], isError: false, ...more });
const results = (...content) => ({ role: 'tool', content });
const look = { name: 'look', description: 'Looks.', inputSchema: { type: 'object' } };
const hi = user('hi');
const stop = { type: 'finish', reason: 'stop' };

const request = (more) => ({
  agent: 'helper',
  conversation: 'main',
  purpose: 'turn',
  system: 'Help.',
  tools: [look],
  messages: [hi],
  signal: new AbortController().signal,
  ...more,
});

async function play(membrane, more, events = []) {
  for await (const event of membrane.stream(request(more))) events.push(event);
  return events;
}

describe('MockMembrane', () => {
  const usage = { inputTokens: 3, outputTokens: 1 };
  test.each([
    ['a string', 'yes', [text('yes'), stop]],
    ['an empty response', {}, [stop]],
    ['a refusal', { finish: 'refusal', usage }, [{ type: 'finish', reason: 'refusal', usage }]],
    ['deltas that just end', { text: ['a', 'b'], finish: 'none' }, [text('a'), text('b')]],
    ['a function', async ({ addedText }) => `${addedText}!`, [text('hi!'), stop]],
    [
      'reasoning and calls',
      { reasoning: 'hm', calls: [{ name: 'look' }, { name: 'look', id: 'x', input: null }] },
      [
        { type: 'reasoning', text: 'hm' },
        call('call_1'),
        call('x', { input: null }),
        { type: 'finish', reason: 'tool-calls' },
      ],
    ],
  ])('plays %s', async (_, round, events) => {
    expect(await play(new MockMembrane([round]))).toEqual(events);
  });

  test('a failure comes after its text, and is no violation', async () => {
    const fail = new Error('overloaded');
    const membrane = new MockMembrane([{ text: 'half', fail }]);
    const events = [];
    await expect(play(membrane, {}, events)).rejects.toBe(fail);
    expect(events).toEqual([text('half')]);
    membrane.assertDone();
  });

  test('added rounds follow the script, and the fallback follows them', async () => {
    const membrane = new MockMembrane(['one'], { fallback: 'more' }).add('two');
    expect(() => membrane.assertDone()).toThrow('2 unplayed');
    for (const said of ['one', 'two', 'more', 'more'])
      expect(await play(membrane)).toEqual([text(said), stop]);
    membrane.assertDone();
  });

  test('a held round finishes on release', async () => {
    const hold = new Latch();
    const events = [];
    const played = play(new MockMembrane([{ text: 'so', hold }]), {}, events);
    await hold.reached;
    await new Promise(setImmediate);
    expect(events).toEqual([text('so')]);
    hold.release();
    expect(await played).toEqual([text('so'), stop]);
  });

  test.each([
    ['a held round', (hold) => ({ hold })],
    ['a function that waits', (hold) => () => hold.wait()],
    ['a function that honours the signal', (hold) => (request) => hold.wait(request.signal)],
  ])('an abort ends %s', async (_, round) => {
    const hold = new Latch();
    const abort = new AbortController();
    const membrane = new MockMembrane([round(hold)]);
    const played = play(membrane, { signal: abort.signal });
    await hold.reached;
    abort.abort(new Error('stopping'));
    await expect(played).rejects.toThrow('stopping');
    membrane.assertDone();
  });

  test('call ids avoid those of an earlier membrane', async () => {
    const messages = [hi, assistant(call('call_1')), results(result('call_1'))];
    const [first] = await play(new MockMembrane([{ calls: [{ name: 'look' }] }]), { messages });
    expect(first.id).toBe('call_2');
  });

  test('a request is a snapshot that knows what it added in its conversation', async () => {
    const membrane = new MockMembrane([], { fallback: 'ok' });
    const messages = [user('hi')];
    await play(membrane, { messages });
    await play(membrane, { conversation: 'other', messages: [user('psst')] });
    messages.push(assistant(call('a')), results(result('a')));
    await play(membrane, { messages });
    messages[0].content[0].text = 'edited';
    await play(membrane, { messages });
    await play(membrane, { messages, system: 'Changed.' });
    await play(membrane, { messages, system: 'Changed.', tools: [] });

    const [first, , second] = membrane.requests;
    expect(first.text).toBe('Help.\nhi');
    expect(second.addedText).toBe('look({})\nok');
    expect(second.results).toEqual([result('a')]);
    expect(membrane.requests.map(({ continues }) => continues)).toEqual([
      true,
      true,
      true,
      false,
      false,
      false,
    ]);
  });

  test.each([
    ['an unexpected request', [], {}, 'no round for request 1'],
    ['a bad request', ['ok'], { messages: [user(' ')] }, 'blank text'],
    ['a failed expectation in a round', [() => expect(1).toBe(2)], {}, 'expected 1 to be 2'],
    ['a function that returns no round', [() => {}], {}, 'undefined is not a round'],
  ])('%s is a violation', async (_, script, more, message) => {
    const onViolation = vi.fn();
    const membrane = new MockMembrane(script, { onViolation });
    await expect(play(membrane, more)).rejects.toThrow(message);
    expect(onViolation).toHaveBeenCalledOnce();
    expect(() => membrane.assertDone()).toThrow(message);
  });

  test('a violation fails the process even if the caller catches it', () => {
    const script = `
      import { MockMembrane } from './src/testing/index.ts';
      const request = { ...${JSON.stringify(request())}, signal: new AbortController().signal };
      try { for await (const _ of new MockMembrane().stream(request)); } catch {}`;
    const run = spawnSync(process.execPath, ['--import=tsx', '--input-type=module', '-e', script]);
    expect(String(run.stderr)).toContain('no round for request 1');
    expect(run.status).toBe(1);
  });

  test('a misspelt field is refused', () => {
    expect(() => new MockMembrane([{ toolCalls: [] }])).toThrow('no field "toolCalls"');
  });
});

describe('checkRequest', () => {
  const exchange = (made, answer = result(made.id)) => ({ messages: [hi, assistant(made), results(answer)] });

  test('accepts parallel calls, and a message heard after their results', () => {
    const round = assistant({ type: 'reasoning', text: '' }, text('😀'), call('a'), call('b'));
    expect(checkRequest(request({ messages: [hi, round, results(result('b'), result('a')), hi] }))).toEqual(
      [],
    );
  });

  test.each([
    ['first message', { messages: [] }],
    ['first message', { messages: [assistant(text('a')), hi] }],
    ['last message', { messages: [hi, assistant(text('a'))] }],
    ['"b" is not followed', { messages: [hi, assistant(call('a'), call('b')), results(result('a'))] }],
    ['"a" is not followed', { messages: [hi, assistant(call('a')), hi, results(result('a'))] }],
    ['answers no call', { messages: [hi, results(result('a'))] }],
    ['used twice', { messages: [...exchange(call('a')).messages, ...exchange(call('a')).messages] }],
    ['is empty', { messages: [{ role: 'user', content: [] }] }],
    ['only reasoning', { messages: [hi, assistant({ type: 'reasoning', text: 'hm' }), hi] }],
    ['cannot go there', { messages: [{ role: 'user', content: [call('a')] }, results(result('a'))] }],
    ['blank text', exchange(call('a'), result('a', { content: [text('')] }))],
    ['empty error', exchange(call('a'), result('a', { content: [], isError: true }))],
    ['call id that is not portable', exchange(call('a:1'))],
    ['tool name that is not portable', exchange(call('a', { name: 'a.b' }))],
    ['not an object', exchange(call('a', { input: [] }))],
    ['lone surrogate', exchange(call('a', { input: { deep: ['\ud83d'] } }))],
    ['lone surrogate', { system: '\ud83d' }],
    ['offered twice', { tools: [look, look] }],
    ['name that is not portable', { tools: [{ ...look, name: 'a b' }] }],
    ['no object schema', { tools: [{ ...look, inputSchema: {} }] }],
  ])('reports: %s', (problem, more) => {
    expect(checkRequest(request(more)).join()).toContain(problem);
  });
});
