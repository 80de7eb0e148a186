import { Latch, MockChannelServer } from 'earshot/testing';
import { describe, expect, test, vi } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

const SHORT = [{ id: 'general', label: 'general', maxLength: 5 }, 'random'];
const draftsOf = async (w) =>
  (await w.framework.executeToolCall('helper', 'drafts', { action: 'list' })).data;
const send = (w, content = 'Hi.') =>
  w.framework.executeToolCall('helper', 'channel_publish', { channelId: '#general', content });
const go = (w) => w.say('general', 'Go.').then(w.settle);

describe("a server's answer", () => {
  test.each([
    [
      { delivered: true, messageId: 'm1' },
      { outcome: 'delivered', messageId: 'm1' },
    ],
    [{ delivered: true, messageId: 7 }, { outcome: 'delivered' }],
    [
      { delivered: false, reason: 'spam' },
      { outcome: 'refused', reason: 'spam' },
    ],
    [
      { delivered: false, retryAfterMs: 'soon' },
      { outcome: 'refused', reason: 'the server gave no reason' },
    ],
    [{ delivered: 'yes' }, { outcome: 'unknown', reason: expect.stringContaining('did not say') }],
    [undefined, { outcome: 'unknown', reason: expect.stringContaining('did not say') }],
  ])('of %j is read as %j', async (answer, outcome) => {
    const w = await world();
    w.chat.publish = async () => answer;
    const { draft: _, ...data } = (await send(w)).data;

    expect(data).toEqual({ ...outcome, destination: { serverId: 'chat', channelId: 'general' } });
  });

  test.each([
    ['refuseNext', {}, 'refused by the server', '#general refused it ("refused by the test")'],
    [
      'loseNext',
      {},
      'may have been delivered',
      'to #general ("the connection was lost"), so sending it again',
    ],
    ['loseNext', { hang: true }, 'may have been delivered', 'did not answer within 30000 ms'],
  ])('after %s %j reaches the agent in the bounce and the receipt', async (mishap, how, inShort, detail) => {
    const w = await world(['Hi.', skip()]);
    w.chat[mishap](how);
    await go(w);
    await w.clock.advance(30_000);

    expect(w.requests[1].addedText).toContain(detail);
    expect(w.requests[1].addedText).toContain(`[delivered] nothing; held draft d1 (${inShort})`);
    expect(w.events('publish:settled')).toMatchObject([{ delivered: false, draft: 'd1' }]);
  });
});

test('a post for a server that the host has dropped becomes a draft, and goes to no other', async () => {
  const other = new MockChannelServer('other');
  const w = await world(['Hi.'], { fallback: skip() });
  w.chat.refuseNext({ retryAfterMs: 5000 });
  await go(w);
  await w.restart({ servers: [other] });
  await w.clock.advance(5000);

  expect(other.attempts).toEqual([]);
  expect(await draftsOf(w)).toMatchObject([
    { reason: 'refused', detail: expect.stringContaining('no longer') },
  ]);
});

test('a server that honours keys gets the same key again at once, and then with back-off', async () => {
  const w = await world(['Hi.'], { server: { honoursKey: true } });
  w.chat.loseNext({ times: 3 });
  await go(w);
  const counts = [w.chat.attempts.length];
  for (const ms of [999, 1, 1999, 1])
    counts.push(await w.clock.advance(ms).then(() => w.chat.attempts.length));

  expect(counts).toEqual([2, 2, 3, 3, 4]);
  expect(new Set(w.chat.attempts.map(({ key }) => key)).size).toBe(1);
});

test('a server that honours keys is not asked again for what it refused', async () => {
  const w = await world(['Hi.', skip()], { server: { honoursKey: true } });
  w.chat.refuseNext();
  await go(w);

  expect(w.chat.attempts).toHaveLength(1);
});

