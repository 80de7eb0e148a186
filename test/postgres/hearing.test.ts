import { Latch } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call, skip } from '../harness.js';
import { cluster, NO_BEAT, until } from './cluster.js';

describe('a message that another process accepts', () => {
  test('is heard at the next boundary of the running turn, and its wake is dropped', async () => {
    const c = await cluster([call('work'), 'Answered both.']);
    const { other } = await c.busy();
    await other.say('general', 'And another thing.');
    c.work.release();
    await c.settle();

    expect(c.requests[1].addedText).toContain('And another thing.');
    expect([c.posts(), c.drops()]).toEqual([['general: Answered both.'], ['answered']]);
  });

  test('is heard even if word of it comes only after the turn', async () => {
    const c = await cluster([call('work'), 'Answered both.'], { store: NO_BEAT });
    const { holder, other } = await c.busy();
    holder.deaf = true;
    await other.say('general', 'And another thing.');
    c.work.release();
    await until(() => expect(c.posts()).toEqual(['general: Answered both.']));
    await holder.store.cluster.receive();

    await until(() => expect(c.drops()).toEqual(['answered']));
    expect(c.requests).toHaveLength(2);
  });

  test('during the last request gets a turn of its own, with no wait for a beat', async () => {
    const hold = new Latch();
    const c = await cluster([{ text: 'One.', hold }, 'Two.'], { store: NO_BEAT });
    const { other } = await c.busy(hold);
    await other.say('general', 'And another thing.');
    hold.release();

    await until(() => expect(c.posts()).toEqual(['general: One.', 'general: Two.']));
    expect(c.drops()).toEqual([]);
  });

  test('is answered at the next beat if its notification is lost', async () => {
    const c = await cluster(['One.', 'Two.']);
    await c.a.ask('Hello.');
    c.a.deaf = true;
    await c.b.say('general', 'Hello?');

    await until(() => expect(c.posts()).toEqual(['general: Two.']));
  });

  test('is stored once if two processes are given it at once', async () => {
    const c = await cluster([], { fallback: skip() });
    const held = c.a.hold('before', 'apply', 'Only once.');
    const first = c.a.say('general', 'Only once.', { messageId: 'm1' });
    await held.reached;
    const second = await c.b.say('general', 'Only once.', { messageId: 'm1' });
    held.release();

    expect([await first, second]).toEqual([{ accepted: true }, { accepted: true }]);
    await c.settle();
    expect(c.requests.map(({ text }) => text.match(/Only once/g))).toEqual([['Only once']]);
  });

  test('is refused once as many wakes wait as the limit allows', async () => {
    const c = await cluster([], { fallback: skip(), limits: { waitingWakes: 3 } });
    await c.a.framework.pause('helper');
    const receipts = [];
    for (const p of [c.b, c.a, c.b, c.a, c.b]) receipts.push(await p.say('general', 'Hello?'));

    expect(receipts.map(({ accepted }) => accepted)).toEqual([true, true, true, false, false]);
    expect(receipts[4].reason).toContain('waitingWakes');
  });
});

