import { MembraneError } from 'earshot';
import { Latch } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call, skip } from '../harness.js';
import { cluster, NO_BEAT, until } from './cluster.js';

describe('a process that stalls past its lease', () => {
  test.each([
    ['posts nothing', { text: 'Stale.' }],
    ['runs no tool', call('work')],
  ])('%s of a response that it gets afterwards', async (_, late) => {
    const hold = new Latch();
    const c = await cluster([{ ...late, hold }, 'Fresh.']);
    const { holder, other } = await c.busy(hold);
    await holder.freeze();
    hold.release();
    await until(() => expect(c.posts()).toEqual(['general: Fresh.']));
    holder.thaw();
    await c.advance(5000);

    expect([c.posts(), c.runs, c.askers]).toEqual([['general: Fresh.'], [], [holder.name, other.name]]);
  });

  test('acts on no response, even if nobody has taken over and it has not noticed', async () => {
    const hold = new Latch();
    const c = await cluster([call('work', {}, { text: 'Stale.', hold })], { processes: 1, store: NO_BEAT });
    await c.busy(hold);
    await c.a.expire();
    hold.release();

    await until(() => expect(c.errors().join()).toContain('goes back to its last commit'));
    expect([c.posts(), c.runs]).toEqual([[], []]);
  });

  test('does not try a failed request again', async () => {
    const hold = new Latch();
    const c = await cluster([{ hold, fail: new MembraneError('overloaded', { retryable: true }) }, 'Fresh.']);
    const { holder } = await c.busy(hold);
    hold.release();
    await c.settle();
    await holder.freeze();
    await c.advance(1000);
    holder.thaw();
    await c.advance(5000);

    expect([c.posts(), c.requests.length]).toEqual([['general: Fresh.'], 2]);
  });

  test('does not fire a timer that another has fired', async () => {
    const c = await cluster([skip({ wake_in_seconds: 60 }), 'The oven!']);
    await c.a.say('general', 'Remind me.').then(c.settle);
    const holder = c[c.askers[0]];
    await holder.freeze();
    await c.advance(60_000);
    expect(c.posts()).toEqual(['general: The oven!']);
    holder.thaw();
    await c.advance(60_000);

    expect([c.posts(), c.requests.length]).toEqual([['general: The oven!'], 2]);
  });

  test('lets its idle conversations go without an error, and learns what it has missed', async () => {
    const c = await cluster([], { fallback: 'Here.' });
    for (const conversation of ['one', 'own']) await c.a.ask('Hello.', { conversation });
    await c.settle();
    await c.a.freeze();
    await c.b.framework.pause('helper');
    c.a.thaw();
    await c.settle();

    await expect(c.a.ask('Well?', { conversation: 'own' })).rejects.toMatchObject({ code: 'paused' });
    expect(c.errors().filter((message) => message.includes('goes back'))).toEqual([]);
  });

  test('while it loads a conversation does not keep it with a void claim', async () => {
    const c = await cluster(['Here.'], { processes: 1 });
    const loading = c.a.hold('after', 'list_entries');
    const asked = c.a.ask('Hello.');
    await loading.reached;
    await c.a.expire();
    await c.settle();
    loading.release();

    expect(await asked).toEqual({ text: 'Here.' });
  });
});

describe('when the holder goes', () => {
  test('in a crash, another resumes the turn and does not run its tool again', async () => {
    const c = await cluster([call('work'), 'Resumed.']);
    const { holder } = await c.busy();
    await holder.crash();
    await c.settle();

    expect(c.requests[1].addedText).toContain('may have taken effect');
    expect([c.posts(), c.runs]).toEqual([['general: Resumed.'], [holder.name]]);
  });

  test('by a clean stop, another resumes the turn with no wait for a beat', async () => {
    const hold = new Latch();
    const c = await cluster([{ hold }, 'Resumed.'], { store: NO_BEAT });
    const { holder } = await c.busy(hold);
    await holder.stop();

    await until(() => expect(c.posts()).toEqual(['general: Resumed.']));
  });
});

describe('while the database is away', () => {
  test('writes and asks are refused, and afterwards the cut turn goes on by itself', async () => {
    const hold = new Latch();
    const c = await cluster([{ text: 'Lost.', hold }, 'Again.']);
    const { other } = await c.busy(hold);
    for (const p of c.all) p.disconnect();
    hold.release();
    expect(await other.say('general', 'Refused.')).toMatchObject({ accepted: false });
    await expect(other.ask('Refused.')).rejects.toMatchObject({ code: 'store-failed' });
    await until(() => expect(c.errors().join()).toContain('goes back to its last commit'));
    for (const p of c.all) p.reconnect();

    await until(() => expect(c.posts()).toEqual(['general: Again.']));
    expect(c.requests[1].text).not.toContain('Refused.');
  });

  test('an ask waits for its holder, and gets the answer afterwards', async () => {
    const c = await cluster(['Hi.', call('work'), 'Done.']);
    await c.a.ask('Hello.');
    const asked = c.b.ask('Go.');
    await c.work.reached;
    c.a.disconnect();
    c.work.release();
    await until(() => expect(c.errors().join()).toContain('goes back to its last commit'));
    c.a.reconnect();

    expect(await asked).toEqual({ text: 'Done.' });
  });

  test('a message whose commit was stored but not confirmed is answered once, also if it is sent again', async () => {
    const c = await cluster(['Here.']);
    const stored = c.a.hold('after', 'apply', 'Hello?');
    const receipt = c.a.say('general', 'Hello?', { messageId: 'm1' });
    await stored.reached;
    c.a.disconnect();
    stored.release();
    expect(await receipt).toMatchObject({ accepted: false });
    c.a.reconnect();
    await c.b.say('general', 'Hello?', { messageId: 'm1' }).then(c.settle);

    expect([c.posts(), c.requests.length]).toEqual([['general: Here.'], 1]);
  });
});

describe('when one process gets all the input', () => {
  const channels = Array.from({ length: 12 }, (_, n) => `room${n}`);
  const options = { channels, agent: { scope: 'channel' }, limits: { requestsInFlight: 2 } };

  test.each([
    ['nobody holds', false],
    ['it holds', true],
  ])('the others share the turns of conversations that %s', async (_, warm) => {
    let hold = null;
    const c = await cluster([], { ...options, processes: 1, fallback: () => ({ text: 'Here.', hold }) });
    const everywhere = () => Promise.all(channels.map((channel) => c.a.say(channel, 'Hello?')));
    if (warm) await everywhere().then(c.settle);
    await c.join();
    await c.join();
    await c.settle();
    const before = c.askers.length;
    hold = new Latch();
    await everywhere().then(c.settle);
    expect(c.askers.slice(before).sort()).toEqual(['a', 'a', 'b', 'b', 'c', 'c']);
    hold.release();
    await c.settle();

    expect(c.posts().slice(before).sort()).toEqual(channels.map((channel) => `${channel}: Here.`).sort());
    expect(c.errors()).toEqual([]);
  });
});
