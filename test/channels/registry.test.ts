import { MockChannelServer } from 'earshot/testing';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { skip, world } from '../harness.js';

test('the name of any destination is one word that resolves to it alone', async () => {
  const word = fc.string({
    unit: fc.constantFrom('a', 'A', '/', ':', '#', '%', ' ', 'chat'),
    minLength: 1,
    maxLength: 3,
  });
  const rooms = fc.uniqueArray(fc.record({ id: word, label: word }), {
    selector: ({ id }) => id,
    size: 'medium',
  });
  const property = fc.property(rooms, word, async (channels, threadId) => {
    const servers = ['chat', 'chat:a'].map(
      (id) => new MockChannelServer(id, { channels: id === 'chat' ? channels : channels.slice(0, 3) }),
    );
    const { framework } = await world([], { servers });
    for (const { serverId, id: channelId } of framework.channels.list()) {
      for (const to of [
        { serverId, channelId },
        { serverId, channelId, threadId },
        { serverId, channelId, threadId: 'a' },
      ]) {
        const name = framework.channels.nameOf(to);
        expect(name).not.toMatch(/\s/);
        expect(framework.channels.match(name)).toEqual([to]);
      }
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('a channel that is registered again answers to its new label only', async () => {
  const w = await world();
  w.chat.register([{ id: 'random', label: '#lounge' }]);

  expect(w.framework.channels.match('#lounge')).toEqual([{ serverId: 'chat', channelId: 'random' }]);
  expect(w.framework.channels.match('#random')).toEqual([]);
  expect(() => w.chat.register([{ id: '', label: 'x' }])).toThrow('registered no channels');
});

test('channel_publish outside a turn reports its outcome and destination, and earns no credit', async () => {
  const w = await world([skip()]);
  await w.say('general', 'Hi.');
  await w.idle();
  const send = (channelId) =>
    w.framework.channels.handleChannelToolCall('channel_publish', { channelId, content: 'Hi.' });
  const destination = { serverId: 'chat', channelId: 'general' };

  expect(await send('#general')).toMatchObject({
    isError: false,
    data: { outcome: 'delivered', destination },
  });
  w.chat.refuseNext();
  expect(await send('#general')).toMatchObject({ isError: true, data: { outcome: 'refused', destination } });
  expect(await send(undefined)).toMatchObject({ isError: true });
  await w.idle();
  expect(w.posts()).toEqual(['general: Hi.']);
  expect((await w.framework.getAgent('helper')).publishedAfterReading('["chat","general"]', 1)).toBe(false);
});

test('skip_reply outside a turn confirms and arms nothing', async () => {
  const w = await world();
  const result = await w.framework.channels.handleChannelToolCall('skip_reply', { wake_in_seconds: 5 });

  expect(result.isError).toBe(false);
  expect(w.clock.pending).toBe(0);
});
