import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { MAIN_CONVERSATION, sqliteStore, tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { describe, expect, it } from 'vitest';
import { call, POSTGRES, postgres, skip, world } from '../harness.js';
import { background, code, run, scripting } from '../scripts/rig.js';
import { temporaryFolder } from '../store/helpers.js';

const SECRET = 'zqxjkvbwy';

const refund = tool({ name: 'refund', description: 'Pays.', needsApproval: true, run: () => 'Paid.' });

async function onDisk(script, options) {
  const folder = temporaryFolder();
  const store = POSTGRES ? undefined : sqliteStore(folder, { vacuumBytes: 0 });
  const w = await scripting(script, { ...options, store });
  // PostgreSQL keeps deleted bytes in its files for a while, so there the promise is about its tables.
  const leaks = async () =>
    POSTGRES
      ? postgres.holds(w.store, SECRET)
      : readdirSync(folder).some((name) => readFileSync(join(folder, name)).includes(SECRET));
  const erase = (target) => w.framework.history.eraseMessage('helper', target);
  return Object.assign(w, { leaks, erase });
}

describe('erasing a message', () => {
  it('takes it out of requests, summaries, recalled results, the index and the files', async () => {
    const compaction = {
      summarize: ({ messages }) => (JSON.stringify(messages).includes(SECRET) ? SECRET : 'Nothing.'),
    };
    const w = await onDisk(['Noted.', call('history_search', { query: 'password' }), 'Found.'], {
      agent: { compaction },
      fallback: 'Yes.',
    });
    await w.say('general', `my password is ${SECRET}`, { messageId: 'm1' });
    await w.idle();
    await w.ask('Look it up.');
    await w.framework.compact('helper');
    await w.ask('And?');
    expect([w.requests.at(-1).text.includes(SECRET), await w.leaks()]).toEqual([true, true]);

    expect(await w.erase({ messageId: 'm1' })).toBe(true);
    expect(await w.leaks()).toBe(false);
    expect(w.events('context:changed').at(-1).reason).toBe('erasure');
    await w.ask('And now?');
    expect(w.requests.at(-1).text).not.toContain(SECRET);
    expect(await w.erase({ messageId: 'm1' })).toBe(false);
  });

  it('drops the wake of an unread one', async () => {
    const w = await onDisk([], {
      gate: { policies: [{ name: 'calm', match: {}, behavior: { debounce: 5000 } }] },
    });
    await w.say('general', SECRET, { context: { note: SECRET } });
    const [{ id }] = (await w.framework.history.list('helper')).items;
    expect(await w.erase({ id })).toBe(true);
    expect(await w.leaks()).toBe(false);
    await w.clock.advance(5000);
    expect([w.requests, w.drops()]).toEqual([[], ['gone']]);
  });

  it('leaves a call beside its result, and discards the draft of a response', async () => {
    const fetch = tool({ name: 'fetch', description: 'Fetches.', run: () => SECRET });
    const w = await onDisk([call('fetch', { q: SECRET }, { text: `>>>#nowhere ${SECRET}` })], {
      tools: [fetch],
      fallback: skip(),
    });
    await w.say('general', 'Go.');
    await w.idle();
    expect(w.events('draft:held')).toHaveLength(1);
    for (const id of ['r2', 'r3.1']) await w.erase({ id });
    expect(await w.leaks()).toBe(false);
    expect(await w.ask('Still there?')).toEqual({ text: '' });
    expect(w.requests.at(-1).text).toContain('[erased]');
  });

  it('takes the code and output that an ended script keeps', async () => {
    const w = await onDisk([run(`return '${SECRET}'`), 'Done.', code({ action: 'wait' }), 'Gone.']);
    await w.ask('Go.');
    for (const id of ['r2', 'r3.1']) await w.erase({ id });
    expect(await w.leaks()).toBe(false);
    await w.ask('What did it return?');
    expect(w.requests.at(-1).addedText).toContain('Script s1 has ended, and the host has erased its output.');
  });

  it('ends the running script of an erased call, and no other', async () => {
    const secret = background(`console.log('${SECRET}'); await sleep(1000)`);
    const w = await onDisk([secret, background(`await sleep(1000); return 'mine'`)], { fallback: skip() });
    await w.say('general', 'Go.').then(w.idle);
    await w.erase({ id: 'r2' });
    await w.clock.advance(1000).then(w.idle);
    expect(await w.leaks()).toBe(false);
    expect(w.requests.at(-1).text).toMatch(/s1 was cancelled, because the host erased.*s2 finished.*mine/s);
  });

  it.each([
    ['a result', run(`return tools.history_search({ query: 'password' })`)],
    ['a result, as JSON', run(`return [await tools.history_search({ query: 'password' })]`)],
    ['a report', background(`await sleep(1000); return tools.history_search({ query: 'password' })`)],
    [
      'an unread report',
      background(`await sleep(1000); return tools.history_search({ query: 'password' })`),
      true,
    ],
  ])('takes what a script recalled of it into %s', async (_, round, paused) => {
    const w = await onDisk([round], { fallback: skip() });
    await w.say('general', `my password is ${SECRET}`, { messageId: 'm1' }).then(w.idle);
    if (paused) await w.framework.pause('helper');
    await w.clock.advance(1000).then(w.idle);
    expect((await w.operate({ action: 'wait' })).text).toContain(SECRET);
    await w.erase({ messageId: 'm1' });
    expect(await w.leaks()).toBe(false);
  });

  it.each([
    ['the model', call('refund', { iban: SECRET })],
    ['a script', run(`await tools.refund({ iban: '${SECRET}' })`)],
  ])('withdraws an erased call by %s that waits for approval, and no other', async (_, round) => {
    const w = await onDisk([round, call('refund', { iban: 'mine' })], { tools: [refund], fallback: skip() });
    await w.say('general', 'Go.').then(w.idle);
    await w.erase({ id: 'r2' });
    expect(await w.framework.approvals.list()).toMatchObject([{ input: { iban: 'mine' } }]);
    expect(await w.leaks()).toBe(false);
    await w.idle();
    expect(w.requests.at(-1).addedText).toContain('was erased by the host, and was not run');
  });

  it('refuses a message id that two channels share, unless it is told which', async () => {
    const w = await onDisk([]);
    await w.say('general', SECRET, { messageId: '1', ambient: true });
    await w.say('random', 'stays', { messageId: '1', ambient: true });
    await expect(w.erase({ messageId: '1' })).rejects.toThrow(/several channels/);
    await w.erase({ messageId: '1', channelId: 'general' });
    expect((await w.framework.history.list('helper')).items.map(({ content }) => content[0].text)).toEqual([
      'stays',
    ]);
  });
});

describe('erasing a conversation', () => {
  it('ends its timers, drafts, answers and waiting callers, and leaves others alone', async () => {
    const hold = new Latch();
    const w = await onDisk([
      'Other.',
      `>>>#nowhere ${SECRET}`,
      skip({ wake_in_seconds: 60, reason: SECRET }),
      { text: SECRET, hold },
      'Afresh.',
    ]);
    await w.ask('Mine stays.', { conversation: 'bob' });
    await w.framework.schedule('helper', { name: 'daily', everyMs: 60_000, message: SECRET });
    await w.framework.pin('helper', 'note', SECRET);
    await w.say('general', SECRET);
    await w.idle();
    const running = w.ask(SECRET, { id: 'a' });
    await w.settle();
    const waiting = w.ask(SECRET).catch((error) => error.message);
    const erasing = w.framework.history.eraseConversation('helper', MAIN_CONVERSATION);
    await w.settle();
    hold.release();
    await erasing;

    expect([await running, await waiting]).toEqual([{ text: SECRET }, 'The conversation was erased.']);
    expect(await w.leaks()).toBe(false);
    await w.clock.advance(120_000);
    expect(await w.ask('Hello?', { id: 'a' })).toEqual({ text: 'Afresh.' });
    expect(w.requests.at(-1).messages).toHaveLength(1);
    expect((await w.framework.history.list('helper', { conversation: 'bob' })).items).not.toEqual([]);
    expect(w.events('error')).toEqual([]);
  });

  it('ends its scripts without a report, and forgets those that had ended', async () => {
    const script = [run(`return '${SECRET}'`), background(`await sleep(1000); return '${SECRET}'`), skip()];
    const w = await onDisk(script);
    await w.say('general', 'Go.').then(w.idle);
    await w.framework.history.eraseConversation('helper', MAIN_CONVERSATION);
    await w.clock.advance(1000).then(w.idle);
    await w.restart().then(w.idle);
    expect([(await w.operate({ action: 'list' })).data, w.requests.length, await w.leaks()]).toEqual([
      [],
      3,
      false,
    ]);
  });

  it('withdraws its calls that wait for approval, and leaves those of others', async () => {
    const script = [call('refund', { iban: SECRET }), 'Wait.', call('refund', { iban: 'mine' }), 'Wait.'];
    const w = await onDisk(script, { tools: [refund] });
    await w.ask('Pay me.');
    await w.ask('And me.', { conversation: 'bob' });
    await w.framework.executeToolCall('helper', 'refund', { iban: SECRET });
    await w.framework.history.eraseConversation('helper', MAIN_CONVERSATION);
    expect(await w.framework.approvals.list()).toMatchObject([{ conversation: 'bob' }]);
    expect(await w.leaks()).toBe(false);
  });

  it('stores nothing of a send that ends while a slow store is clearing it', async () => {
    const [resolving, cleared] = [new Latch(), new Latch()];
    const send = tool({
      name: 'send_message',
      description: 'Sends.',
      sends: { text: ({ text }) => text, channel: () => resolving.wait().then(() => 'general') },
      run: () => 'Sent.',
    });
    const w = await onDisk([], { server: { tools: [send] } });
    const commit = w.store.commit.bind(w.store);
    w.store.commit = async (changes, fence) => {
      await commit(changes, fence);
      if (changes.some(({ op }) => op === 'clear')) await cleared.wait();
    };
    const sending = w.framework.executeToolCall('helper', 'send_message', { text: SECRET }).catch(() => {});
    await resolving.reached;
    const erasing = w.framework.history.eraseConversation('helper', MAIN_CONVERSATION);
    await cleared.reached;
    resolving.release();
    await sending;
    cleared.release();
    await erasing;
    expect(await w.leaks()).toBe(false);
  });

  it('stores nothing of a post that had timed out and lands afterwards', async () => {
    const w = await onDisk([SECRET, skip()]);
    const slow = w.chat.delayNext();
    await w.say('general', 'Go.');
    await w.clock.advance(30_000);
    await w.framework.history.eraseConversation('helper', MAIN_CONVERSATION);
    await w.settle(slow.release());
    expect([w.posts(), await w.leaks()]).toEqual([[`general: ${SECRET}`], false]);
  });

  it('answers a message that is being stored at that moment', async () => {
    const w = await world(['Here.']);
    const slow = new Latch();
    w.beforeCommit = (changes) =>
      changes.some(({ op }) => op === 'accept') && w.posts().length === 0 && slow.wait();
    const saying = w.say('general', 'Anybody?');
    await w.settle();
    await w.framework.history.eraseConversation('helper', MAIN_CONVERSATION);
    slow.release();
    await saying;
    await w.idle();
    expect(w.posts()).toEqual(['general: Here.']);
  });

  it('deletes the deferred notices that waited for it', async () => {
    const w = await onDisk(['Yes.']);
    await w.chat.push(SECRET, {
      tags: ['chat:ambient'],
      coalesce: { key: 'k', deferred: true, data: SECRET },
    });
    expect(await w.leaks()).toBe(true);
    await w.framework.history.eraseConversation('helper', MAIN_CONVERSATION);
    await w.ask('News?');
    expect([w.requests[0].text.includes(SECRET), await w.leaks()]).toEqual([false, false]);
  });

  it('needs the conversation named', async () => {
    const w = await world();
    await expect(w.framework.history.eraseConversation('helper')).rejects.toThrow(/name the conversation/);
  });
});
