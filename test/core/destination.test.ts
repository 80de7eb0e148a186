import { destinationKey } from 'earshot';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';

test('no two destinations share a key, whatever their ids contain', async () => {
  const unit = fc.constantFrom('a', ':', '/', '"', ',', '\\', '\0', '\ud800', '","');
  const id = fc.string({ unit, maxLength: 2 });
  const ids = fc.tuple(id, id, fc.option(id, { nil: undefined }));
  const owners = new Map();
  for (const [serverId, channelId, threadId] of await fc.sample(ids, { seed: 1, numRuns: 20_000 })) {
    const key = destinationKey({ serverId, channelId, threadId });
    expect(owners.get(key) ?? [serverId, channelId, threadId]).toEqual([serverId, channelId, threadId]);
    owners.set(key, [serverId, channelId, threadId]);
  }
});

test('one destination has one key, however it is written', () => {
  expect(destinationKey({ channelId: 'c', serverId: 's', threadId: undefined })).toBe(
    destinationKey({ serverId: 's', channelId: 'c' }),
  );
});
