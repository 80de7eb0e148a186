import { aiSdkMembrane } from 'earshot';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { assistant, collect, connect, request, results, stored, text, user } from './harness.js';

const chatter = (count) => Array.from({ length: count }, (_, index) => user(`Message ${index}`));

describe.each(['anthropic v3', 'anthropic v4'])('%s', (provider) => {
  test('each request reads all that the one before wrote', async () => {
    const round = fc.record({
      calls: fc.nat(25),
      speaks: fc.boolean(),
      heard: fc.integer({ min: 1, max: 45 }),
    });
    const property = fc.property(fc.array(round, { minLength: 2, maxLength: 5 }), async (rounds) => {
      const script = rounds.map(({ calls, speaks }) => ({
        text: speaks ? 'Yes' : undefined,
        calls: Array(calls).fill({ name: 'look' }),
      }));
      const { send } = await connect(provider, script);
      const messages = [];
      let written = 0;
      for (const { heard } of rounds) {
        messages.push(...chatter(heard));
        const events = await send([...messages]);
        expect(events.at(-1).usage.cachedInputTokens).toBe(written);
        written = events.at(-1).usage.inputTokens;
        const calls = events.filter(({ type }) => type === 'tool-call');
        if (events.length > 1) messages.push(stored(events));
        if (calls.length > 0)
          messages.push(results(...calls.map(({ id }) => ({ id, content: [text('Done')] }))));
      }
    });
    await fc.assert(property, {
      seed: 1,
      numRuns: 12,
      examples: [[Array(2).fill({ calls: 0, speaks: false, heard: 30 })]],
    });
  });

  test('the cache is read after a restart, and the system prompt in another conversation', async () => {
    const { send, model } = await connect(provider, [{}, {}, {}]);
    await send(chatter(30));
    const later = await collect(
      aiSdkMembrane(model).stream(request([...chatter(30), assistant('Yes'), ...chatter(30)])),
    );
    expect(later.at(-1).usage.cachedInputTokens).toBe(31);
    expect((await send([user('Other')])).at(-1).usage.cachedInputTokens).toBe(1);
  });

  test.each([
    [{ cache: false }, []],
    [{ cache: '1h' }, Array(2).fill('"cache_control":{"type":"ephemeral","ttl":"1h"}')],
    [
      { providerOptions: { anthropic: { cacheControl: { type: 'ephemeral' } } } },
      ['"cache_control":{"type":"ephemeral"}'],
    ],
  ])('markers follow %j', async (options, markers) => {
    const { send, sent } = await connect(provider, [{}], options);
    await send();
    expect(sent().match(/"cache_control":{.*?}/g) ?? []).toEqual(markers);
  });
});
