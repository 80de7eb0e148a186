import { MembraneError } from 'earshot';
import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, publish, world } from '../harness.js';

const DAY = 24 * 60 * 60_000;
const PAUSED = { code: 'paused' };

const pause = (w) => w.framework.pause('helper');
const resume = (w) => w.framework.resume('helper').then(w.idle);

test('a paused agent keeps its messages, across a crash too, and answers each when it is resumed', async () => {
  const channels = ['general', { id: 'dm', label: 'dm', private: true }];
  const w = await world([], { channels, fallback: 'Back.' });
  await pause(w).then(() => pause(w));
  await w.say('general', 'Hello?');
  await w.say('dm', 'Psst.');
  await w.crash();
  await w.clock.advance(DAY);
  expect([w.requests, w.drops()]).toEqual([[], []]);

  await resume(w).then(() => resume(w));
  expect(w.posts().sort()).toEqual(['dm: Back.', 'general: Back.']);
  expect([w.events('paused').length, w.events('resumed').length]).toEqual([1, 1]);
});

test('a resume survives a crash', async () => {
  const w = await world(['Here.']);
  await pause(w).then(() => resume(w));
  await w.crash();

  expect(await w.ask('Hello?')).toEqual({ text: 'Here.' });
});

test('a running turn makes no further request, and goes on after the resume even if it had answered', async () => {
  const w = await world([publish({ content: 'Looking.' }), call('work'), 'Found.']);
  await w.say('random', 'Find it.');
  await w.work.reached.then(() => pause(w));
  w.work.release();
  await w.clock.advance(DAY);
  expect([w.requests.length, w.outcomes(), w.events('error')]).toEqual([2, ['limit'], []]);

  await resume(w);
  expect([w.posts(), w.runs]).toEqual([['random: Looking.', 'random: Found.'], 1]);
});

test('a response that is under way is still posted', async () => {
  const hold = new Latch();
  const w = await world([{ text: 'Yes.', hold }]);
  await w.say('general', 'Hello?');
  await hold.reached.then(() => pause(w));
  hold.release();
  await w.idle();

  expect(w.posts()).toEqual(['general: Yes.']);
});

test('neither a retry nor a turn that a crash cut makes a request', async () => {
  const w = await world([
    { fail: new MembraneError('overloaded', { retryable: true }) },
    call('work'),
    'Done.',
  ]);
  await w.say('general', 'Go.').then(w.settle);
  await pause(w).then(() => w.clock.advance(DAY));
  expect(w.requests).toHaveLength(1);
  await w.framework.resume('helper');
  await w.work.reached.then(() => pause(w));
  await w.crash().then(w.idle);
  expect(w.requests).toHaveLength(2);

  await resume(w);
  expect(w.posts()).toEqual(['general: Done.']);
});

test('an ask rejects at once, even behind a turn that is in a tool, and leaves nothing behind', async () => {
  const w = await world([call('work'), 'Hi.']);
  const running = w.ask('First.').catch((error) => error);
  await w.work.reached.then(() => pause(w));
  await expect(Promise.race([w.ask('Second.'), w.settle()])).rejects.toMatchObject(PAUSED);
  w.work.release();
  expect(await running).toMatchObject(PAUSED);

  await resume(w);
  expect(w.requests).toHaveLength(1);
  await w.ask('Third.');
  expect(w.requests[1].text).not.toContain('Second.');
});

test('an answer that is stored is still given for its id, but no one-off agent runs', async () => {
  const w = await world(['Yes.']);
  await w.ask('Hello?', { id: 'q1' });
  await pause(w);

  expect(await w.ask('Hello?', { id: 'q1' })).toEqual({ text: 'Yes.' });
  await expect(w.framework.runEphemeral('helper', 'Go.')).rejects.toMatchObject(PAUSED);
});

test.each([
  ['agent', new MembraneError('bad key', { permanent: true })],
  ['conversation', new Error('bad request')],
])('a resume lifts the pause of the %s that failures caused', async (scope, fail) => {
  const w = await world([{ fail }, 'Back.'], { limits: { failuresToPause: 1 } });
  await w.say('general', 'Hello?').then(w.idle);
  expect(w.events('paused')).toMatchObject([{ scope }]);
  await resume(w);

  expect(w.posts()).toEqual(['general: Back.']);
  expect(w.events('resumed')).toMatchObject([{ scope }]);
});

test('a resume that the store could not take rejects, and the agent stays paused', async () => {
  const w = await world([]);
  await pause(w);
  w.beforeCommit = () => Promise.reject(new Error('disk full'));
  await expect(w.framework.resume('helper')).rejects.toThrow('disk full');
  w.beforeCommit = undefined;
  await w.clock.advance(60_000);

  await expect(w.ask('Hello?')).rejects.toMatchObject(PAUSED);
});

test('resume reaches a conversation that failures paused and that has since been unloaded', async () => {
  const limits = { failuresToPause: 1, idleConversations: 0 };
  const w = await world([{ fail: new Error('down') }, 'Elsewhere.', 'Back.'], { limits });
  await expect(w.ask('One.', { conversation: 'ada' })).rejects.toThrow('down');
  await w.idle();
  await w.ask('Two.', { conversation: 'bob' }).then(w.idle);
  await w.framework.resume('helper');

  expect(await w.ask('Three.', { conversation: 'ada' })).toEqual({ text: 'Back.' });
});
