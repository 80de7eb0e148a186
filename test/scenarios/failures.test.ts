import { MembraneError, tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

const overloaded = (marks = {}) => new MembraneError('overloaded', { retryable: true, ...marks });
const broken = { fail: new Error('bad request') };

test('only the failed request is retried, after retry-after, and its half response does nothing', async () => {
  const half = call('work', {}, { text: 'Half', fail: overloaded({ retryAfterMs: 7000 }) });
  const w = await world([publish({ content: 'The reply.' }), half, skip()]);
  await w.say('general', 'Go.');
  await w.clock.advance(6999);
  expect(w.requests).toHaveLength(2);

  await w.clock.advance(1);
  expect(w.requests[2].messages).toEqual(w.requests[1].messages);
  expect(w.requests[2].text).toContain('The reply.');
  expect(w.posts()).toEqual(['general: The reply.']);
  expect(w.runs).toBe(0);
});

test('a request is retried five times with back-off, and then the turn fails', async () => {
  const w = await world([], { fallback: { fail: overloaded() } });
  await w.say('general', 'Go.');
  await w.clock.advance(31_000);

  expect(w.events('request:retrying').map(({ delayMs }) => delayMs)).toEqual([
    1000, 2000, 4000, 8000, 16_000,
  ]);
  expect(w.outcomes()).toEqual(['failed']);
});

test('a stream that is silent for two minutes is aborted and retried', async () => {
  const w = await world([{ text: 'Hm', hold: new Latch() }, 'Hi.']);
  await w.say('general', 'Go.');
  await w.clock.advance(119_999);
  expect(w.requests[0].signal.aborted).toBe(false);

  await w.clock.advance(1001);
  expect(w.requests[0].signal.aborted).toBe(true);
  expect(w.posts()).toEqual(['general: Hi.']);
});

test('a response cut by length runs no tool, is held, and gets one more round', async () => {
  const w = await world([call('work', {}, { text: 'Very lo', finish: 'length' }), 'Short.']);
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.runs).toBe(0);
  expect(w.events('draft:held')).toMatchObject([{ text: 'Very lo', reason: 'cut' }]);
  expect(w.requests[1].addedText).toContain('cut off');
  expect(w.posts()).toEqual(['general: Short.']);
});

test('failed turns wait 1 s, doubling, tell the host and not the channel, and answer in the end', async () => {
  const w = await world([broken, broken, 'Hi.']);
  await w.say('general', 'Go.');
  await w.clock.advance(2999);
  expect(w.outcomes()).toEqual(['failed', 'failed']);

  await w.clock.advance(600_000);
  expect(w.posts()).toEqual(['general: Hi.']);
  expect(w.events('error').map(({ error }) => error.code)).toEqual(['turn-failed', 'turn-failed']);
});

test('the turn that follows a failed one has its locus, and tells tools who asked and with what context', async () => {
  const seen = [];
  const look = tool({
    name: 'look',
    description: '',
    run: (_, ctx) => seen.push([ctx.askedBy, ctx.context]),
  });
  const w = await world(
    [call('work'), call('channel_list', {}, { text: 'Hm.' }), broken, call('look'), 'Done.'],
    { tools: [look] },
  );
  w.work.release();
  await w.say('random', 'Go.', { context: { tenant: 7 } });
  await w.clock.advance(1000);

  expect(w.posts()).toEqual(['random: Hm.', 'random: Done.']);
  expect(seen).toEqual([[[{ id: 'ada', name: 'ada' }], { tenant: 7 }]]);
});

test('ten failures pause a conversation, once, and it tries again hourly', async () => {
  const w = await world([...Array(11).fill(broken), 'Back.']);
  await w.say('general', 'Go.');
  await w.clock.advance(3_600_000);
  expect(w.requests).toHaveLength(10);

  await w.clock.advance(2 * 3_600_000);
  expect(w.events('paused')).toMatchObject([{ scope: 'conversation' }]);
  expect(w.events('resumed')).toHaveLength(1);
  expect(w.posts()).toEqual(['general: Back.']);
});

test('a permanent error pauses the agent, and a restart answers all that waited', async () => {
  const w = await world([{ fail: new MembraneError('bad key', { permanent: true }) }, 'One.', 'Two.'], {
    agent: { scope: 'channel' },
  });
  await w.say('general', 'Go.');
  await w.idle();
  await w.say('random', 'Go.');
  await w.clock.advance(60_000);
  expect(w.requests).toHaveLength(1);

  await w.restart();
  await w.idle();
  expect(w.events('paused')).toMatchObject([{ scope: 'agent' }]);
  expect(w.chat.posts.map(({ channelId }) => channelId).sort()).toEqual(['general', 'random']);
});

test('a turn ends at its limit of rounds, and its wake is spent', async () => {
  const w = await world([], { fallback: call('channel_list') });
  await w.say('general', 'Go.');
  await w.idle();
  await w.clock.advance(3_600_000);

  expect(w.requests).toHaveLength(100);
  expect(w.outcomes()).toEqual(['limit']);
});

test('listeners that throw, reject or hang harm no turn', async () => {
  const w = await world(['Hi.']);
  w.framework.on('turn:started', () => JSON.parse('{'));
  w.framework.on('request:finished', () => new Promise(() => {}));
  w.framework.on('error', () => Promise.reject(new Error('oops')));
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.posts()).toEqual(['general: Hi.']);
  expect(w.events('error').map(({ error }) => error.code)).toEqual(['listener-failed']);
});

test('a listener that changes its event does not move the turn', async () => {
  const w = await world(['Hi.']);
  w.framework.on('turn:started', ({ locus }) => Object.assign(locus, { channelId: 'random' }));
  await w.say('general', 'Go.');
  await w.idle();

  expect(w.posts()).toEqual(['general: Hi.']);
});

test.each([() => undefined, async () => 'ok', () => JSON.parse('{')])(
  'a server whose publish is %s costs that post alone',
  async (rubbish) => {
    const w = await world(['Lost.', 'Found.']);
    w.chat.publish = () => delete w.chat.publish && rubbish();
    await w.say('general', 'Go.');
    await w.idle();

    expect(w.events('draft:held')).toMatchObject([{ text: 'Lost.', reason: 'unknown' }]);
    expect(w.posts()).toEqual(['general: Found.']);
  },
);
