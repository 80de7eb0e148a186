import { MembraneError } from 'earshot';
import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { skip, world } from '../harness.js';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const down = { fail: new Error('down') };
const badKey = { fail: new MembraneError('bad key', { permanent: true }) };
const scopes = (w, name) => w.events(name).map(({ scope }) => scope);

/** A world that one failure has paused. */
async function paused(script, options = {}) {
  const w = await world(script, { limits: { failuresToPause: 1 }, ...options });
  await w.say('general', 'Hello?').then(w.idle);
  return w;
}

/** The next request comes in exactly `ms`. */
async function expectTryIn(w, ms) {
  const before = w.requests.length;
  await w.clock.advance(ms - 1);
  expect(w.requests).toHaveLength(before);
  await w.clock.advance(1);
  expect(w.requests).toHaveLength(before + 1);
}

const PAUSES = [
  ['conversation', down],
  ['agent', badKey],
];

test.each(PAUSES)('a paused %s is announced once, tries hourly, and resumes once', async (scope, failure) => {
  const w = await paused([failure, failure, 'Hi.', 'Again.']);
  await expectTryIn(w, HOUR);
  await expectTryIn(w, HOUR);
  await w.say('general', 'Still there?').then(w.idle);

  expect(w.events('paused')).toMatchObject([{ scope, reason: failure.fail.message }]);
  expect([scopes(w, 'resumed'), w.events('error').length, w.posts().length]).toEqual([[scope], 1, 2]);
});

test.each(PAUSES)('a new message earns a paused %s one early try', async (_, failure) => {
  const w = await paused([], { fallback: failure });
  await w.say('general', 'Anybody?');
  await expectTryIn(w, 5 * MINUTE);
  await expectTryIn(w, HOUR);
});

test.each(PAUSES)('a restart earns a paused %s one try at once', async (_, failure) => {
  const w = await paused([], { fallback: failure });
  await w.restart();
  await w.idle();
  expect(w.requests).toHaveLength(2);

  await expectTryIn(w, HOUR);
});

test.each(PAUSES)('a paused %s tells an ask why it is refused', async (_, failure) => {
  const w = await paused([failure]);

  await expect(w.ask('Hello?')).rejects.toMatchObject({
    code: 'paused',
    message: expect.stringMatching(`"helper" is paused.*${failure.fail.message}`),
  });
});

test.each(PAUSES)('a %s that has resumed is not paused after a restart', async (scope, failure) => {
  const w = await paused([failure], { fallback: 'Hi.' });
  await w.clock.advance(HOUR);
  await w.restart();
  await w.ask('Hello?');

  expect(scopes(w, 'resumed')).toEqual([scope]);
});

test("any failure of a paused agent's try keeps it paused, with the new cause", async () => {
  const w = await paused([badKey, down], { limits: {} });
  await w.clock.advance(HOUR + MINUTE);

  await expect(w.ask('Hello?')).rejects.toThrow(/paused.*down/);
  expect(scopes(w, 'paused')).toEqual(['agent']);
});

test('when one conversation gets an answer for a paused agent, the others follow at once', async () => {
  const w = await paused([badKey], { agent: { scope: 'channel' }, fallback: 'Hi.' });
  await w.say('random', 'Hello?');
  await w.clock.advance(5 * MINUTE);

  expect(w.posts()).toEqual(['random: Hi.', 'general: Hi.']);
});

test('while one conversation tries for a paused agent, no other does', async () => {
  const w = await paused([badKey], { agent: { scope: 'channel' }, fallback: { hold: new Latch() } });
  for (const channel of ['general', 'random']) await w.say(channel, 'Hello?');
  await w.clock.advance(5 * MINUTE);

  expect(w.requests).toHaveLength(2);
});

test('a turn that works ends the row of failures, and is no resumption', async () => {
  const w = await world([down, skip(), down, skip()], { limits: { failuresToPause: 2 } });
  for (const text of ['One?', 'Two?']) {
    await w.say('general', text).then(w.idle);
    await expectTryIn(w, 1000);
  }

  expect([w.events('paused'), w.events('resumed'), w.events('error').length]).toEqual([[], [], 2]);
});

test('an ask waits out a short back-off', async () => {
  const w = await world([down, 'Hi.']);
  await w.ask('One?').catch(() => {});
  expect(w.clock.pending).toBe(0);
  const asked = w.ask('Two?');
  await expectTryIn(w, 1000);

  expect(await asked).toEqual({ text: 'Hi.' });
});
