import { anthropic } from '@ai-sdk/anthropic';
import { aiSdkMembrane } from 'earshot';
import { expect, test, vi } from 'vitest';
import { collect, request, text } from './harness.js';

const finish = (unified, raw) => ({
  type: 'finish',
  finishReason: { unified, raw },
  usage: { inputTokens: {}, outputTokens: {} },
});

/** A model that is no provider's, for what the specification allows and the tested packages do not send. */
const fake = (...parts) => ({
  specificationVersion: 'v4',
  provider: 'fake',
  modelId: 'fake',
  doStream: async () => ({ stream: ReadableStream.from(parts) }),
});

test.each([
  ['claude-sonnet-4-5', /a string, not a model/],
  [anthropic, /a provider, not a model/],
  [undefined, /needs an AI SDK language model/],
  [{ specificationVersion: 'v3', provider: 'embeddings', doEmbed() {} }, /needs an AI SDK language model/],
  [{ ...fake(), specificationVersion: 'v2' }, /this one is v2/],
])('refuses what is not a model of version 3 or 4 (%#)', (model, message) => {
  expect(() => aiSdkMembrane(model)).toThrow(
    expect.objectContaining({ code: 'invalid-option', message: expect.stringMatching(message) }),
  );
});

test.each([
  [{ maxTokens: 5 }, /"maxTokens".*maxOutputTokens/s],
  [{ maxOutputTokens: 0 }, /at maxOutputTokens/],
  [{ providerOptions: { thinking: true } }, /at providerOptions.thinking/],
])('refuses the options %j', (options, message) => {
  expect(() => aiSdkMembrane(fake(), options)).toThrow(message);
});

test('passes over calls that the provider ran itself, and parts that it does not know', async () => {
  const call = {
    type: 'tool-call',
    toolCallId: 'a',
    toolName: 'search',
    input: '{}',
    providerExecuted: true,
  };
  const model = fake(call, { type: 'ping' }, finish('other', 'eos'));
  expect(await collect(aiSdkMembrane(model).stream(request()))).toEqual([{ type: 'finish', reason: 'stop' }]);
});

test.each([['interrupted'], ['error'], ['other', 'insufficient_system_resource']])(
  'a finish of %s is no answer',
  async (unified, raw) => {
    const stream = aiSdkMembrane(fake(finish(unified, raw))).stream(request());
    await expect(collect(stream)).rejects.toMatchObject({ retryable: true });
  },
);

test('reads a message once, however many requests hold it', async () => {
  let reads = 0;
  const message = {
    role: 'user',
    get content() {
      reads++;
      return [text('Hello')];
    },
  };
  const membrane = aiSdkMembrane(fake(finish('stop')));
  for (let round = 0; round < 3; round++) await collect(membrane.stream(request([message])));
  expect(reads).toBe(1);
});

test('aborts the call when the consumer stops early, for a model that ignores a cancelled stream', async () => {
  const model = fake({ type: 'text-delta', id: '0', delta: 'One' });
  const doStream = vi.spyOn(model, 'doStream');
  for await (const _ of aiSdkMembrane(model).stream(request())) break;
  expect(doStream.mock.calls[0][0].abortSignal.aborted).toBe(true);
});
