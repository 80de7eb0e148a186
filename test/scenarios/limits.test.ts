import { tool } from 'earshot';
import { expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const MB = 1024 * 1024;
const image = (bytes) => ({
  type: 'image',
  mediaType: 'image/png',
  data: Buffer.alloc(bytes).toString('base64'),
});

test('a write holds 1 MB of text, counted in bytes, and a refused one can be sent again smaller', async () => {
  const w = await world([skip()]);
  const over = await w.say('general', `${'é'.repeat(MB / 2)}x`, { messageId: 'm1' });
  const within = await w.say('general', 'é'.repeat(MB / 2), { messageId: 'm1' });
  await w.idle();

  expect(over).toEqual({ accepted: false, reason: expect.stringContaining('writeBytes') });
  expect(within).toEqual({ accepted: true });
  expect(w.outcomes()).toEqual(['silent']);
  await expect(w.ask('x'.repeat(MB + 1))).rejects.toThrow('writeBytes');
});

test('a write holds 20 MB of media in all', async () => {
  const w = await world([skip()]);
  const over = await w.say('general', [image(10 * MB), image(10 * MB + 1)]);
  const within = await w.say('general', [image(20 * MB)]);
  await w.idle();

  expect(over).toEqual({ accepted: false, reason: expect.stringContaining('mediaBytes') });
  expect(within).toEqual({ accepted: true });
  expect(w.outcomes()).toEqual(['silent']);
});

test('a request shows 50,000 characters of a tool result, and the store keeps the rest', async () => {
  const dump = tool({ name: 'dump', description: 'Dumps.', run: () => `${'word '.repeat(10_000)}THE END` });
  const w = await world([call('dump'), 'Long.', 'Whole.'], { tools: [dump] });
  await w.ask('Dump it.');
  await w.restart({ limits: { resultChars: 60_000 } });
  await w.ask('And now?');

  expect(w.requests[1].text.match(/word /g)).toHaveLength(10_000);
  expect(w.requests[1].text).toContain('[cut: 7 more characters');
  expect(w.requests[1].text).not.toContain('THE END');
  expect(w.requests[2].text).toContain('THE END');
});

test('a destination with 10,000 waiting wakes refuses only what would wake there', async () => {
  const w = await world([call('work')]);
  const flood = await Promise.all(Array.from({ length: 10_001 }, () => w.say('general', 'Hello?')));

  expect(flood.findIndex(({ accepted }) => !accepted)).toBe(10_000);
  expect(flood.at(-1).reason).toContain('waitingWakes');
  expect(w.events('limit:reached')).toMatchObject([{ limit: 'waitingWakes' }]);
  expect(await w.say('general', 'Chatter', { ambient: true })).toEqual({ accepted: true });
  expect(await w.say('random', 'Hello?')).toEqual({ accepted: true });
});

test('unread ambient writes do not count as waiting, and served wakes make room', async () => {
  const w = await world([call('work'), 'Done.', 'Two.'], { limits: { waitingWakes: 1 } });
  await w.say('general', 'Chatter', { ambient: true });
  expect(await w.say('general', 'One')).toEqual({ accepted: true });
  expect(await w.say('general', 'Two', { messageId: 'm2' })).toMatchObject({ accepted: false });
  w.work.release();
  await w.idle();
  await w.say('general', 'Two', { messageId: 'm2' }).then(w.idle);

  expect(w.posts()).toEqual(['general: Done.', 'general: Two.']);
});

test('after 100 rounds a turn ends with the outcome limit, and its wakes are spent', async () => {
  const w = await world([], { fallback: call('work') });
  w.work.release();
  await w.say('general', 'Loop for ever.').then(w.idle);
  await w.clock.advance(3600_000);

  expect(w.requests).toHaveLength(100);
  expect(w.outcomes()).toEqual(['limit']);
  expect(w.events('limit:reached')).toMatchObject([{ limit: 'roundsPerTurn' }]);
});

test('a message that comes in the last allowed round keeps its wake', async () => {
  const w = await world([call('work'), 'Here.'], { agent: { limits: { roundsPerTurn: 1 } } });
  await w.say('general', 'Work.');
  await w.work.reached;
  await w.say('general', 'Hello?');
  w.work.release();
  await w.idle();

  expect([w.outcomes(), w.drops()]).toEqual([['limit', 'spoke'], []]);
});
