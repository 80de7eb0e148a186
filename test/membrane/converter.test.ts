import { aiSdkMembrane, xmlToolMembrane } from 'earshot';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { assistant, collect, request, results, text, user } from './harness.js';

const FINISH = {
  type: 'finish',
  finishReason: { unified: 'stop' },
  usage: { inputTokens: {}, outputTokens: {} },
};

/** Keeps each prompt as it was handed over, with no copy. */
function recording(wrap) {
  const prompts = [];
  const model = {
    specificationVersion: 'v3',
    provider: 'test',
    modelId: 'test',
    async doStream({ prompt }) {
      prompts.push(prompt);
      return { stream: ReadableStream.from([FINISH]) };
    },
  };
  const membrane = wrap(aiSdkMembrane(model, { cache: false }));
  return { prompts, send: (messages) => collect(membrane.stream(request(messages))) };
}

const call = (name) => assistant({ type: 'tool-call', id: 'a', name, input: {} });

/** A blank message becomes none, and a result with an image two. A result takes its name from the message before. */
const MESSAGES = [
  user('Hello'),
  user(' '),
  call('look'),
  call('listen'),
  results({ id: 'a', content: [text('Seen'), { type: 'image', mediaType: 'image/png', data: 'AAAA' }] }),
];

test.each([
  ['native', (membrane) => membrane],
  ['XML', xmlToolMembrane],
])('a %s prompt does not depend on the requests before or after it', async (_, wrap) => {
  const step = fc.record({ keep: fc.nat(8), add: fc.array(fc.constantFrom(...MESSAGES), { maxLength: 4 }) });
  const property = fc.property(fc.array(step, { minLength: 2 }), async (steps) => {
    const used = recording(wrap);
    const expected = [];
    const messages = [];
    for (const { keep, add } of steps) {
      messages.splice(keep, Infinity, ...add);
      await used.send(messages);
      const fresh = recording(wrap);
      await fresh.send(messages);
      expected.push(...fresh.prompts);
    }
    expect(used.prompts).toEqual(expected);
  });
  await fc.assert(property, { seed: 1 });
});

test('a tool that a middleware adds to one request is not in the next', async () => {
  const offered = [];
  const membrane = aiSdkMembrane({
    specificationVersion: 'v3',
    provider: 'test',
    modelId: 'test',
    async doStream({ tools }) {
      offered.push(tools.map(({ name }) => name));
      tools.push({ type: 'provider', id: 'test.search', name: 'search', args: {} });
      return { stream: ReadableStream.from([FINISH]) };
    },
  });
  const tools = [{ name: 'look', description: 'Looks.', inputSchema: { type: 'object' } }];
  for (const said of ['Hello', 'Again']) await collect(membrane.stream({ ...request([user(said)]), tools }));

  expect(offered).toEqual([['look'], ['look']]);
});
