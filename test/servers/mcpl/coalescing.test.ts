import { Latch } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { fault, MANIFEST } from './peer.js';
import {
  AMBIENT,
  channel,
  event,
  GRANTS,
  MENTION,
  message,
  OPENING,
  rig,
  serverFor,
  startPeer,
  TRANSPORTS,
  text,
} from './rig.js';

const NARROWED = [
  'pushEvents',
  'channels.register',
  { capability: 'channels.incoming', channels: ['hub:2'] },
];

/** Ambient writes wake nobody, so they stay unread until `look`. */
const quiet = (coalesce, more) => ({ tags: AMBIENT, coalesce, ...more });
const inChannel = (more) => ({ key: 'k', channelId: 'hub:1', ...more });
const outcome = (receipt) => receipt.coalesce?.outcome ?? receipt.error?.code ?? receipt.reason;

async function use(w, tool, agent = 'helper') {
  const result = await w.framework.channels.handleChannelToolCall(tool, { channelId: 'hub:1' }, { agent });
  expect(result.isError).toBe(false);
}

async function room({ script = [], ...given } = {}) {
  const it = await rig(script, { fallback: {}, agent: { enableTools: OPENING }, ...given });
  return {
    ...it,
    create: (words, more) => it.say(words, quiet({ key: 'k', initial: true }, { eventId: words, ...more })),
    /** Runs a turn, and gives the capitalised words that are new in it. */
    async look() {
      await it.w.framework.push('helper', { eventId: `look ${it.w.requests.length}`, content: 'look' });
      await it.w.idle();
      return it.w.requests.at(-1).addedText.match(/\b[A-Z]{3,}\b/g) ?? [];
    },
  };
}

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('a message that is edited and deleted by pushes before anyone looks is never seen', async () => {
    const { create, push, look } = await room({ peer: { transport } });
    expect(outcome(await create('ONE'))).toBe('first');
    expect((await push('TWO', { coalesce: inChannel(), tags: ['chat:edited'] })).coalesce).toEqual({
      outcome: 'replaced',
      priorEventId: 'ONE',
    });
    expect(outcome(await push('GONE', { coalesce: inChannel({ retract: true }) }))).toBe('retracted');
    expect(await look()).toEqual([]);
  });

  test("notices are rendered once, in the server's own ids, even after a restart", async () => {
    const handlers = { 'push/render': () => ({ content: text('DIGEST') }) };
    const { w, peer, push, look } = await room({ peer: { transport, handlers } });
    const [key, data] = ['é'.repeat(128), 'x'.repeat(4094)];
    await push(
      'FALLBACK',
      quiet(inChannel({ key, deferred: true, data }), { eventId: 'n1', featureSet: 'docs' }),
    );
    await push('FALLBACK', quiet(inChannel({ key, deferred: true }), { eventId: 'n2', featureSet: 'docs' }));
    await w.restart();
    expect(await look()).toEqual(['DIGEST']);
    const timestamp = '2027-01-04T09:00:00.000Z';
    const notices = [
      { eventId: 'n1', timestamp, data },
      { eventId: 'n2', timestamp },
    ];
    expect(peer.got('push/render')).toEqual([
      { featureSet: 'docs', channelId: 'hub:1', key, eventId: 'n2', notices, dropped: 0 },
    ]);
  });

  test('a retry gets its first receipt, after a reconnection and after a restart', async () => {
    const { w, peer, say, look, outage, comeBack } = await room({ peer: { transport } });
    const send = () =>
      peer.request('push/event', event('ONCE', quiet({ key: 'k', initial: true }, { eventId: 'e' })));
    const receipt = await send();
    expect(receipt).toEqual({ accepted: true, coalesce: { outcome: 'first' } });
    await outage();
    await comeBack();
    expect(await send()).toEqual(receipt);
    expect((await say('PLAIN', { tags: AMBIENT })).accepted).toBe(true);
    await w.restart();
    expect(await send()).toEqual(receipt);
    expect(await look()).toEqual(['ONCE', 'PLAIN']);
  });
});

test('one key is a different subject in each server, feature set and channel', async () => {
  const other = await startPeer();
  const { create, push, look } = await room({ others: [serverFor(other, { id: 'other' })] });
  const born = { key: 'k', initial: true };
  const receipts = [
    await create('AAA'),
    await create('BBB', { channelId: 'hub:2' }),
    await push('CCC', quiet(born)),
    await push('DDD', quiet(born, { featureSet: 'docs' })),
    await other.request('push/event', event('EEE', quiet(born))),
  ];
  expect(receipts.map(outcome)).toEqual(Array(5).fill('first'));
  expect(await look()).toEqual(['AAA', 'BBB', 'CCC', 'DDD', 'EEE']);
});

