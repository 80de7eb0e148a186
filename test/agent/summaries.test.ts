import { expect, test } from 'vitest';
import { world } from '../harness.js';

const PAST = /Noted:[ a-z]*/;

/** Three messages, each answered and then summarised with all before it. `ends` has the last row of each. */
async function summarised() {
  const summarize = (request) =>
    `Noted: ${[...new Set(JSON.stringify(request).match(/tea|jam|bun/g))].sort().join(' ')}`;
  const w = await world([], { agent: { compaction: { summarize } }, fallback: 'Ok.' });
  const ends = [];
  for (const messageId of ['tea', 'jam', 'bun']) {
    await w.say('general', messageId, { messageId }).then(w.idle);
    await w.framework.compact('helper');
    ends.push(w.events('summary:ready').at(-1).through);
  }
  const next = () => w.ask('Well?').then(() => w.requests.at(-1).text);
  return { w, ends, next };
}

test.each([
  [0, 0, 'Noted: tea'],
  [1, -1, 'Noted: tea'],
  [1, 0, 'Noted: jam tea'],
])('a fork at the end of summary %i, %i rows, starts from %j', async (index, offset, summary) => {
  const { w, ends, next } = await summarised();
  await w.framework.branches.fork('helper', { at: ends[index] + offset });

  expect((await next()).match(PAST)[0]).toBe(summary);
});

test('a fork from before every summary has none', async () => {
  const { w, next } = await summarised();
  await w.framework.branches.fork('helper', { at: 1 });

  expect(await next()).not.toMatch(PAST);
});

test('erasing a message takes its summaries from every branch and from the store, and leaves older ones', async () => {
  const { w, next } = await summarised();
  await w.framework.branches.fork('helper', { name: 'other' });
  await w.framework.history.eraseMessage('helper', { messageId: 'jam' });
  const texts = [await next()];
  await w.framework.branches.switch('helper', 'main');
  texts.push(await next());

  expect(texts.map((text) => text.match(PAST)[0])).toEqual(['Noted: tea', 'Noted: tea']);
  expect((await w.store.entries('helper/~main', ['summary'])).map(({ value }) => value.text)).toEqual([
    'Noted: tea',
  ]);
});

test('a conversation with no rows can be forked', async () => {
  const w = await world();

  expect(await w.framework.branches.fork('helper', { name: 'new' })).toMatchObject({
    last: 0,
    parent: 'main',
  });
});

test('a fork cannot be made at a row of another branch', async () => {
  const w = await world([], { fallback: 'Ok.' });
  const { branches } = w.framework;
  await w.ask('One.');
  await branches.fork('helper', { at: 0, name: 'second' });
  await w.ask('Two.');
  await branches.switch('helper', 'main');
  await w.ask('Six.');
  await branches.switch('helper', 'second');

  for (const at of [1, 5, 7]) await expect(branches.fork('helper', { at })).rejects.toThrow('no row');
  expect(await branches.fork('helper', { at: 3 })).toMatchObject({ forkedAt: 3 });
});
