import { MembraneError } from 'earshot';
import { Latch } from 'earshot/testing';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { call, skip, tries, world } from '../harness.js';

async function read(w, options = {}) {
  const events = [];
  for await (const event of w.framework.stream('helper', 'Go.', options)) events.push(event);
  return events;
}

/** What a reader is left showing, who appends each delta and takes back what is retracted. */
function shown(events) {
  let screen = '';
  for (const { type, text } of events) {
    if (type === 'delta') screen += text;
    if (type !== 'retract') continue;
    expect(screen.slice(-text.length)).toBe(text);
    screen = screen.slice(0, -text.length);
  }
  return screen;
}

test('a stream gives deltas and tool calls as they happen, and then the answer', async () => {
  const w = await world([call('channel_list', {}, { text: ['Look', 'ing.'] }), 'Two.']);

  expect(await read(w)).toMatchObject([
    { type: 'delta', text: 'Look' },
    { type: 'delta', text: 'ing.' },
    { type: 'tool', name: 'channel_list', status: 'started' },
    { type: 'tool', name: 'channel_list', status: 'finished', isError: false },
    { type: 'delta', text: '\n\nTwo.' },
    { type: 'done', text: 'Looking.\n\nTwo.' },
  ]);
});

test.each([
  ['private', [skip({}, { text: 'Hm.' })], ''],
  ['failed', [{ text: 'Hm.', fail: new MembraneError('overloaded', { retryable: true }) }, 'Yes.'], 'Yes.'],
  ['cut', [{ text: 'Hm.', finish: 'length' }, 'Yes.'], 'Yes.'],
])('the deltas of a %s round are retracted', async (_, script, text) => {
  const w = await world(script);
  const [events] = await Promise.all([read(w), w.clock.advance(1000)]);

  expect(events[1]).toEqual({ type: 'retract', text: 'Hm.' });
  expect(shown(events)).toBe(text);
  expect(events.at(-1)).toEqual({ type: 'done', text });
});

test('however a reply is split, the deltas add up to one answer and show nothing meant for a room', async () => {
  const w = await world();
  const lines = fc.array(
    fc.constantFrom('Plain.', '', ' ', '> quote', 'a >> b', '>>> 1 + 1', ' >>>#random §', '>>#random §'),
  );
  const property = fc.property(
    lines,
    fc.iterator(fc.integer({ min: 1, max: 6 }), { minLength: Infinity }),
    async (picked, sizes) => {
      const reply = picked.join('\n');
      const deltas = [];
      for (let at = 0; at < reply.length; at += deltas.at(-1).length)
        deltas.push(reply.slice(at, at + sizes.next().value));
      w.membrane.add(reply, { text: deltas });
      const { text } = await w.ask('Go.');
      const events = await read(w);

      expect(events.at(-1)).toEqual({ type: 'done', text });
      expect(shown(events)).toBe(text);
      expect(events.map((event) => event.text).join('')).not.toMatch(/§|#/);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: tries(100) });
});

test('a stream that joins by id, during the turn or after it, still shows the whole answer', async () => {
  const hold = new Latch();
  const w = await world([
    call('channel_list', {}, { text: 'One.' }),
    { text: 'Hm.', hold, finish: 'length' },
    'Two.',
  ]);
  void w.ask('Go.', { id: 'q1' });
  await hold.reached;
  const joined = read(w, { id: 'q1' });
  await w.settle();
  hold.release();

  expect(shown(await joined)).toBe('One.\n\nTwo.');
  expect(shown(await read(w, { id: 'q1' }))).toBe('One.\n\nTwo.');
});

test('leaving the loop early ends the turn', async () => {
  const w = await world([{ text: 'Once upon', hold: new Latch() }]);
  for await (const _ of w.framework.stream('helper', 'A story.')) break;
  await w.idle();

  expect(w.outcomes()).toEqual(['aborted']);
  expect(w.requests[0].signal.aborted).toBe(true);
});

test('a failed turn throws in the loop, and harms nothing if nobody reads', async () => {
  const w = await world([], { fallback: { fail: new Error('bad request') } });
  w.framework.stream('helper', 'Unread.', { conversation: 'bob' });

  await expect(read(w)).rejects.toMatchObject({ code: 'turn-failed' });
});
