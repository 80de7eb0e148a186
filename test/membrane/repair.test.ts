import { AgentFramework, memoryStore } from 'earshot';
import { describe, expect, onTestFinished, test } from 'vitest';
import { connect, providers } from './harness.js';

const OK = { text: 'Ok.' };
const rejected = (message, more) => ({
  error: { status: 400, type: 'invalid_request_error', message, ...more },
});
const image = (data) => ({ type: 'image', mediaType: 'image/png', data });

/** Asks each question of a new framework on one store, so every repair has to outlast a restart. */
function asker(store = memoryStore()) {
  return async (membrane, ...questions) => {
    for (const question of questions) {
      const agents = [{ name: 'helper', systemPrompt: 'You help.' }];
      const framework = await AgentFramework.create({ store, membrane, agents });
      onTestFinished(() => framework.stop());
      await framework.start();
      expect(await framework.ask('helper', question)).toEqual(OK);
      await framework.stop();
    }
  };
}

describe.each(providers)('an agent on %s', (provider) => {
  const api = provider.split(' ')[0];

  // OpenAI's Chat Completions API has no reasoning to send back.
  test.skipIf(api === 'chat')('gets past stale reasoning with one retry', async () => {
    const stale = {
      anthropic: 'messages.1.content.0: Invalid `signature` in `thinking` block',
      responses: 'The encrypted content for item rs_1 could not be verified.',
      compatible: 'Corrupted thought signature.',
    }[api];
    const { membrane, mock } = await connect(provider, [
      { reasoning: 'Old thought', ...OK },
      rejected(stale),
      OK,
      OK,
    ]);
    await asker()(membrane, 'One?', 'Two?', 'Three?');

    const sent = mock.requests.map(({ body }) => JSON.stringify(body).includes('Old thought'));
    expect(sent).toEqual([false, true, false, false]);
  });

  test('loses the large image that twenty more made too large, and only that', async () => {
    const large = 'LLLL'.repeat(500);
    const rule = (body) =>
      JSON.stringify(body).includes(large)
        ? rejected(
            'At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels',
          )
        : OK;
    const { membrane, sent } = await connect(provider, [OK, rule, rule, rule]);
    await asker()(membrane, [image(large)], Array(20).fill(image('SSSS')), 'And now?');

    expect(sent().match(/SSSS/g)).toHaveLength(20);
  });

  test.each([
    {
      anthropic: rejected('prompt is too long: 213462 tokens > 200000 maximum'),
      responses: rejected('Your input exceeds the context window of this model.', {
        code: 'context_length_exceeded',
      }),
      chat: rejected("This model's maximum context length is 8192 tokens.", {
        code: 'context_length_exceeded',
      }),
      compatible: rejected(
        'The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).',
      ),
    }[api],
    rejected('Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 40000.', {
      status: 429,
    }),
  ])('sends less after "$error.message"', async (tooLong) => {
    const { membrane, mock } = await connect(provider, [OK, tooLong, OK, OK]);
    await asker()(membrane, 'and '.repeat(5000), 'Two?');

    const [, before, after] = mock.requests.map(({ body }) => JSON.stringify(body));
    expect([after.length < before.length, after.includes('Two?')]).toEqual([true, true]);
  });

  test("takes over another provider's history", async () => {
    const ask = asker();
    const first = await connect(api === 'anthropic' ? 'responses v3' : 'anthropic v3', [
      { reasoning: 'Old thought', ...OK },
    ]);
    await ask(first.membrane, 'One?');
    const { membrane, sent } = await connect(provider, [OK]);
    await ask(membrane, 'Two?');

    expect(sent().match(/One\?|Old thought|Two\?/g)).toEqual(['One?', 'Two?']);
  });
});

test("the words of an error that the provider's package cannot parse are kept", async () => {
  const body = [
    { error: { code: 400, message: 'Corrupted thought signature.', status: 'INVALID_ARGUMENT' } },
  ];
  const fetch = async () => Response.json(body, { status: 400, statusText: 'Bad Request' });
  const { failure } = await connect('compatible v3', [], undefined, { fetch });

  expect((await failure()).cause).toContain('Corrupted thought signature.');
});

test('a request for a summary pays for no cache entry', async () => {
  const { send, sent } = await connect('anthropic v3', [OK]);
  await send(undefined, { purpose: 'summary' });

  expect(sent()).not.toContain('cache_control');
});
