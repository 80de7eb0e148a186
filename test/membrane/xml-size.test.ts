import { xmlToolMembrane } from 'earshot';
import { expect, test } from 'vitest';

const CALL = '<function_calls>\n<invoke name="note">\n';
const VALUE = `${CALL}<parameter name="text">`;

const request = {
  agent: 'helper',
  conversation: 'main',
  purpose: 'turn',
  system: 'You help.',
  messages: [{ role: 'user', content: [{ type: 'text', text: 'Go.' }] }],
  tools: [{ name: 'note', description: 'Notes.', inputSchema: { type: 'object', properties: {} } }],
  signal: new AbortController().signal,
};

// At this size, a reader that took quadratic time would run for minutes.
test.each([
  ['', '<invoke'],
  ['', '<invoke name="'],
  ['', '`<invoke'],
  ['', '<function_calls>'],
  ['<function_calls>', ' '],
  ['<function_calls>', '<invoke name="note">'],
  [CALL, '<parameter name="text">'],
  [CALL, '<parameter '],
  [VALUE, '</parameter'],
  [VALUE, '</parameter> '],
  [VALUE, '&lt;'],
  [VALUE, '\n'],
])('%j and then nothing but %j is read to a finish', async (start, unit) => {
  const text = start + unit.repeat(800_000 / unit.length);
  const model = {
    async *stream() {
      for (let at = 0; at < text.length; at += 16) yield { type: 'text', text: text.slice(at, at + 16) };
      yield { type: 'finish', reason: 'stop' };
    },
  };
  const types = [];
  for await (const { type } of xmlToolMembrane(model).stream(request)) types.push(type);

  expect(types.at(-1)).toBe('finish');
});
