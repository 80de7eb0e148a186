import { xmlToolMembrane } from 'earshot';
import { MockMembrane } from 'earshot/testing';
import { expect, test } from 'vitest';
import { world } from '../harness.js';

const block = (name, inside = '') =>
  `<function_calls><invoke name="${name}">${inside}</invoke></function_calls>`;
const skipFor = (value) => block('skip_reply', `<parameter name="wake_in_seconds">${value}</parameter>`);

/** The script is what the model writes, markup and all. */
async function textWorld(script) {
  const model = new MockMembrane(script);
  return { model, w: await world([], { membrane: xmlToolMembrane(model) }) };
}

test('a broken block runs nothing, and the model corrects it in the same turn', async () => {
  const { w, model } = await textWorld(['<invoke name="work"></invoke>', block('work'), 'Done.']);
  w.work.release();
  await w.say('general', 'Get to work.');
  await w.idle();

  expect(model.requests[1].addedText).toContain('none was run. Expected <function_calls>');
  expect(model.requests.map(({ continues }) => continues)).toEqual([true, true, true]);
  expect(w.runs).toBe(1);
  expect(w.posts()).toEqual(['general: Done.']);
  expect(w.outcomes()).toHaveLength(1);
});

test('a skip with a wait that is no number is refused, and one with a number wakes the agent', async () => {
  const { w, model } = await textWorld([`Private.${skipFor('soon')}`, skipFor(30), 'Back.']);
  await w.say('general', 'Later, please.');
  await w.settle();
  expect(model.requests[1].addedText).toContain('and "soon" isn\'t one');
  expect(w.posts()).toEqual([]);

  await w.clock.advance(30_000);
  expect(w.posts()).toEqual(['general: Back.']);
});
