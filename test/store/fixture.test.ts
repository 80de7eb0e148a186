// A store that format version 1 wrote, cut by a crash. `fixture/make.ts` tells what happened in it.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text as readAll } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { sqliteStore } from 'earshot';
import { Latch } from 'earshot/testing';
import { expect, onTestFinished, test } from 'vitest';
import { call, host, pastOf, STAND_UP } from './fixture/host.js';
import { temporaryFolder } from './helpers.js';

const unpack = (name) => gunzipSync(readFileSync(new URL(`fixture/v1.${name}.gz`, import.meta.url)));
const then = JSON.parse(unpack('json'));

/** Starts a copy at the moment of the crash. Every request that follows must be one that a provider accepts. */
async function reopened(beforeStart?) {
  const folder = temporaryFolder();
  writeFileSync(join(folder, 'earshot.db'), unpack('db'));
  const h = await host(sqliteStore(folder), then.now);
  onTestFinished(async () => {
    await h.framework.stop();
    for (const model of Object.values(h.models)) model.assertDone();
    expect(h.errors).toEqual([]);
  });
  beforeStart?.(h);
  await h.framework.start();
  await h.clock.advance(0);
  const requests = (agent, conversation = '~main') =>
    h.models[agent].requests.filter((request) => request.conversation === conversation);
  return {
    ...h,
    requests,
    last: (...where) => requests(...where).at(-1),
    async say(...message) {
      const receipt = await h.chat.say(...message);
      await h.clock.advance(0);
      return receipt;
    },
  };
}

test('the history reads and searches as it did', async () => {
  const h = await reopened();
  for (const [agent, { items, query, found }] of Object.entries(then.past)) {
    const now = (await pastOf(h, { [agent]: query }))[agent];
    expect(now.items.slice(0, items.length)).toMatchObject(items);
    expect(now.found).toEqual(found);
    expect(found).not.toEqual([]);
  }
});

test('the next request shows the summary, the pin and the rows since', async () => {
  const { text, messages } = (await reopened()).last('helper');
  for (const shown of ['Ada likes figs.', 'Never delete mail.', 'in Lyon', 'café ☕ 日本語', 'Forty-two.']) {
    expect(text).toContain(shown);
  }
  expect(text).not.toContain('I like figs');
  expect(messages.flatMap(({ content }) => content)).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ type: 'image', data: 'R0lGODlhAQABAAAAACw=' }),
      expect.objectContaining({ type: 'file', name: 'bill.pdf' }),
      expect.objectContaining({ type: 'reasoning', text: 'That needs approval.' }),
      expect.objectContaining({ type: 'tool-call', input: { euros: 30 } }),
    ]),
  );
});

test('a debounced wake comes due, and shows what was unread but not what was left out', async () => {
  const h = await reopened();
  expect(h.requests('reader')).toEqual([]);
  await h.clock.advance(30_000);
  const { text } = h.last('reader');
  expect(text).toMatch(/Day 12.*Nobody has read this yet.*A debounced build/s);
  expect(text).not.toContain('apricots');
});

test('the cut turn resumes, and knows that its post went out', async () => {
  const h = await reopened();
  expect(h.requests('helper')).toHaveLength(1);
  expect(h.last('helper').text).toContain('Is the build green?');
  expect(h.last('helper').results.at(-1)).toMatchObject({ isError: false });
  expect(h.chat.texts()).not.toContain('I am on it.');
});

test('what the cut turn had posted counts as its answer, and is in its receipt', async () => {
  const rest = new Latch();
  const h = await reopened(({ models }) => models.helper.add({ hold: rest }));
  const view = await h.framework.getAgent('helper');
  const { items } = await h.framework.history.list('helper');
  const { position } = items.findLast(({ kind }) => kind === 'heard');
  expect(view.publishedAfterReading('["chat","helper"]', position)).toBe(true);
  rest.release();
  await h.clock.advance(0);
  await h.say('helper', 'Thanks.');
  expect(h.last('helper').addedText).toContain('[delivered] to #helper');
});

