import { expect, test } from 'vitest';
import { call, world } from '../harness.js';

test('a message that comes during a tool call is answered by the final reply, in two requests', async () => {
  const w = await world([call('work'), 'Both are green.']);
  await w.say('general', 'Is main green?');
  await w.work.reached;
  await w.say('general', 'And the release branch?', { author: 'bob' });
  w.work.release();
  await w.idle();

  expect(w.requests).toHaveLength(2);
  expect(w.requests[1].addedText).toContain('And the release branch?');
  expect(w.posts()).toEqual(['general: Both are green.']);
  expect(w.drops()).toEqual(['answered']);
});

test('a message from another channel that was heard but not answered gets a turn in its own channel', async () => {
  const w = await world([call('work'), 'Main is green.', 'Lunch is at noon.']);
  await w.say('general', 'Is main green?');
  await w.work.reached;
  await w.say('random', 'When is lunch?', { author: 'bob' });
  w.work.release();
  await w.idle();

  expect(w.requests[1].addedText).toContain('>>>#random');
  expect(w.requests[2].addedText).toContain('Your plain text goes to #random');
  expect(w.posts()).toEqual(['general: Main is green.', 'random: Lunch is at noon.']);
  expect(w.drops()).toEqual([]);
});