describe('an edit from another process', () => {
  let events = 0;
  const send = async (p, text, coalesce = {}, more = {}) => {
    const options = { messageId: 'm1', eventId: `e${events++}`, coalesce: { key: 'm1', ...coalesce } };
    return (await p.say('general', text, { ...options, ...more })).coalesce.outcome;
  };
  const versions = (c) => c.requests.at(-1).text.match(/version-\d+/g);

  test('replaces what is unread', async () => {
    const c = await cluster([call('work'), 'Seen.']);
    const { holder, other } = await c.busy();
    await send(holder, 'version-0', { initial: true });
    const outcomes = [
      await send(other, 'version-1'),
      await send(holder, 'version-2'),
      await send(other, 'version-3'),
    ];
    c.work.release();
    await c.settle();

    expect(outcomes).toEqual(['replaced', 'replaced', 'replaced']);
    expect([versions(c), c.drops()]).toEqual([['version-3'], ['answered']]);
  });

  test('that deletes what is unread leaves no trace, and drops its wake once', async () => {
    const c = await cluster([call('work'), 'Done.']);
    const { holder, other } = await c.busy();
    await send(holder, 'version-0', { initial: true });
    await send(other, 'It was deleted.', { retract: true });
    await c.settle();
    c.work.release();
    await c.settle();

    expect(c.requests.at(-1).text).not.toMatch(/version|deleted/);
    expect([c.outcomes(), c.drops()]).toEqual([['spoke'], ['gone']]);
  });

  test('that gives back a mention keeps its wake, however late the holder hears of the loss', async () => {
    const hold = new Latch();
    const c = await cluster([{ text: 'One.', hold }, 'Two.']);
    const { holder, other } = await c.busy(hold);
    await send(other, 'version-0', { initial: true }).then(c.settle);
    const hearing = holder.hold('after', 'lookup', 'wake');
    await send(other, 'version-1', {}, { ambient: true });
    await hearing.reached;
    await send(other, 'version-2');
    hearing.release();
    await c.settle();
    hold.release();
    await c.settle();

    expect([versions(c), c.posts()]).toEqual([['version-2'], ['general: One.', 'general: Two.']]);
  });

  test('follows a message that is being placed', async () => {
    const c = await cluster([call('work')], { fallback: 'Seen.' });
    const { holder, other } = await c.busy();
    await send(other, 'version-0', { initial: true });
    const placing = holder.hold('after', 'reserve');
    c.work.release();
    await placing.reached;
    expect(await send(other, 'version-1')).toBe('appended');
    placing.release();
    await c.settle();

    expect([versions(c), c.errors()]).toEqual([['version-0', 'version-1'], []]);
  });

  test('follows a message that was placed while the edit was on its way to the store', async () => {
    const c = await cluster([call('work')], { fallback: 'Seen.' });
    const { other } = await c.busy();
    await send(other, 'version-0', { initial: true });
    const storing = other.hold('before', 'apply', 'version-1');
    const outcome = send(other, 'version-1');
    await storing.reached;
    c.work.release();
    await until(() => expect(c.posts()).toHaveLength(1));
    storing.release();

    expect(await outcome).toBe('appended');
    await c.settle();
    expect([versions(c), c.errors()]).toEqual([['version-0', 'version-1'], []]);
  });

  test('that gets in between the reading of a message and its placing is what is placed', async () => {
    const c = await cluster([call('work'), 'Seen.']);
    const { holder, other } = await c.busy();
    await send(other, 'version-0', { initial: true });
    const placing = holder.hold('before', 'reserve');
    c.work.release();
    await placing.reached;
    expect(await send(other, 'version-1')).toBe('replaced');
    placing.release();
    await c.settle();

    expect([versions(c), c.drops(), c.errors()]).toEqual([['version-1'], ['answered'], []]);
  });

  test('in a stream from all processes, against running turns, is seen in order and to the last', async () => {
    const c = await cluster([], { processes: 3, fallback: 'Seen.' });
    await send(c.a, 'version-0', { initial: true });
    for (let n = 1; n <= 30; n++) await send(c.all[n % 3], `version-${n}`);
    await c.settle();

    const seen = versions(c).map((version) => Number(version.slice(8)));
    expect(seen).toEqual([...new Set(seen)].sort((a, b) => a - b));
    expect([seen.at(-1), c.errors()]).toEqual([30, []]);
  });
});

describe('deferred notices from several processes', () => {
  async function document(script) {
    const rendering = new Latch();
    const render = async ({ notices }) => {
      await rendering.wait();
      return `rendered-${notices.map(({ data }) => data).join('+')}`;
    };
    const c = await cluster(script, { render, processes: 3 });
    const notice = (p, data) =>
      p.chat.push(`fallback-${data}`, {
        tags: ['chat:ambient'],
        coalesce: { key: 'doc', deferred: true, initial: true, data },
      });
    const look = (p) =>
      p.ask('Look.').then(() => c.requests.at(-1).text.match(/(rendered|fallback)-[\w+]+/g));
    return Object.assign(c, { rendering, notice, look });
  }

  test('fold into one batch, which the holder renders even if it had no word of them', async () => {
    const c = await document(['Hi.', 'Seen.']);
    await c.a.ask('Hello.');
    c.a.deaf = true;
    c.rendering.release();
    for (const [data, p] of [c.b, c.c, c.b].entries()) await c.notice(p, data);

    expect(await c.look(c.a)).toEqual(['rendered-0+1+2']);
  });

  test('that come during a render open the next batch', async () => {
    const c = await document(['Seen.', 'Seen.']);
    await c.notice(c.b, 1);
    const looking = c.look(c.a);
    await c.rendering.reached;
    await c.notice(c.b, 2);
    c.rendering.release();

    expect(await looking).toEqual(['rendered-1']);
    expect(await c.look(c.b)).toEqual(['rendered-1', 'rendered-2']);
  });
});
