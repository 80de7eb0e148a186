import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { publish, skip, world, XML } from '../harness.js';

const HOUR = 3600_000;
const skips = (...inputs) => ({ calls: inputs.map((input) => ({ name: 'skip_reply', input })) });

async function greeted(script, options) {
  const w = await world(script, options);
  await w.say('general', 'Hello?');
  await w.idle();
  return w;
}

test('it ends the turn, and the prose beside it is neither posted nor held', async () => {
  const w = await greeted([skip({ reason: 'not for me', mood: 'calm' }, { text: 'Thinking aloud.' })]);
  await w.clock.advance(HOUR);

  expect(w.outcomes()).toEqual(['silent']);
  expect([w.posts(), w.events('draft:held')]).toEqual([[], []]);
});

test('wake_in_seconds is offered only where there is a gate', async () => {
  const offered = async (gate) => {
    const w = await greeted([skip()], { gate });
    return w.requests[0].tools.find(({ name }) => name === 'skip_reply').inputSchema.properties;
  };

  expect((await offered(undefined)).wake_in_seconds.description).toMatch(/from 1 to 3600.*almost at once/);
  expect(Object.keys(await offered(false))).toEqual(['reason']);
});

test('a refused call ends nothing, arms nothing, and keeps only its own prose private', async () => {
  const hold = new Latch();
  const w = await world([skip({ wake_in_seconds: 'soon' }, { text: 'Private.' }), { text: 'Public.', hold }]);
  await w.say('general', 'Hello?');
  await hold.reached;
  expect(w.outcomes()).toEqual([]);
  hold.release();
  await w.clock.advance(HOUR);

  expect(w.requests[1].addedText).toContain(`from 1 to 3600, and "soon" isn't one.`);
  expect(w.events('tool:finished')).toMatchObject([{ isError: true }]);
  expect([w.posts(), w.outcomes()]).toEqual([['general: Public.'], ['spoke']]);
  expect(w.logs).toContainEqual(expect.objectContaining({ value: 'soon' }));
});

test.skipIf(XML)('the value is read as the model gave it, before JSON could turn it into null', async () => {
  const w = await greeted([skip({ wake_in_seconds: NaN }), skip({ wake_in_seconds: Infinity }), skip()]);
  await w.clock.advance(HOUR);

  expect(w.requests[1].addedText).toContain("and NaN isn't one");
  expect(w.requests[2].addedText).toMatch(/ended with nothing sent.*3600 seconds/);
});

test.each([[null], ['{"wake_in_seconds":5}'], [{ wake_in_seconds: null }]])(
  'the input %j is an ordinary skip',
  async (input) => {
    const w = await greeted([skip(input)]);
    await w.clock.advance(HOUR);

    expect(w.outcomes()).toEqual(['silent']);
  },
);

test('without a gate a good value is refused too, and the turn goes on', async () => {
  const w = await greeted([skip({ wake_in_seconds: 60 }), 'Here after all.'], { gate: false });
  await w.clock.advance(HOUR);

  expect(w.requests[1].addedText).toContain('this host offers no timed wake');
  expect(w.posts()).toEqual(['general: Here after all.']);
});

test("the round's other tools still run", async () => {
  const w = await world([{ calls: [{ name: 'skip_reply' }, { name: 'work' }] }]);
  w.work.release();
  await w.say('general', 'Hello?');
  await w.idle();

  expect([w.runs, w.outcomes()]).toEqual([1, ['silent']]);
});

test.each([
  [[5, 60], 60],
  [[60, 5], 5],
  [[null, 5], 5],
  [[5, 'soon'], 5],
])('of the calls %j in one round, the last accepted one wakes after %i s', async (values, seconds) => {
  const w = await greeted([skips(...values.map((value) => ({ wake_in_seconds: value }))), skip()]);
  await w.clock.advance(seconds * 1000 - 1);
  expect(w.outcomes()).toHaveLength(1);
  await w.clock.advance(1);
  expect(w.outcomes()).toHaveLength(2);
  await w.clock.advance(HOUR);
  expect(w.outcomes()).toHaveLength(2);
});

test('a last call with no wake overrules one with a wake before it', async () => {
  const w = await greeted([skips({ wake_in_seconds: 5 }, {})], { fallback: skip() });
  await w.restart();
  await w.clock.advance(HOUR);

  expect(w.outcomes()).toEqual(['silent']);
});

test("an overruled call leaves an earlier turn's timer as it was", async () => {
  const overruled = skips({ wake_in_seconds: 5 }, { wake_in_seconds: 9 }, {});
  const w = await greeted([skip({ wake_in_seconds: 60, reason: 'the kettle' }), overruled, skip()]);
  await w.say('general', 'Again?');
  await w.clock.advance(59_000);
  expect(w.requests).toHaveLength(2);
  await w.clock.advance(1000);

  expect(w.requests[2].addedText).toContain('the kettle');
});

test('channel_publish ignores a stray wake_in_seconds: it posts, and silences the turn', async () => {
  const w = await greeted([publish({ content: 'Hi.', wake_in_seconds: 'soon' }), 'I said hi.']);

  expect(w.posts()).toEqual(['general: Hi.']);
  expect(w.events('draft:held')).toMatchObject([{ text: 'I said hi.' }]);
  expect(w.events('skip:refused')).toEqual([]);
});

test('outside a turn it confirms and arms nothing', async () => {
  const w = await world();
  const result = await w.framework.channels.handleChannelToolCall('skip_reply', { wake_in_seconds: 5 });
  await w.clock.advance(HOUR);

  expect(result.isError).toBe(false);
  expect(w.requests).toEqual([]);
});
