import { tool } from 'earshot';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { call, world } from '../harness.js';

const probe = (options) => ({ tools: [tool({ name: 'probe', description: 'Probes.', ...options })] });

async function resultOf(options, input = {}) {
  const w = await world([call('probe', input), 'Done.'], probe(options));
  expect(await w.ask('Go.')).toEqual({ text: 'Done.' });
  return w.requests[1].results[0];
}

const image = { type: 'image', mediaType: 'image/png', data: 'AAAA' };

test.each([
  ['green', [{ type: 'text', text: 'green' }]],
  [{ ok: [1] }, [{ type: 'text', text: '{"ok":[1]}' }]],
  [undefined, [{ type: 'text', text: '(no output)' }]],
  [[image], [image]],
])('the model reads a result of %j', async (value, content) => {
  expect(await resultOf({ run: () => value })).toMatchObject({ content, isError: false });
});

test.each([
  ['throws', { run: () => JSON.parse('{') }, 'probe failed'],
  ['rejects with no error', { run: () => Promise.reject(Object.create(null)) }, 'probe failed'],
  ['returns no JSON', { run: () => 1n }, 'not JSON'],
  ['gets a wrong input', { input: z.object({ id: z.string() }), run: () => 'ran' }, 'id:'],
  ['is not allowed', { allow: () => 'yes', run: () => 'ran' }, 'not allowed'],
  ['does not exist', { name: 'other', run: () => 'ran' }, 'no tool named'],
])('a tool that %s costs its own call only', async (_, options, why) => {
  expect(await resultOf(options)).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining(why) }],
  });
});

test('a tool gets its input as its schema parsed it', async () => {
  const input = z.object({ id: z.coerce.number(), deep: z.boolean().default(false) });
  const { content } = await resultOf({ input, run: (parsed) => parsed }, { id: '41' });

  expect(content[0].text).toBe('{"id":41,"deep":false}');
});

test('a tool that hangs is aborted after five minutes, and the turn goes on', async () => {
  let signal: AbortSignal;
  const run = (_, ctx) => new Promise(() => ({ signal } = ctx));
  const w = await world([call('probe'), 'It hung.'], probe({ run }));
  await w.say('general', 'Go.');
  await w.clock.advance(299_999);
  expect(signal.aborted).toBe(false);

  await w.clock.advance(1);
  expect(signal.aborted).toBe(true);
  expect(w.requests[1].addedText).toContain('timed out');
  expect(w.posts()).toEqual(['general: It hung.']);
});

test('a tool knows where it runs and who asked, and the model never sees the context', async () => {
  const seen = [];
  const w = await world([call('work'), call('probe'), 'Done.'], probe({ run: (_, ctx) => seen.push(ctx) }));
  await w.say('general', 'Go.', { threadId: 't1', context: { token: 'hunter2' } });
  await w.work.reached;
  await w.say('general', 'Me too.', { threadId: 't1', author: 'bob' });
  await w.say('general', 'Nice day.', { author: 'eve', ambient: true });
  w.work.release();
  await w.idle();

  const locus = { serverId: 'chat', channelId: 'general', threadId: 't1' };
  const askedBy = [{ id: 'ada' }, { id: 'bob' }];
  expect(seen).toMatchObject([{ agent: 'helper', locus, askedBy, context: { token: 'hunter2' } }]);
  expect(w.requests[2].text).not.toContain('hunter2');
});

test("one turn's askers and context do not reach the next", async () => {
  const seen = [];
  const run = (_, { askedBy, context }) => seen.push({ askedBy, context });
  const w = await world([call('probe'), 'One.', call('probe'), 'Two.'], probe({ run }));
  const author = { id: 'ada', name: 'Ada' };
  await w.ask('Go.', { author, context: 7 });
  await w.ask('Go.');

  expect(seen).toEqual([{ askedBy: [author], context: 7 }, { askedBy: [] }]);
});

test('a tool that no provider would take is refused where it is made', () => {
  expect(() => probe({ name: 'my tool', run() {} })).toThrow('"my tool"');
  expect(() => probe({ input: z.string(), run() {} })).toThrow('z.object');
});
