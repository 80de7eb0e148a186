import { Latch } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

/** A world whose server is told of changes to a document, and renders them once `w.rendering` lets it. */
async function document(script, options) {
  const render = async (batch) => {
    w.renders.push(batch);
    await w.rendering?.wait();
    return `rendered-${batch.notices.map(({ data }) => data).join('+')}`;
  };
  const w = await world(script, { fallback: skip(), ...options, methods: { render, ...options?.methods } });
  const send = async (text, coalesce, more) =>
    (await w.chat.push(text, { tags: ['chat:ambient'], coalesce: { key: 'doc', ...coalesce }, ...more }))
      .coalesce.outcome;
  Object.assign(w, {
    renders: [],
    rendering: undefined,
    notice: (data, more) => send(`fallback-${data}`, { deferred: true, initial: true, data }, more),
    snapshot: (text, more) => send(text, { initial: true }, more),
    remove: () => send('notice-deleted', { retract: true }),
    /** Has an agent read whatever waits, and returns what it has been shown of the document. */
    look: (agent = 'helper') =>
      w.framework
        .ask(agent, 'Look.')
        .then(() => w.requests.at(-1).text.match(/(rendered|fallback|snapshot|notice)-[\w+]+/g) ?? []),
  });
  return w;
}

/** Starts a look and holds it in its render. `end` lets the render finish or time out, and gives what was seen. */
async function midRender(w) {
  w.rendering = new Latch();
  const looking = w.look();
  await w.rendering.reached;
  return async (how) => {
    if (how === 'time-out') await w.clock.advance(5000);
    w.rendering.release();
    return looking;
  };
}

describe('deferred notices', () => {
  test('fold into one batch, which is rendered once and then is history', async () => {
    const w = await document([]);
    expect([await w.notice(1), await w.notice(2), await w.notice(3)]).toEqual([
      'first',
      'replaced',
      'replaced',
    ]);
    expect(w.renders).toEqual([]);

    expect(await w.look()).toEqual(['rendered-1+2+3']);
    expect(await w.look()).toEqual(['rendered-1+2+3']);
    expect(w.renders).toMatchObject([{ key: 'doc', dropped: 0 }]);
    expect(await w.notice(4)).toBe('first');
    expect(await w.look()).toEqual(['rendered-1+2+3', 'rendered-4']);
  });

  test('keep the newest 64, and say how many went', async () => {
    const w = await document([]);
    await Promise.all(Array.from({ length: 100 }, (_, n) => w.notice(n)));
    await w.look();
    expect(w.renders[0].dropped).toBe(36);
    expect(w.renders[0].notices.map(({ data }) => data)).toEqual(
      Array.from({ length: 64 }, (_, n) => n + 36),
    );
  });

  test.each([
    ['is empty', () => [], []],
    ['throws', () => Promise.reject(new Error('down')), ['fallback-2']],
    ['is rubbish', () => ({ text: 7 }), ['fallback-2']],
    ['is too large', () => 'x'.repeat(2 ** 21), ['fallback-2']],
    ['does not exist', undefined, ['fallback-2']],
  ])('whose render %s show nothing or the last fallback', async (_, render, seen) => {
    const w = await document([], { methods: { render } });
    await w.notice(1);
    await w.notice(2);
    expect(await w.look()).toEqual(seen);
    expect(await w.look()).toEqual(seen);
  });

  test('show the fallback after a time-out, and never the late result', async () => {
    const w = await document([]);
    await w.notice(1);
    expect(await (await midRender(w))('time-out')).toEqual(['fallback-1']);
    expect(await w.look()).toEqual(['fallback-1']);
  });

  test('that come during a render wait for the next request', async () => {
    const w = await document([]);
    await w.notice(1);
    const end = await midRender(w);
    expect(await w.notice(2)).toBe('first');
    expect(await end()).toEqual(['rendered-1']);
    expect(await w.look()).toEqual(['rendered-1', 'rendered-2']);
  });

  test('are dropped unseen if their server withdraws them before or during the render', async () => {
    const w = await document([], { methods: { admits: () => true } });
    await w.notice(1);
    const end = await midRender(w);
    w.chat.admits = () => false;
    expect(await end()).toEqual([]);
    await w.notice(2);
    expect(await w.look()).toEqual([]);
    expect(w.renders).toHaveLength(1);
  });

  test('are rendered once for all agents, and no later render displaces one that is unread', async () => {
    const w = await document([], { agents: ['helper', 'other'].map((name) => ({ name, systemPrompt: '' })) });
    await w.notice(1).then(() => w.look());
    await w.notice(2).then(() => w.look());
    expect(await w.look('other')).toEqual(['rendered-1', 'rendered-2']);
    expect(w.renders).toHaveLength(2);
  });

  test('once rendered, can be deleted for an agent that has not read them', async () => {
    const w = await document([], { agents: ['helper', 'other'].map((name) => ({ name, systemPrompt: '' })) });
    await w.notice(1).then(() => w.look());
    expect(await w.remove()).toBe('noted');
    expect(await w.look('other')).toEqual([]);
    expect(await w.look()).toEqual(['rendered-1', 'notice-deleted']);
  });

  test('displace a snapshot that is unread', async () => {
    const w = await document([]);
    await w.snapshot('snapshot-a');
    expect(await w.notice(1)).toBe('replaced');
    expect(await w.look()).toEqual(['rendered-1']);
  });

  test('survive a crash, but a render that it cut is not asked for again', async () => {
    const w = await document([]);
    await w.notice(1);
    await w.crash();
    w.rendering = new Latch();
    await w.say('general', 'Hello?');
    await w.rendering.reached;
    await w.crash();
    await w.idle();

    expect(w.requests.at(-1).text).toContain('fallback-1');
    expect(w.renders).toHaveLength(1);
  });

  test('of a private channel are rendered only for a turn there', async () => {
    const w = await document([], {
      agent: { scope: 'shared' },
      channels: ['general', { id: 'dm', label: 'dm', private: true }],
    });
    await w.notice(1, { channelId: 'dm' });
    expect(await w.look()).toEqual([]);
    expect(w.renders).toEqual([]);
    await w.say('dm', 'Hello?').then(w.idle);
    expect(w.requests.at(-1).text).toContain('rendered-1');
  });
});

