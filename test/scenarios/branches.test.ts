import { destinationKey, tool } from 'earshot';
import { describe, expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const GENERAL = destinationKey({ serverId: 'chat', channelId: 'general' });

const fork = (w, options) => w.framework.branches.fork('helper', options);
const undo = (w, options) => w.framework.branches.undo('helper', options);
const switchTo = (w, name) => w.framework.branches.switch('helper', name);
const list = (w) => w.framework.branches.list('helper');
const talk = async (w, ...texts) => {
  for (const text of texts) await w.say('general', text).then(w.idle);
};
const seen = (w) => w.requests.at(-1).text.match(/\b(apple|berry|cherry|date)\b/g);

/** Bob's question in #random is heard by a turn in #general, and `change` comes before its own turn. */
async function overheard(script, change) {
  const w = await world([call('work'), ...script]);
  await w.say('general', 'Work.');
  await w.work.reached;
  await w.say('random', 'Lunch?', { author: 'bob' });
  const changing = change(w);
  w.work.release();
  await changing;
  return w;
}

describe('what a branch holds', () => {
  test('each goes on by itself, across a restart', async () => {
    const w = await world([], { fallback: 'Ok.' });
    await talk(w, 'apple');
    const { last } = await fork(w, { name: 'side' });
    await talk(w, 'berry');
    await switchTo(w, 'main');
    await talk(w, 'cherry');
    expect(seen(w)).toEqual(['apple', 'cherry']);
    await w.restart();
    await switchTo(w, 'side');
    await talk(w, 'date');

    expect(seen(w)).toEqual(['apple', 'berry', 'date']);
    expect(await list(w)).toMatchObject([
      { name: 'side', current: true, parent: 'main', forkedAt: last },
      { name: 'main', current: false },
    ]);
    expect(w.events('branch:changed').map(({ reason }) => reason)).toEqual(['fork', 'switch', 'switch']);
  });

  test.each([
    [0, []],
    [1, ['apple']],
    [2, ['apple', 'worked']],
    [3, ['apple', 'worked']],
    [4, ['apple', 'worked', 'Done']],
  ])('a fork at row %i keeps %j, and runs nothing again', async (at, kept) => {
    const w = await world([call('work'), 'Done.', 'Ok.']);
    w.work.release();
    await talk(w, 'apple');
    await fork(w, { at });
    await talk(w, 'Next.');

    expect(w.requests[2].text.match(/apple|worked|Done/g) ?? []).toEqual(kept);
    expect([w.runs, w.posts()]).toEqual([1, ['general: Done.', 'general: Ok.']]);
  });

  test('a fork stores no row, and one at the end keeps the prompt cache', async () => {
    const w = await world([], { fallback: 'Ok.' });
    await talk(w, 'apple', 'berry');
    const ops = new Set();
    w.beforeCommit = (changes) => void changes.map(({ op }) => ops.add(op));
    await fork(w);

    expect(ops).not.toContain('append');
    await talk(w, 'cherry');
    expect(w.requests.at(-1).continues).toBe(true);
  });

  test('undo takes out the last turns, sends nothing again, and can be taken back', async () => {
    const w = await world([], { fallback: 'Ok.' });
    await talk(w, 'apple', 'berry', 'cherry');
    await undo(w, { turns: 2 });
    await w.restart();
    await w.idle();
    expect([w.requests.length, w.chat.attempts.length]).toEqual([3, 3]);
    await talk(w, 'date');
    expect(seen(w)).toEqual(['apple', 'date']);
    await switchTo(w, 'main');
    await talk(w, 'Hello?');

    expect(seen(w)).toEqual(['apple', 'berry', 'cherry']);
  });

  test("another conversation's branches are its own", async () => {
    const w = await world([], { fallback: 'Ok.' });
    await talk(w, 'apple');
    await w.ask('berry', { conversation: 'ada' });
    await undo(w, { conversation: 'ada' });
    await w.ask('cherry', { conversation: 'ada' });

    expect(seen(w)).toEqual(['cherry']);
    expect(await list(w)).toMatchObject([{ name: 'main' }]);
  });
});

describe('wakes and watermarks', () => {
  test('a waiting message that was undone is gone', async () => {
    const w = await overheard(['Done.'], undo);
    await w.idle();

    expect([w.outcomes(), w.drops()]).toEqual([['spoke'], ['gone']]);
  });

  test('a waiting message that the fork kept has its turn', async () => {
    const w = await overheard(['Done.', 'Noon.'], fork);
    await w.idle();

    expect([w.posts(), w.drops()]).toEqual([['general: Done.', 'random: Noon.'], []]);
  });

  test('a message that was answered before the fork is not answered after it', async () => {
    const w = await overheard([call('work', {}, { text: '>>>#random Noon.' }), skip()], fork);
    await w.idle();

    expect([w.posts(), w.drops()]).toEqual([['random: Noon.'], ['answered']]);
  });

  test('watermarks and publishes count on their own branch only', async () => {
    const w = await world([], { fallback: 'Ok.' });
    await talk(w, 'apple', 'berry');
    const agent = await w.framework.getAgent('helper');
    const read = () => [agent.getAnsweredWatermark(), agent.publishedAfterReading(GENERAL, 1)];
    const [before] = read();
    await fork(w, { at: 1 });
    expect(read()).toEqual([1, false]);
    await switchTo(w, 'main');

    expect(read()).toEqual([before, true]);
  });

  test('a post in flight lands once, and earns the new branch nothing', async () => {
    const w = await world(['Slow.']);
    const post = w.chat.delayNext();
    await w.say('general', 'apple');
    await post.reached;
    await fork(w);
    post.release();
    await w.idle();

    expect(w.posts()).toEqual(['general: Slow.']);
    expect((await w.framework.getAgent('helper')).publishedAfterReading(GENERAL, 1)).toBe(false);
  });

  test('drafts and unread messages stay through an undo', async () => {
    const w = await world(['>>>#nowhere Lost words', skip(), call('drafts', { action: 'list' }), skip()]);
    await talk(w, 'apple');
    await w.say('random', 'berry', { ambient: true });
    await undo(w, { turns: 2 });
    await talk(w, 'cherry');

    expect(seen(w)).toEqual(['berry', 'cherry']);
    expect(w.requests.at(-1).addedText).toContain('Lost words');
  });
});

describe('a change that cannot be made', () => {
  test.each([
    [(w) => fork(w, { at: 99 }), /no row at position 99/],
    [(w) => fork(w, { at: -1 }), /at/],
    [(w) => fork(w, { name: 'main' }), /already/],
    [(w) => fork(w, { name: '~1' }), /begin with "~"/],
    [(w) => switchTo(w, 'other'), /no branch named "other"/],
    [(w) => undo(w, { turns: 2 }), /has 1 turn/],
  ])('says why and changes nothing (%#)', async (change, why) => {
    const w = await world(['Ok.']);
    await talk(w, 'apple');

    await expect(change(w)).rejects.toThrow(why);
    expect(await list(w)).toEqual([{ name: 'main', current: true, last: 2 }]);
  });

  test('a tool cannot wait for the end of its own turn', async () => {
    const tools = [tool({ name: 'undo', description: 'Undoes.', run: () => undo(w) })];
    const w = await world([call('undo'), 'Ok.'], { tools });
    await talk(w, 'apple');

    expect(w.requests[1].addedText).toContain('a tool of that turn cannot do it');
  });

  test('one that waits for a turn rejects when the framework stops', async () => {
    const w = await world([call('work')]);
    await w.say('general', 'Work.');
    await w.work.reached;
    const rejected = expect(fork(w)).rejects.toThrow(/stopping/);

    await Promise.all([w.framework.stop(), rejected]);
  });

  test('one that the store fails leaves the old branch', async () => {
    const w = await world([], { fallback: 'Ok.' });
    await talk(w, 'apple');
    w.beforeCommit = () => Promise.reject(new Error('disk full'));
    await expect(undo(w)).rejects.toThrow(/disk full/);
    w.beforeCommit = undefined;
    await w.clock.advance(5000);
    await talk(w, 'berry');

    expect(seen(w)).toEqual(['apple', 'berry']);
  });
});