test("a push's origin does not put it in its channel's scope", async () => {
  const { create, push, look } = await room();
  await create('ONE');
  await push('TWO', quiet({ key: 'k' }, { origin: { channelId: 'hub:1', mcplChannelId: 'hub:1' } }));
  expect(await look()).toEqual(['ONE', 'TWO']);
});

test('what a push created while its channel was closed can be edited once it is open', async () => {
  const hold = new Latch();
  const { w, push, say } = await room({
    script: [{ hold }],
    peer: { channels: [channel('1', { initiallyOpen: false })] },
  });
  const busy = w.ask('stay busy');
  await hold.reached;
  await push('ONE', { tags: MENTION, coalesce: inChannel({ initial: true }) });
  await use(w, 'channel_open');
  expect(outcome(await say('TWO', { eventId: 'edit', coalesce: { key: 'k' } }))).toBe('replaced');
  hold.release();
  await busy;
  await w.idle();
  expect(w.requests.at(-1).text.match(/ONE|TWO/g)).toEqual(['TWO']);
});

test('an edit after its channel closed reaches only the agent that had the message', async () => {
  const agents = [
    { name: 'helper', systemPrompt: 'You help.', enableTools: OPENING },
    { name: 'aloof', systemPrompt: 'You wait.', channels: ['hub:2'], enableTools: OPENING },
  ];
  const { w, create, push, look } = await room({ agents });
  await create('ONE');
  await use(w, 'channel_close');
  await use(w, 'channel_open', 'aloof');
  expect(outcome(await push('TWO', { coalesce: inChannel() }))).toBe('replaced');
  expect(await look()).toEqual(['TWO']);
  await w.framework.push('aloof', { eventId: 'look', content: 'look' });
  await w.idle();
  expect(w.requests.at(-1).agent).toBe('aloof');
  expect(w.requests.at(-1).text).not.toMatch(/ONE|TWO/);
});

test('a server that has lost a channel can neither edit nor retract there', async () => {
  const { server, create, push, look } = await room();
  await create('ONE');
  await server.setPermissions({ grants: NARROWED });
  expect(outcome(await push('TWO', { coalesce: inChannel() }))).toBe(-32017);
  expect(outcome(await push('GONE', { coalesce: inChannel({ retract: true }) }))).toBe(-32017);
  expect(outcome(await create('THREE'))).toBe('channel_not_permitted');
  expect(await look()).toEqual(['ONE']);
});

test('a malformed coalesce on a push is an error that names its field, and touches nothing', async () => {
  const { push, look } = await room();
  await push('ONE', quiet({ key: 'k' }));
  const faults = [
    [null, 'coalesce'],
    [{}, 'coalesce.key'],
    [{ key: `${'é'.repeat(128)}x` }, 'coalesce.key'],
    [{ key: 'k', initial: 'yes' }, 'coalesce.initial'],
    [{ key: 'k', retract: true, deferred: true }, 'coalesce.retract'],
    [{ key: 'k', retract: true, initial: true }, 'coalesce.retract'],
    [{ key: 'k', data: null }, 'coalesce.data'],
    [{ key: 'k', deferred: true, data: 'x'.repeat(4095) }, 'coalesce.data'],
  ];
  for (const [coalesce, field] of faults)
    expect((await push('BAD', { coalesce })).error).toMatchObject({ code: -32602, data: { field } });
  expect(await look()).toEqual(['ONE']);
});

test('a malformed coalesce on a message costs only that message', async () => {
  const { peer, create, look } = await room();
  await create('ONE', { messageId: 'm' });
  const messages = [
    message('AAA', { tags: AMBIENT }),
    message('BAD', quiet({ key: 'k' }, { messageId: 'm' })),
    message('BAD', quiet({ key: 'k' }, { eventId: '' })),
    message('BAD', quiet({ key: 'k', deferred: true }, { eventId: 'b1' })),
    message('BAD', quiet(inChannel(), { eventId: 'b2' })),
    message('TWO', quiet({ key: 'k' }, { messageId: 'm', eventId: 'edit' })),
  ];
  const { results } = await peer.request('channels/incoming', { messages });
  expect(results.map(outcome)).toEqual([undefined, ...Array(4).fill('coalesce_invalid'), 'replaced']);
  expect((await look()).toSorted()).toEqual(['AAA', 'TWO']);
});

