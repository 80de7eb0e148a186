import { expect, test } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

const resend = (input, more) => call('drafts', { action: 'resend', id: 'd1', ...input }, more);

const draftsOf = async (w, conversation) =>
  (await w.framework.executeToolCall('helper', 'drafts', { action: 'list' }, { conversation })).data;

/** A world in which "Psst." for #random was refused and is held as d1, with `script` still to play. */
async function withDraft(script, options) {
  const w = await world(['>>>#random Psst.', skip(), ...script], options);
  w.chat.refuseNext();
  await w.say('general', 'Tell them.');
  await w.idle();
  return w;
}

async function go(w, channel = 'general') {
  await w.say(channel, 'Go.');
  await w.idle();
}

test('a draft survives a crash, is listed with its reason, and is never sent by itself', async () => {
  const w = await withDraft([call('drafts', { action: 'list' }), skip()]);
  await w.crash({ downMs: 86_400_000 });
  await go(w);

  expect(w.requests[3].addedText).toMatch(/d1 .* for #random, held because .*refused.*Psst\./);
  expect(w.chat.attempts).toHaveLength(1);
});

test.each([
  ['where it was meant to go', {}, 'random: Psst.'],
  ['where the agent says', { channelId: '#general', threadId: 't1' }, 'general/t1: Psst.'],
])('a resend goes %s, silences nothing from there, and the draft is gone', async (_, input, post) => {
  const w = await withDraft([resend(input, { text: 'Sending.' }), 'Sent.']);
  await go(w);

  expect(w.posts()).toEqual([post, 'general: Sending.', 'general: Sent.']);
  expect(await draftsOf(w)).toEqual([]);
});

test('a resend to the locus silences the prose beside and after it', async () => {
  const w = await withDraft([resend({}, { text: 'Sending.' }), 'Sent.']);
  await go(w, 'random');

  expect(w.posts()).toEqual(['random: Psst.']);
  expect(await draftsOf(w)).toMatchObject([{ text: 'Sending.' }, { text: 'Sent.' }]);
});

test('a resend answers what its own round had read', async () => {
  const w = await withDraft([call('work'), resend(), skip()]);
  await w.say('general', 'Go.');
  await w.work.reached;
  await w.say('random', 'Any news?');
  w.work.release();
  await w.idle();

  expect(w.posts()).toEqual(['random: Psst.']);
  expect(w.drops()).toEqual(['answered']);
});

test('two resends and {{unsent}} in one round post the draft once', async () => {
  const { calls } = resend();
  const w = await withDraft([{ text: '>>>#random {{unsent}}', calls: [...calls, ...calls] }], {
    fallback: skip(),
  });
  await go(w);

  expect(w.posts()).toEqual(['random: Psst.']);
});

test('a resend that a crash cut is not made again, and its words are kept', async () => {
  const w = await withDraft([resend(), skip()]);
  w.chat.loseNext({ landed: true, hang: true });
  await w.say('general', 'Go.');
  await w.settle();
  await w.crash();
  await w.idle();

  expect(w.posts()).toEqual(['random: Psst.']);
  expect(w.requests[3].addedText).toContain('may have been delivered');
  expect(await draftsOf(w)).toMatchObject([{ text: 'Psst.', reason: 'unknown' }]);
});

test('a discarded draft cannot be sent in any way', async () => {
  const discard = call('drafts', { action: 'discard', id: 'd1' });
  const w = await withDraft([discard, resend(), '>>>#random {{unsent}}', skip()]);
  await go(w);

  expect(w.requests[4].addedText).toContain('There is no draft');
  expect(w.posts()).toEqual([]);
});

test.each([
  [{ action: 'send' }, 'action'],
  [{ id: undefined }, 'give the id'],
  [{ id: 1 }, 'id'],
  [{ id: 'd9' }, 'no draft'],
  [{ channelId: '#nowhere' }, 'is no channel'],
])('a resend with %j is an error that changes nothing', async (input, why) => {
  const w = await withDraft([resend(input), 'That failed.']);
  await go(w);

  expect(w.requests[3].results).toMatchObject([{ isError: true }]);
  expect(w.requests[3].results[0].content[0].text).toContain(why);
  expect(w.posts()).toEqual(['general: That failed.']);
  expect(await draftsOf(w)).toMatchObject([{ id: 'd1', text: 'Psst.' }]);
});

test('prose beside the resend of a draft that does not exist is held', async () => {
  const w = await world([resend({}, { text: 'Sent!' }), skip()]);
  await go(w);

  expect(w.posts()).toEqual([]);
  expect(await draftsOf(w)).toMatchObject([{ text: 'Sent!', reason: 'silenced' }]);
});

test("one conversation cannot list or send another's drafts", async () => {
  const channels = ['general', 'random', { id: 'dm', label: 'dm', private: true }];
  const w = await withDraft([call('drafts', { action: 'list' }), resend({ channelId: '#dm' }), skip()], {
    channels,
  });
  await go(w, 'dm');

  expect(w.requests[4].text).not.toContain('Psst.');
  expect(w.posts()).toEqual([]);
});

test('each part of a response that was cut off is resent to its own room', async () => {
  const cut = { text: 'Here.\n>>>#random Aside.', finish: 'length' };
  const w = await world([cut, skip(), resend(), resend({ id: 'd2' }), skip()]);
  await go(w);
  await w.say('general', 'Go.', { threadId: 't1' });
  await w.idle();

  expect(w.posts()).toEqual(['general: Here.', 'random: Aside.']);
});

test('prose that was waiting for a resend when its turn was aborted keeps its addressees', async () => {
  const w = await withDraft([resend({}, { text: 'Here.\n>>>#random Aside.' })]);
  const flight = w.chat.delayNext();
  await w.say('general', 'Go.');
  await flight.reached;
  await w.framework.abort('helper');
  flight.release();
  await w.idle();

  const texts = (await draftsOf(w)).map(({ to, text }) => `${to.channelId}: ${text}`);
  expect(texts).toEqual(['general: Here.', 'random: Aside.']);
  expect(w.posts()).toEqual(['random: Psst.']);
});

test('words that were for the host are not resent to a channel unless it is named', async () => {
  const w = await world(['For the host.', resend(), skip()], { deaf: ['speech'] });
  await w.framework.push('helper', { eventId: 'e1', content: 'Report.' });
  await w.idle();
  await go(w);

  expect(w.requests[2].addedText).toContain('give a channelId');
  expect(w.posts()).toEqual([]);
});

test('a receipt tells the next turn what was delivered and held, and wakes nobody', async () => {
  const w = await world([publish({ content: '42' }), '42', skip(), skip()]);
  await go(w);
  expect(w.outcomes()).toHaveLength(1);
  await go(w);
  await go(w);

  expect(w.requests[2].addedText).toMatch(/^\[delivered\] to #general; held draft d1 \(silenced.*\)$/m);
  expect(w.requests[3].addedText).not.toContain('[delivered]');
});

test('a flood of drafts makes a short receipt, and a list of the newest', async () => {
  const flood = Array.from({ length: 300 }, (_, n) => `>>>#nowhere Line ${n + 1}.`).join('\n');
  const w = await world([flood, call('drafts', { action: 'list' }), skip()]);
  await go(w);

  expect(/\[delivered\].*/.exec(w.requests[1].addedText)[0].length).toBeLessThan(500);
  expect(w.requests[2].results[0].content[0].text).toMatch(/^280 older.*\nd281 .*\nd300 [^\n]*$/s);
});