const two = ['helper', 'other'].map((name) => ({ name, systemPrompt: '' }));
const addressed = { channelId: 'general', tags: ['chat:addressed'] };

describe('a batch', () => {
  test('past pendingBatches is not opened, and its notices are shown as they are', async () => {
    const w = await document([], { limits: { pendingBatches: 2 } });
    const notice = (key, data) => w.notice(data, { coalesce: { key, deferred: true, data } });
    const outcomes = await Promise.all([notice('a', 1), notice('b', 2), notice('c', 3), notice('a', 4)]);
    expect([...outcomes, await notice('c', 5)]).toEqual([
      'first',
      'first',
      'appended',
      'replaced',
      'appended',
    ]);
    expect(w.events('limit:reached')).toMatchObject([
      { limit: 'pendingBatches' },
      { limit: 'pendingBatches' },
    ]);

    expect((await w.look()).sort()).toEqual(['fallback-3', 'fallback-5', 'rendered-1+4', 'rendered-2']);
    expect(await notice('c', 6)).toBe('first');
  });

  test('holds nothing of what was said while nobody heard its channel', async () => {
    const w = await document([], {
      agent: { enableTools: ['channel_open'] },
      channels: [{ id: 'general', label: 'general', open: false }],
    });
    await w.notice(1, { channelId: 'general' });
    await w.framework.executeToolCall('helper', 'channel_open', { channelId: '#general' });
    await w.notice(2, { channelId: 'general' });
    expect(await w.look()).toEqual(['rendered-2']);
  });

  test('reaches a newcomer although another agent has yet to read the last render', async () => {
    const late = { name: 'late', systemPrompt: '', enableTools: ['channel_open'], channels: ['#random'] };
    const w = await document([], { agents: [...two, late] });
    await w.notice(1, { channelId: 'general' }).then(() => w.look());
    await w.framework.executeToolCall('late', 'channel_open', { channelId: '#general' });
    await w.notice(2, { channelId: 'general' });
    expect(await w.look('late')).toEqual(['rendered-2']);
  });

  test('that one agent has read stays for the others, whatever snapshot comes between it and the next', async () => {
    const w = await document([], { agents: two });
    await w.notice(1).then(() => w.look());
    await w.snapshot('snapshot-a');
    await w.notice(2);
    expect(await w.look('other')).toEqual(['rendered-1', 'rendered-2']);
  });

  test('is rendered once for two turns that start together', async () => {
    const w = await document([], { agents: two });
    await w.notice(1);
    w.rendering = new Latch();
    await w.say('general', 'Hello?').then(w.settle);
    w.rendering.release();
    await w.idle();
    expect(w.requests.map(({ text }) => text.includes('rendered-1'))).toEqual([true, true]);
    expect(w.renders).toHaveLength(1);
  });

  test('outlives the unloading of its conversation', async () => {
    const w = await document([], { limits: { idleConversations: 1 } });
    await w.notice(1);
    for (const conversation of ['a', 'b']) await w.ask('Hello.', { conversation }).then(w.idle);
    await w.notice(2);
    expect(await w.look()).toEqual(['rendered-1+2']);
  });

  test.each([
    ['frozen', 'rendered-1', ({ value }) => value?.rendering],
    ['rendered', 'fallback-1', ({ write }) => write?.content[0]?.text === 'rendered-1'],
  ])('is still answered if the store fails as it is %s', async (_, shown, fails) => {
    const w = await document(['Seen.']);
    w.beforeCommit = (changes) => {
      if (!changes.some(fails)) return;
      w.beforeCommit = undefined;
      throw new Error('disk full');
    };
    await w.notice(1, addressed);
    await w.clock.advance(10_000);

    expect(w.beforeCommit).toBeUndefined();
    expect(w.requests.map(({ text }) => text.match(/(rendered|fallback)-1/g))).toEqual([[shown]]);
    expect([w.posts(), w.renders.length]).toEqual([['general: Seen.'], 1]);
  });

  test.each([
    ['a mute', 'tune_out', { channelId: '#general', seconds: 60 }],
    ['a sleep', 'sleep', { seconds: 60 }],
  ])('waits out %s unrendered, and then has one turn', async (_, tool, input) => {
    const w = await document([call(tool, input), skip()], { agent: { enableTools: [tool] } });
    await w.say('random', 'Rest.').then(w.idle);
    const before = w.outcomes().length;
    await w.notice(1, addressed);
    await w.notice(2, { channelId: 'general' });
    await w.clock.advance(59_000);
    expect(w.renders).toEqual([]);
    await w.clock.advance(1000);

    expect(w.requests.at(-1).text).toContain('rendered-1+2');
    expect(w.outcomes()).toHaveLength(before + 1);
  });

  test('that chatter moves to another private thread takes its wake along', async () => {
    const channels = [{ id: 'general', label: 'general', private: true }];
    const w = await document([], {
      channels,
      fallback: () => (w.requests.length > 5 ? { hold: new Latch() } : skip()),
    });
    await Promise.all([
      w.notice(1, { ...addressed, threadId: 't1' }),
      w.notice(2, { channelId: 'general', threadId: 't2' }),
    ]);
    await w.settle();
    expect(w.requests.map(({ text }) => text.includes('rendered-1+2'))).toEqual([true]);
  });

  test('whose snapshot goes to another private thread as its turn starts gets a turn there', async () => {
    const w = await document([], { channels: [{ id: 'general', label: 'general', private: true }] });
    w.rendering = new Latch();
    await w.notice(1, { ...addressed, threadId: 't1' });
    await w.rendering.reached;
    await w.snapshot('snapshot-a', { ...addressed, threadId: 't2' });
    w.rendering.release();
    await w.idle();
    expect(w.requests.at(-1).text).toContain('snapshot-a');
  });

  test('that went on without a removed agent does not keep waking it on its return', async () => {
    const gate = { policies: [{ name: 'wait', match: {}, behavior: { debounce: 1000 } }] };
    const w = await document([], {
      agents: two,
      gate,
      fallback: () => (w.requests.length > 5 ? { hold: new Latch() } : skip()),
    });
    await w.notice(1, addressed);
    await w.restart({ agents: two.slice(0, 1) });
    await w.clock.advance(1000);
    await w.restart({ agents: two });
    await w.settle();
    expect([w.requests.length, w.drops()]).toEqual([1, ['gone']]);
  });

  test('that takes the place of one being rendered keeps the wake of that turn', async () => {
    const w = await document([skip(), 'Seen.']);
    w.rendering = new Latch();
    await w.notice(1, addressed);
    await w.rendering.reached;
    await w.snapshot('snapshot-a', addressed);
    await w.notice(2, addressed);
    w.rendering.release();
    await w.idle();
    expect(w.requests.at(-1).text).toContain('rendered-2');
    expect(w.posts()).toEqual(['general: Seen.']);
  });
});