test.each([false, true])(
  'an edit by push keeps the author and thread of its message (read: %s)',
  async (read) => {
    const { w, create, push, look } = await room();
    await create('ONE', { messageId: 'msg-77', threadId: 'thread-5' });
    if (read) await look();
    await push('TWO', { coalesce: inChannel(), tags: ['chat:edited'] });
    expect(await look()).toEqual(['TWO']);
    for (const kept of ['ada', 'thread-5']) expect(w.requests.at(-1).addedText).toContain(kept);
  },
);

describe('a batch of notices', () => {
  const losses = [
    ['its feature set', { key: 'k' }, { grants: GRANTS, featureSets: { disable: ['chat'] } }],
    ['its feature set, in a channel', inChannel(), { grants: GRANTS, featureSets: { disable: ['chat'] } }],
    ['its channel', inChannel(), { grants: NARROWED }],
    ['pushEvents', { key: 'k' }, { grants: ['channels.*'] }],
  ];

  test.each(losses)('is dropped unrendered after the loss of %s', async (_, subject, permissions) => {
    const { peer, server, push, look } = await room();
    await push('FALLBACK', quiet({ ...subject, deferred: true }));
    await server.setPermissions(permissions);
    expect(await look()).toEqual([]);
    expect(peer.got('push/render')).toEqual([]);
  });

  test.each(losses)('is dropped on the loss of %s during its render', async (_, subject, permissions) => {
    const { peer, server, push, look } = await room();
    peer.handlers['push/render'] = () =>
      server.setPermissions(permissions).then(() => ({ content: text('LATE') }));
    await push('FALLBACK', quiet({ ...subject, deferred: true }));
    expect(await look()).toEqual([]);
    expect(peer.got('push/render')).toHaveLength(1);
  });

  test.each([
    ['an error', () => Promise.reject(fault(-32603))],
    ['rubbish', () => ({ content: 5 })],
    ['an outage'],
  ])('shows its fallback after %s', async (_, render) => {
    const { push, look, outage } = await room({ peer: { handlers: { 'push/render': render } } });
    await push('FALLBACK', quiet(inChannel({ deferred: true })));
    if (!render) await outage();
    expect(await look()).toEqual(['FALLBACK']);
  });

  test('cannot be rendered with inference', async () => {
    const manifest = { ...MANIFEST, featureSets: { chat: { uses: ['pushEvents', 'inferenceRequest'] } } };
    const options = { grants: ['pushEvents', 'inferenceRequest'], inference: { tokensPerDay: 10_000 } };
    const rendering = new Latch();
    const handlers = { 'push/render': () => rendering.wait().then(() => ({ content: [] })) };
    const { peer, push, look } = await room({ peer: { manifest, handlers }, options });
    const infer = () =>
      peer.request('inference/request', { featureSet: 'chat', messages: [{ role: 'user', content: 'hi' }] });
    await push('FALLBACK', quiet({ key: 'k', deferred: true }));
    const looking = look();
    await rendering.reached;
    expect((await infer()).error.code).toBe(-32002);
    rendering.release();
    await looking;
    expect(peer.got('push/render')[0]).not.toHaveProperty('channelId');
    expect(await infer()).toMatchObject({ finishReason: 'end_turn' });
  });
});

describe('a server id that is pointed at another endpoint', () => {
  const send = (peer, words) =>
    Promise.all([
      peer.request('push/event', event(`PUSH${words}`, quiet({ key: 'k' }, { eventId: 'e' }))),
      peer.request('channels/incoming', {
        messages: [message(`SAY${words}`, { messageId: 'm', tags: AMBIENT })],
      }),
    ]);

  test("neither repeats, replaces, retracts nor renders the earlier server's events", async () => {
    const { w, peer, push, create, look } = await room();
    await send(peer, 'OLD');
    await create('KEPT');
    await push('FALLBACK', quiet({ key: 'doc', deferred: true }));
    const next = await startPeer();
    await w.restart({ servers: [serverFor(next)] });
    await send(next, 'NEW');
    await next.request('push/event', event('', quiet(inChannel({ retract: true }))));
    expect((await look()).toSorted()).toEqual(['FALLBACK', 'KEPT', 'PUSHNEW', 'PUSHOLD', 'SAYNEW', 'SAYOLD']);
    expect(next.got('push/render')).toEqual([]);
  });

  test('is the same server if the host gives both one identity', async () => {
    const options = { identity: 'bot-1' };
    const { w, peer, look } = await room({ options });
    await send(peer, 'OLD');
    const next = await startPeer();
    await w.restart({ servers: [serverFor(next, options)] });
    await send(next, 'NEW');
    expect(await look()).toEqual(['PUSHOLD', 'SAYOLD']);
  });
});