test('a post that waits for its retry holds up its own room only', async () => {
  const w = await world(['One.\n>>>#general Two.\n>>>#random Three.']);
  w.chat.refuseNext({ retryAfterMs: 1000 });
  await go(w);
  await w.clock.advance(1000);

  expect(w.posts()).toEqual(['random: Three.', 'general: One.', 'general: Two.']);
});

describe('a post in parts', () => {
  test('has a key for each', async () => {
    const w = await world(['One. Two. Six.'], { channels: SHORT, server: { honoursKey: true } });
    await go(w);

    expect(w.chat.texts()).toEqual(['One.', 'Two.', 'Six.']);
  });

  test('goes on after a restart with the part that was next', async () => {
    const w = await world(['One. Two. Six.'], { channels: SHORT });
    const slow = w.chat.delayNext();
    await go(w);
    const restarting = w.restart();
    await w.settle();
    slow.release();
    await restarting;
    await w.idle();

    expect([w.chat.texts(), await draftsOf(w)]).toEqual([['One.', 'Two.', 'Six.'], []]);
  });

  test('keeps its draft if a part before the last lands late', async () => {
    const w = await world(['One. Two.', skip()], { channels: SHORT });
    const slow = w.chat.delayNext();
    await go(w);
    await w.clock.advance(30_000);
    slow.release();
    await w.settle();

    expect(await draftsOf(w)).toMatchObject([{ text: 'One.\nTwo.', reason: 'unknown' }]);
  });
});

describe('a post that timed out', () => {
  test('keeps its draft if the server then refuses it', async () => {
    const w = await world(['Hi.', skip()]);
    const hold = new Latch();
    w.chat.refuseNext({ hold });
    await go(w);
    await w.clock.advance(30_000);
    hold.release();
    await w.settle();

    expect([(await draftsOf(w)).length, w.events('publish:settled').length]).toEqual([1, 1]);
  });

  test('and is being repeated with its key is settled once', async () => {
    const w = await world(['Hi.'], { server: { honoursKey: true } });
    const slow = w.chat.delayNext();
    await go(w);
    await w.clock.advance(30_000);
    slow.release();
    await w.settle();

    expect(w.events('publish:settled')).toMatchObject([{ delivered: true }]);
  });

  test('and lands after a stop troubles nobody', async () => {
    const w = await world(['Hi.', skip()]);
    const slow = w.chat.delayNext();
    await go(w);
    await w.clock.advance(30_000);
    await w.framework.stop();
    slow.release();
    await w.settle();

    expect(w.events('error')).toEqual([]);
  });
});

describe('a send that nobody waits for any more bounces if it fails', () => {
  test('after its turn was aborted', async () => {
    const w = await world([publish({ content: 'Hi.' }), skip()]);
    const hold = new Latch();
    w.chat.refuseNext({ hold });
    await go(w);
    await w.framework.abort('helper').then(w.settle);
    hold.release();
    await w.idle();

    expect(w.requests[1].addedText).toContain('[bounce] Your text "Hi."');
  });

  test("after a crash took the operator's call", async () => {
    const w = await world([skip()]);
    w.chat.loseNext({ hang: true });
    void send(w);
    await w.settle();
    await w.crash();
    await w.idle();

    expect(w.requests[0].addedText).toMatch(/\[bounce\] Your text "Hi\.".*the host restarted/);
  });
});

test('a send whose call a crash cut reports its failure in its result, and does not bounce too', async () => {
  const w = await world([publish({ content: 'Hi.' })], { fallback: skip() });
  w.chat.loseNext({ hang: true });
  await go(w);
  await w.crash();
  await w.idle();

  expect(w.requests).toHaveLength(2);
  expect(w.requests[1].addedText).not.toContain('[bounce]');
});

test('the store keeps nothing of a post that is done', async () => {
  const w = await world([], { fallback: 'Hi.' });
  const stored = async () => (await w.store.entries('helper/~main', ['post', 'outcome', 'tally'])).length;
  await go(w);
  await send(w);
  await w.idle();

  expect([w.posts().length, await stored()]).toEqual([2, 0]);
});

