import { Latch } from 'earshot/testing';
import { describe, expect, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';
import { archive } from '../inspector/archive.js';

const positions = ({ rows }) => rows.map(({ position }) => position);
const wakes = ({ rows, unread }) =>
  [...rows.flatMap(({ write }) => write ?? []), ...unread]
    .filter(({ source }) => source === 'message')
    .map(({ text, wake }) => [text, wake?.reason ?? wake?.kind]);

describe('framework.inspect', () => {
  test('follows each wake to its fate, with the watermarks', async () => {
    const w = await world([call('work'), 'Both done.']);
    const { inspect } = w.framework;
    await w.say('general', 'First.');
    await w.work.reached;
    await w.say('general', 'Second.');
    await w.say('general', 'Chatter.', { ambient: true });
    expect(wakes(await inspect.timeline('helper'))).toEqual([
      ['First.', 'taken'],
      ['Second.', 'waiting'],
      ['Chatter.', undefined],
    ]);
    expect(await inspect.conversation('helper')).toMatchObject({
      turn: { place: '#general' },
      wakes: { total: 2, items: [{ taken: true }, { taken: false }] },
    });

    expect(await inspect.agents()).toEqual([{ name: 'helper', state: 'working' }]);

    w.work.release();
    await w.idle();
    const page = await inspect.timeline('helper');
    const read = page.rows.at(-1).position - 1;
    expect(wakes(page)).toEqual([
      ['First.', 'turn'],
      ['Second.', 'answered'],
      ['Chatter.', undefined],
    ]);
    expect((await inspect.conversation('helper')).watermarks).toEqual({
      consumed: read,
      answered: read,
      published: [{ place: '#general', position: read }],
    });
  });

  test('claims and writes nothing', async () => {
    const w = await world(['Hi.']);
    await w.ask('Hello.', { conversation: 'ticket' });
    await w.restart();
    const spies = [vi.spyOn(w.store, 'claim'), vi.spyOn(w.store, 'commit')];
    const { inspect, drafts } = w.framework;
    for (const conversation of ['ticket', 'never used']) {
      await inspect.conversation('helper', { conversation });
      await inspect.timeline('helper', { conversation });
      await drafts.list('helper', { conversation });
    }
    expect((await inspect.conversations('helper')).conversations).toEqual([
      { key: 'ticket', label: 'ticket', rows: 2, running: false },
    ]);
    expect(spies.flatMap(({ mock }) => mock.calls)).toEqual([]);
  });

  test('pages conversations', async () => {
    const w = await world([], { fallback: 'Hi.' });
    for (const conversation of ['a', 'b', 'c']) await w.ask('Hello.', { conversation });
    const first = await w.framework.inspect.conversations('helper', { limit: 2 });
    const second = await w.framework.inspect.conversations('helper', { limit: 2, after: first.next });
    expect([first, second]).toMatchObject([
      { conversations: [{ key: 'a' }, { key: 'b' }] },
      { conversations: [{ key: 'c' }], next: undefined },
    ]);
  });

  test('pages the current branch both ways', async () => {
    const w = await world(['Hi.']);
    await w.framework.history.import('helper', archive(10));
    await w.framework.branches.fork('helper', { at: 4, name: 'retry' });
    await w.ask('Hello.');
    const page = async (options) => {
      const found = await w.framework.inspect.timeline('helper', { limit: 3, ...options });
      return [found.older, positions(found), found.newer];
    };
    expect(await page()).toEqual([true, [4, 11, 12], false]);
    expect(await page({ before: 4 })).toEqual([false, [1, 2, 3], true]);
    expect(await page({ after: 2 })).toEqual([true, [3, 4, 11], true]);
    await expect(page({ after: 1, before: 5 })).rejects.toThrow(/not both/);
    expect((await w.framework.inspect.conversation('helper')).branches.items).toMatchObject([
      { name: 'retry', current: true, parent: 'main', forkedAt: 4 },
      { name: 'main', current: false, last: 10 },
    ]);
  });

  test("keeps a round's usage across a restart and an export, if it is a count", async () => {
    const usage = { inputTokens: 900, cachedInputTokens: 700, outputTokens: 12 };
    const w = await world([
      { text: 'A.', usage: { ...usage, cost: 1 } },
      { text: 'B.', usage: { ...usage, inputTokens: Number.NaN } },
    ]);
    await w.ask('One.');
    await w.ask('Two.');
    await w.restart();
    const { history, inspect } = w.framework;
    await history.import('helper', await Array.fromAsync(history.export('helper')), { conversation: 'copy' });
    const { rows } = await inspect.timeline('helper', { conversation: 'copy' });
    expect(rows.filter(({ kind }) => kind === 'response').map((row) => row.usage)).toEqual([
      usage,
      undefined,
    ]);
  });

  test('does not call the agent of a stopped framework ready', async () => {
    const w = await world();
    await w.framework.stop();
    expect(await w.framework.inspect.agents()).toMatchObject([{ state: 'stopped' }]);
  });

  test("has a branch's published watermarks on that branch only", async () => {
    const w = await world(['One.', 'Two.']);
    await w.say('general', 'First.');
    await w.idle();
    await w.framework.branches.fork('helper', { name: 'other' });
    await w.say('random', 'Second.', { threadId: 't' });
    await w.idle();
    const { watermarks, branches } = await w.framework.inspect.conversation('helper');
    expect(watermarks.published).toEqual([{ place: '#random/t', position: watermarks.answered }]);
    expect(branches.items).toStrictEqual(await w.framework.branches.list('helper'));
  });

  test('tells of a pause, and of timers', async () => {
    const w = await world();
    await w.framework.schedule('helper', { name: 'daily', everyMs: 86_400_000, message: 'Report.' });
    await w.framework.pause('helper');
    expect(await w.framework.inspect.agents()).toMatchObject([{ name: 'helper', state: 'paused' }]);
    expect(await w.framework.inspect.conversation('helper')).toMatchObject({
      hold: expect.stringContaining('paused'),
      timers: { items: [{ name: 'daily', dueAt: w.clock.now() + 86_400_000 }] },
    });
  });
});

describe('framework.drafts', () => {
  /** Its answer was refused, and is the draft `d1`. */
  async function held(script = [], options = {}) {
    const w = await world(['The answer.', skip(), ...script], options);
    w.chat.refuseNext();
    await w.say('general', 'Well?');
    await w.idle();
    return w;
  }

  test('resends once, however many ask, even for a paused agent that lacks the tool', async () => {
    const w = await held([], { agent: { allowedTools: ['work'] } });
    await w.framework.pause('helper');
    const tries = await Promise.allSettled([1, 2].map(() => w.framework.drafts.resend('helper', 'd1')));
    expect(tries).toMatchObject([{ value: { outcome: 'delivered' } }, { reason: { code: 'invalid-input' } }]);
    expect(w.posts()).toEqual(['general: The answer.']);
    expect(await w.framework.drafts.list('helper')).toEqual([]);
  });

  test('tells the agent of a resend, which would else say it again, and does not wake it', async () => {
    const w = await held([skip()]);
    await w.framework.drafts.resend('helper', 'd1');
    await w.crash();
    await w.idle();
    expect(w.requests).toHaveLength(2);
    await w.say('general', 'Anything else?');
    await w.idle();
    expect(w.requests[2].text).toMatch(/held draft d1.*The host is posting draft d1 for you/s);
  });

  test('does not repeat what the running turn resends', async () => {
    const hold = new Latch();
    const w = await held([call('drafts', { action: 'resend', id: 'd1' }, { hold }), {}]);
    await w.say('general', 'Try again.');
    await hold.reached;
    const resending = w.framework.drafts.resend('helper', 'd1');
    hold.release();
    await expect(resending).rejects.toThrow(/no draft "d1"/);
    expect(w.posts()).toEqual(['general: The answer.']);
  });

  test('keeps the text when the channel is wrong or the post fails', async () => {
    const w = await held();
    const { drafts } = w.framework;
    await expect(drafts.resend('helper', 'd1', { channel: '#nowhere' })).rejects.toThrow(
      /"#nowhere" is no channel/,
    );
    w.chat.refuseNext();
    expect(await drafts.resend('helper', 'd1')).toMatchObject({ outcome: 'refused', draft: 'd2' });
    await drafts.resend('helper', 'd2', { channel: '#random' });
    expect(w.posts()).toEqual(['random: The answer.']);
  });

  test('stops waiting for a slow server, and the post still lands', async () => {
    const w = await held([], { limits: { toolMs: 1000 } });
    const slow = w.chat.delayNext();
    const resending = w.framework.drafts.resend('helper', 'd1');
    await slow.reached;
    await w.clock.advance(1000);
    expect(await resending).toMatchObject({ outcome: 'queued' });
    slow.release();
    await w.idle();
    expect(w.posts()).toEqual(['general: The answer.']);
  });

  test('discards for good', async () => {
    const w = await held();
    await w.framework.drafts.discard('helper', 'd1');
    await w.crash();
    await expect(w.framework.drafts.discard('helper', 'd1')).rejects.toThrow(/no draft "d1"/);
    expect(w.posts()).toEqual([]);
  });
});