test('an export has the summary and the pin', async () => {
  const { framework } = await reopened();
  const lines = await readAll(framework.history.export('helper'));
  expect(lines).toMatch(/^{"type":"summary".*Ada likes figs/m);
  expect(lines).toMatch(/^{"type":"pin".*Never delete mail/m);
});

test('the queued post goes out once, on time and under its key', async () => {
  const h = await reopened();
  expect(h.chat.texts('poster')).toEqual([]);
  await h.clock.advance(60_000);
  expect(h.chat.attempts.filter(({ channelId }) => channelId === 'poster')).toEqual([
    then.attempts.find(({ text }) => text === 'These words were queued.'),
  ]);
});

test('the timer fires, and the schedule keeps its cadence when it is declared again', async () => {
  const h = await reopened();
  await h.clock.advance(119_999);
  expect(h.requests('planner')).toEqual([]);
  await h.clock.advance(1);
  expect(h.requests('planner')).toHaveLength(1);
  await h.framework.schedule('planner', STAND_UP);
  await h.clock.advance(480_000);
  expect(h.last('planner').addedText).toContain('Call the stand-up.');
});

test('a repeated message or ask is known, and so are an echo and an edit', async () => {
  const h = await reopened();
  await h.say('helper', 'I like figs, and plums.', { messageId: 'first' });
  const [{ channelId, text, messageId }] = then.posts;
  await h.say(channelId, text, { messageId, author: 'bot' });
  expect(await h.framework.ask('helper', 'What is the answer?', { id: 'question' })).toEqual({
    text: 'Forty-two.',
  });
  expect(h.requests('helper')).toHaveLength(1);

  const edit = await h.say('helper', 'Lunch is at one.', { eventId: 'lunch-2', coalesce: { key: 'lunch' } });
  expect(edit.coalesce).toEqual({ outcome: 'appended', priorEventId: 'lunch-1' });
});

test('the private channel stays private, though its server no longer says so', async () => {
  const h = await reopened();
  await h.say('dm', 'What was it?');
  expect(h.models.helper.requests.at(-1).text).toContain('swordfish');
  await h.say('helper', 'Any secrets?');
  expect(h.last('helper').text).not.toMatch(/swordfish|What was it/);
});

test('the draft can be sent', async () => {
  const h = await reopened();
  await h.clock.advance(20_000);
  h.models.poster.add('>>>#poster {{unsent}}');
  await h.say('poster', 'Try that again.');
  expect(h.chat.texts('poster').at(-1)).toBe('These words bounced.');
});

test('drafts are listed, and go on being numbered', async () => {
  const h = await reopened();
  await h.clock.advance(20_000);
  h.chat.refuseNext();
  h.models.poster.add('So did these.', call('drafts', { action: 'list' }), call('skip_reply'));
  await h.say('poster', 'Once more.');
  expect(h.last('poster').addedText).toMatch(/d1.*These words bounced/);
  expect(h.last('poster').addedText).toMatch(/d2.*So did these/);
});

test('the parked branch can be taken up', async () => {
  const h = await reopened();
  expect(h.last('helper').text).not.toContain('quinces');
  await h.framework.branches.switch('helper', 'experiment');
  await h.say('helper', 'Where were we?');
  expect(h.last('helper').text).toMatch(/Ada likes figs.*quinces/s);
  expect(await h.framework.unpin('helper', 'mail')).toBe(true);
});

test('the call that waits for approval runs, and the agent is told', async () => {
  const h = await reopened();
  const [{ id }] = await h.framework.approvals.list();
  await h.framework.approvals.approve(id);
  await h.clock.advance(0);
  expect(h.refunds).toEqual([{ euros: 30 }]);
  expect(h.last('helper').addedText).toContain('Refund 1 is paid.');
});

test('the agent is told that its script was cut', async () => {
  expect((await reopened()).last('helper', 'lab').text).toMatch(/s1.*cut/);
});

test('a second refusal in a row rewinds past the first', async () => {
  const h = await reopened();
  h.models.helper.add({ finish: 'refusal' });
  await h.framework.ask('helper', 'Something harmless.', { conversation: 'touchy' });
  expect(h.requests('helper', 'touchy').map(({ text }) => text.includes('forbidden'))).toEqual([true, false]);
});

test('sleep and a mute last until their time, and a closed channel stays closed', async () => {
  const h = await reopened();
  await h.say('closed', 'Behind the door.');
  await h.say('noisy', 'Still muted.');
  await expect(h.framework.ask('sleeper', 'Hello?')).rejects.toMatchObject({ code: 'asleep' });
  expect([...h.requests('sleeper'), ...h.requests('picky')]).toEqual([]);
  await h.clock.advance(300_000);
  expect(h.last('sleeper').text).toContain('Are you up?');
  expect(h.last('picky').text).toContain('Said while muted.');
  expect(h.last('picky').text).not.toContain('Behind the door.');
});

test.each([
  ['count', 'The second sampled message.'],
  ["agent's own policy", 'There is a fire.'],
])('the gate has its %s', async (_, text) => {
  const h = await reopened();
  await h.say('picky', text, { ambient: true });
  expect(h.last('picky').text).toContain(text);
});

test('the budget stays spent, and the loop guards stay reached', async () => {
  const h = await reopened();
  await expect(h.framework.ask('spender', 'More?')).rejects.toMatchObject({ code: 'over-budget' });
  await h.say('greeter', 'Boop.', { tags: ['chat:addressed', 'chat:from-bot'] });
  await h.chat.push('The disk is full.', { channelId: 'watcher' });
  await h.clock.advance(0);
  expect([...h.requests('greeter'), ...h.requests('watcher')]).toEqual([]);
});

test('a paused agent waits, and then reads its message and its deferred notices', async () => {
  const h = await reopened();
  expect(h.requests('stopped')).toEqual([]);
  await h.framework.resume('stopped');
  await h.clock.advance(0);
  expect(h.last('stopped').text).toContain('Said while paused.');
  expect(h.last('stopped').text).toContain('Changed: intro and index.');
});

test('an agent that a wrong key paused tries at once, and resumes', async () => {
  const resumed = [];
  const h = await reopened(({ framework }) => framework.on('resumed', (event) => resumed.push(event)));
  expect(h.chat.texts('keyless')).toEqual(['Noted.']);
  expect(resumed).toMatchObject([{ agent: 'keyless', scope: 'agent' }]);
});

test('a failed turn is tried again after its back-off', async () => {
  const h = await reopened();
  expect(h.requests('flaky')).toEqual([]);
  await h.clock.advance(1000);
  expect(h.last('flaky').text).toContain('Said as the model failed.');
});

test('a module and a server have their state', async () => {
  const { state } = await reopened();
  expect([await state.module.get('count'), await state.server.get('cursor')]).toEqual([{ notes: 3 }, 'c-17']);
});