describe('a receipt', () => {
  const receipts = (w) => w.requests.at(-1).text.match(/^\[delivered\].*/gm);

  test('names each room once, and waits for the last post of its own turn', async () => {
    const w = await world([call('channel_list', {}, { text: 'One.' }), 'Two.\n>>>#random Six.'], {
      fallback: skip(),
    });
    w.chat.refuseNext({ retryAfterMs: 1000 });
    await go(w);
    await go(w);
    expect(receipts(w)).toBe(null);
    await w.clock.advance(1000);
    await go(w);

    expect(receipts(w)).toEqual(['[delivered] to #random, #general']);
  });

  test("does not wait for an operator's post", async () => {
    const w = await world(['>>>#random Hi.'], { fallback: skip() });
    w.chat.refuseNext({ retryAfterMs: 1000 });
    const sending = send(w);
    await w.settle();
    await go(w);
    await go(w);
    await Promise.all([sending, w.clock.advance(1000)]);

    expect([receipts(w), w.events('error')]).toEqual([['[delivered] to #random'], []]);
  });

  test.each([
    [8, /#c7$/],
    [10, /#c7, and more$/],
  ])('for %i rooms lists eight', async (count, ending) => {
    const rooms = Array.from({ length: count }, (_, n) => `c${n}`);
    const prose = rooms.map((room) => `>>>#${room} Hi.`).join('\n');
    const w = await world([prose, skip()], { channels: ['general', ...rooms] });
    await go(w);
    await go(w);

    expect(receipts(w)).toEqual([expect.stringMatching(ending)]);
  });
});

describe('echoes', () => {
  test.each([
    ['other words in that room', 'general', 'Other.'],
    ['the same words in another room', 'random', 'Hi.'],
  ])('while a post is in flight, %s are no echo', async (_, channel, text) => {
    const w = await world(['Hi.', skip()]);
    w.chat.delayNext();
    await go(w);
    await w.say(channel, text, { tags: ['chat:from-bot'] }).then(w.settle);

    expect(w.outcomes()).toEqual(['spoke', 'silent']);
  });

  test('once a post is done, the same words from somebody else are no echo', async () => {
    const w = await world(['Hi.', skip()]);
    await go(w);
    await w.say('general', 'Hi.', { tags: ['chat:from-bot'] }).then(w.settle);

    expect(w.outcomes()).toEqual(['spoke', 'silent']);
  });
});

test("a post into another conversation's channel is its own there, and one into its own is not copied", async () => {
  const w = await world(['Here.\n>>>#random There.'], { agent: { scope: 'channel' }, fallback: skip() });
  await go(w);
  await go(w);
  await w.say('random', 'Well?').then(w.idle);

  expect(w.requests[1].addedText).not.toMatch(/\| Here\./);
  expect(w.requests[2].addedText).toMatch(/^\[#random\] you .*\n\| There\./);
});

describe('a server', () => {
  test.each(['start', 'stop'])(
    'that fails to %s is named to the host, and the others go on',
    async (verb) => {
      const [bad, good] = [new MockChannelServer('bad'), new MockChannelServer('good')];
      bad[verb] = () => Promise.reject(new Error('no route'));
      const w = await world([], { servers: [bad, good] });
      expect(good.running).toBe(true);
      await w.framework.stop();

      expect(good.running).toBe(false);
      expect(w.events('error').map(({ error }) => [error.code, error.message])).toEqual([
        ['server-failed', expect.stringContaining(`"bad" did not ${verb}`)],
      ]);
    },
  );

  test('needs neither stop nor typing', async () => {
    const w = await world(['Hi.']);
    Object.assign(w.chat, { stop: undefined, typing: undefined });
    const slow = w.chat.delayNext();
    await go(w);
    slow.release();
    await w.idle();
    await w.framework.stop();

    expect([w.posts(), w.events('error')]).toEqual([['general: Hi.'], []]);
  });

  test('can add context to a turn, and is named if that fails', async () => {
    const gatherContext = vi.fn(() => Promise.reject(new Error('down'))).mockResolvedValueOnce('Topic: tea.');
    const chat = Object.assign(new MockChannelServer('irc'), { gatherContext });
    const w = await world([], { servers: [new MockChannelServer('plain'), chat], fallback: skip() });
    for (const text of ['One?', 'Two?']) await chat.say('general', text).then(w.idle);

    expect(w.requests[0].text).toContain('Topic: tea.');
    expect(w.events('error').map(({ error }) => error.message)).toEqual([
      expect.stringMatching(/server irc/i),
    ]);
  });
});

test('a send that is still queued after a crash is waited for by its call, and made once', async () => {
  const w = await world([publish({ content: 'Hi.' }), skip()]);
  w.chat.refuseNext({ retryAfterMs: 5000 });
  await w.say('general', 'Go.').then(w.settle);
  await w.crash();
  await w.clock.advance(5000);

  expect([w.posts(), w.requests[1].addedText]).toEqual([
    ['general: Hi.'],
    expect.stringContaining('Delivered'),
  ]);
});

test('a post that may have landed is not called refused because its repeat was', async () => {
  const w = await world(['Hi.', skip()], { server: { honoursKey: true } });
  w.chat.loseNext();
  w.chat.refuseNext();
  await go(w);

  expect(await draftsOf(w)).toMatchObject([{ reason: 'unknown' }]);
});

test('the outcome of a send is known after a crash that came before its call had reported it', async () => {
  const w = await world([publish({ content: 'Hi.' }), skip()]);
  w.beforeCommit = (changes) => {
    if (!changes.some(({ op, kind }) => op === 'delete' && kind === 'outcome')) return;
    w.beforeCommit = undefined;
    w.die();
  };
  await go(w);
  await w.crash().then(w.idle);

  expect([w.posts(), w.requests[1].addedText]).toEqual([
    ['general: Hi.'],
    expect.stringContaining('Delivered'),
  ]);
});

test('a post that is next in line when the host stops is left for the restart', async () => {
  const w = await world(['One.\n>>>#general Two.']);
  const slow = w.chat.delayNext();
  await go(w);
  const stopping = w.framework.stop();
  slow.release();
  await stopping;
  expect(w.chat.texts()).toEqual(['One.']);
  await w.restart().then(w.idle);

  expect(w.chat.texts()).toEqual(['One.', 'Two.']);
});

test('a send that lands late leaves no outcome in the store', async () => {
  const w = await world([publish({ content: 'Hi.' }), skip()]);
  const slow = w.chat.delayNext();
  await go(w);
  await w.clock.advance(30_000);
  slow.release();
  await w.settle();

  expect(await w.store.entries('helper/~main', ['outcome'])).toEqual([]);
});

test('a server with no channel of that id any more is still asked, and its refusal is kept', async () => {
  const w = await world([skip({ wake_in_seconds: 5 }), 'Hi.', skip()]);
  await go(w);
  const emptied = new MockChannelServer('chat', { channels: [] });
  await w.restart({ servers: [emptied] });
  await w.clock.advance(5000);

  expect([emptied.attempts.length, w.events('error')]).toEqual([1, []]);
  expect(await draftsOf(w)).toMatchObject([{ text: 'Hi.', reason: 'refused' }]);
});

test('a message whose server has been dropped still gets its turn, and the answer is held', async () => {
  const w = await world(['Hi.', skip()]);
  await w.framework.pause('helper');
  await go(w);
  await w.restart({ servers: [] });
  await w.framework.resume('helper').then(w.idle);

  expect([w.events('error'), await draftsOf(w)]).toMatchObject([[], [{ text: 'Hi.' }]]);
});