describe.each(['result', 'time-out'])('during a render that ends in a %s', (how) => {
  test('a deletion cancels it and the batch behind it', async () => {
    const w = await document([]);
    await w.notice(1);
    const end = await midRender(w);
    await w.notice(2);
    expect(await w.remove()).toBe('retracted');
    expect(await end(how)).toEqual([]);
    expect(await w.look()).toEqual([]);
    expect(w.renders).toHaveLength(1);
  });

  test('a snapshot takes the place of both', async () => {
    const w = await document([]);
    await w.notice(1);
    const end = await midRender(w);
    await w.notice(2);
    expect(await w.snapshot('snapshot-a')).toBe('replaced');
    expect(await end(how)).toEqual(['snapshot-a']);
    expect(await w.look()).toEqual(['snapshot-a']);
  });

  test('a notice after that snapshot is new work', async () => {
    const w = await document([]);
    await w.notice(1);
    const end = await midRender(w);
    await w.notice(2);
    await w.snapshot('snapshot-a');
    await w.notice(3);
    expect(await end(how)).toEqual([]);
    expect(await w.look()).toEqual(['rendered-3']);
  });
});

describe("a batch's wake", () => {
  const chatter = { channelId: 'random' };
  const mention = { channelId: 'random', tags: ['chat:addressed'] };
  const always = { default: 'always' };

  /** The notices come during a turn in another room, which reads their render and answers only its own room. */
  async function heardElsewhere(gate, send) {
    const w = await document([call('work'), 'Done.'], { gate });
    await w.say('general', 'Start.');
    await w.work.reached;
    await send(w);
    w.work.release();
    await w.idle();
    expect(w.requests[1].text).toMatch(/(rendered|fallback)-/);
    return [w.events('turn:started').map(({ locus }) => locus.channelId), w.drops()];
  }
  const dropped = [['general'], ['heard']];
  const kept = [['general', 'random'], []];

  test.each([
    [
      'is dropped once heard if every notice was ambient',
      always,
      (w) => w.notice(1, chatter).then(() => w.notice(2, chatter)),
      dropped,
    ],
    [
      'is kept if an earlier notice was addressed',
      always,
      (w) => w.notice(1, mention).then(() => w.notice(2, chatter)),
      kept,
    ],
    [
      'is kept although the chatter that joined it earns none',
      undefined,
      (w) => w.notice(1, mention).then(() => w.notice(2, chatter)),
      kept,
    ],
    [
      'is kept if it displaced an addressed write',
      always,
      (w) => w.snapshot('x', mention).then(() => w.notice(1, chatter)),
      kept,
    ],
    [
      'is kept if the addressed notice was dropped past the limit',
      always,
      (w) => Promise.all(Array.from({ length: 70 }, (_, n) => w.notice(n, n === 0 ? mention : chatter))),
      kept,
    ],
  ])('%s', async (_, gate, send, expected) => {
    expect(await heardElsewhere(gate, send)).toEqual(expected);
  });

  test.each([
    [chatter, dropped],
    [mention, kept],
  ])('keeps its mark through a crash during the render: %j', async (first, expected) => {
    const w = await document([call('work'), 'Done.'], { gate: always });
    await w.say('general', 'Start.');
    await w.work.reached;
    await w.notice(1, first).then(() => w.notice(2, chatter));
    w.rendering = new Latch();
    w.work.release();
    await w.rendering.reached;
    await w.crash();
    await w.idle();

    const turns = w.events('turn:started').filter(({ resumed }) => !resumed);
    expect([turns.map(({ locus }) => locus.channelId), w.drops()]).toEqual(expected);
  });

  test('is kept until the batch is rendered, and dropped once the render is answered', async () => {
    const hold = new Latch();
    const w = await document([{ hold, text: 'One.' }, call('work'), 'Two.']);
    await w.say('general', 'Start.');
    await hold.reached;
    await w.notice(1, { ...mention, channelId: 'general' });
    hold.release();
    await w.work.reached;
    expect(w.requests[1].addedText).toContain('rendered-1');
    await w.notice(2, { ...mention, channelId: 'general' });
    w.work.release();
    await w.idle();

    expect(w.posts()).toEqual(['general: One.', 'general: Two.']);
    expect(w.drops()).toEqual(['answered']);
  });
});
