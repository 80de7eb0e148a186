import { describe, expect, test } from 'vitest';
import { call, skip } from '../../harness.js';
import { fault } from './peer.js';
import {
  AMBIENT,
  channel,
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

const DM = channel('9', { metadata: { channelType: 'dm', recipientId: 'u1' }, initiallyOpen: false });
const CLOSED = channel('3', { initiallyOpen: false });
const EXACT = channel('1', { capabilities: { publish: { target: 'exact' } } });
const MAIN = '~main';

describe.each(TRANSPORTS)('over %s', (transport) => {
  test('a mention is answered in its channel, with typing and a stream of what was posted', async () => {
    const { w, peer, say, posts } = await rig([{ reasoning: 'hm', text: ['Hel', 'lo'] }], {
      peer: { transport },
    });
    expect(await say('hi', { messageId: 'm', channelId: 'hub:2' })).toEqual({
      messageId: 'm',
      accepted: true,
    });
    await w.idle();
    await peer.sync();
    expect(posts()).toEqual(['hub:2: Hello']);
    expect(peer.got('channels/typing').map(({ op }) => op)).toEqual(['start', 'stop']);
    const [{ inferenceId }] = peer.got('channels/outgoing/chunk');
    expect(peer.got('channels/outgoing/chunk')).toMatchObject([
      { channelId: 'hub:2', index: 0, delta: 'Hello' },
    ]);
    expect(peer.got('channels/outgoing/complete')).toMatchObject([{ inferenceId, content: text('Hello') }]);
  });

  test('a post during an outage is sent once the server is back, and the tools never change', async () => {
    const { w, say, posts, outage, comeBack } = await rig([call('work'), 'Late', 'Again'], {
      peer: { transport, tools: ['look'] },
    });
    await say('hi');
    await w.work.reached;
    await outage();
    w.work.release();
    await w.settle();
    await comeBack();
    expect(posts()).toEqual([]);
    await w.clock.advance(4000);
    await w.idle();
    expect((await say('and now')).accepted).toBe(true);
    await w.idle();
    expect(posts()).toEqual(['hub:1: Late', 'hub:1: Again']);
    expect(w.requests.map(({ continues }) => continues)).toEqual([true, true, true]);
  });
});

test('private, held and unroutable prose reaches no server, not even as a stream', async () => {
  const { w, peer, say } = await rig([skip({}, { text: 'secret one' }), '>>>#nowhere secret two', skip()]);
  await say('one');
  await w.idle();
  await say('two');
  await w.idle();
  await peer.sync();
  expect(w.events('draft:held')).toHaveLength(1);
  expect(JSON.stringify(peer.received)).not.toContain('secret');
});

test('each descriptor is judged alone, and the host hears of refusals', async () => {
  const grants = [{ capability: 'channels.*', channels: ['hub:1*'] }];
  const { peer, errors } = await rig([], {
    peer: { channels: [] },
    options: { grants, featureSets: { enable: [] } },
  });
  const channels = [
    channel('10'),
    channel('2'),
    { label: 'no id' },
    channel('11', { address: 'x'.repeat(20_000) }),
  ];
  expect((await peer.request('channels/register', { channels })).results).toEqual([
    { id: 'hub:10', accepted: true },
    { id: 'hub:2', accepted: false, reason: 'capability_denied' },
    { accepted: false, reason: 'invalid_descriptor' },
    { id: 'hub:11', accepted: false, reason: 'invalid_descriptor' },
  ]);
  peer.notify('channels/changed', { added: [channel('3'), channel('12')], removed: ['hub:10'] });
  expect(await peer.request('channels/list')).toEqual({ channels: [channel('12')] });
  expect(errors().at(-1)).toContain('1 channel could not be registered, such as "hub:3"');
});

test('bad messages of a batch leave their neighbours alone, in order, and a repeat is read once', async () => {
  const { w, peer } = await rig([{}], { agent: { limits: { writeBytes: 100 } } });
  const first = message('first');
  const messages = [
    first,
    null,
    message('bad', { author: 'ada' }),
    message('bad', { content: [{ type: 'text', text: 5 }] }),
    message('bad', { channelId: 'hub:404' }),
    message('bad'.repeat(100)),
    first,
    message('last'),
  ];
  const { results } = await peer.request('channels/incoming', { messages });
  expect(results.map(({ reason = 'accepted' }) => reason)).toEqual([
    'accepted',
    ...Array(3).fill(expect.stringContaining('invalid_message')),
    'unknown_channel',
    expect.stringContaining('writeBytes'),
    'accepted',
    'accepted',
  ]);
  await w.idle();
  expect(w.requests[0].addedText.match(/\b(first|last|bad)\b/g)).toEqual(['first', 'last']);
});

test("a server cannot speak for, or remove, another server's channel", async () => {
  const other = await startPeer({ channels: [channel('7')] });
  const { w, peer, say, push, posts } = await rig([skip(), 'Hello'], {
    others: [serverFor(other, { id: 'other' })],
  });
  expect((await say('forged', { channelId: 'hub:7' })).reason).toBe('unknown_channel');
  expect((await push('forged', { coalesce: { key: 'k', channelId: 'hub:7' } })).error.code).toBe(-32023);
  await peer.request('channels/changed', { removed: ['hub:7'] });
  await push('claimed', { origin: { mcplChannelId: 'hub:7' } });
  await w.idle();
  await other.request('channels/incoming', { messages: [message('real', { channelId: 'hub:7' })] });
  await w.idle();
  expect(posts()).toEqual([]);
  expect(other.got('channels/publish')).toMatchObject([{ content: text('Hello') }]);
});

test('a new connection has only the channels that it registers', async () => {
  const { peer, say, outage, comeBack } = await rig([]);
  await outage();
  peer.channels = [channel('2')];
  await comeBack();
  expect((await say('hi', { tags: AMBIENT })).reason).toBe('unknown_channel');
  expect((await say('hi', { tags: AMBIENT, channelId: 'hub:2' })).accepted).toBe(true);
});

test('channels that are granted later are asked for then', async () => {
  const { server, say } = await rig([], { options: { grants: [] } });
  await server.setPermissions({ grants: GRANTS });
  expect((await say('hi', { tags: AMBIENT })).accepted).toBe(true);
});

test('the server opens what agents hear, closes what they leave, and is told again after an outage', async () => {
  const script = [
    call('channel_open', { channelId: 'hub:3' }),
    call('channel_close', { channelId: 'hub:1' }),
    'Ok',
  ];
  const channels = [channel('1', { initiallyOpen: true }), CLOSED];
  const { w, peer, outage, comeBack } = await rig(script, {
    peer: { channels },
    agent: { enableTools: OPENING },
  });
  expect(await peer.until('channels/open')).toEqual({
    channelId: 'hub:1',
    type: 'hub',
    address: { channelId: '1' },
  });
  await w.ask('move');
  await outage();
  await comeBack();
  await peer.until('channels/open', 3);
  expect(peer.got('channels/open').map(({ channelId }) => channelId)).toEqual(['hub:1', 'hub:3', 'hub:3']);
  expect(peer.got('channels/close')).toEqual([{ channelId: 'hub:1' }, { channelId: 'hub:1' }]);
});

describe('a push from a channel', () => {
  const setting = { peer: { channels: [channel('1'), CLOSED, DM] }, agent: { home: 'hub:1' } };

  test.each([
    ['its full id', { origin: { mcplChannelId: 'hub:3', authorId: 'u2', authorName: 'bob' } }],
    ['its raw id', { origin: { channelId: '3' } }],
    ['its scope', { coalesce: { key: 'k', channelId: 'hub:3' } }],
  ])('that is closed, and named by %s, is answered there alone', async (_, naming) => {
    const { w, push, posts } = await rig(['Here'], setting);
    await push('are you there?', { tags: MENTION, ...naming });
    await w.idle();
    expect(posts()).toEqual(['hub:3: Here']);
  });

  test.each([
    ['its descriptor', { origin: { channelId: '9' } }, 'hub:9'],
    ['its tags', { origin: { mcplChannelId: 'hub:3' }, tags: ['chat:dm'] }, 'hub:3'],
    ['its origin', { origin: { channelId: '3', isDM: true } }, 'hub:3'],
    ['the host', { origin: { channelId: '3' } }, 'hub:3', { privateChannels: ['*:3'] }],
  ])('that is private by %s stays out of the main conversation', async (_, naming, to, options = {}) => {
    const { w, push, posts } = await rig(['Noted'], { ...setting, options });
    await push('a secret', naming);
    await w.idle();
    expect(posts()).toEqual([`${to}: Noted`]);
    expect(w.requests.map(({ conversation }) => conversation === MAIN)).toEqual([false]);
  });

  test.each([
    ['a mention', { origin: { mcplChannelId: 'hub:404' }, tags: MENTION }, false],
    ['a bare edit', { origin: { channelId: '404' } }, false],
    ['a mention with no channel grant', { origin: { channelId: '3' }, tags: MENTION }, true, ['pushEvents']],
    [
      'a direct message with no channel grant',
      { origin: { channelId: '9', isDM: true } },
      false,
      ['pushEvents'],
    ],
    ['a direct message', { origin: { channelId: '404', isDM: true } }, false],
    ['a direct message with no origin', { tags: ['chat:dm'] }, false],
  ])(
    'that is not registered is heard, and the answer to %s goes to no other',
    async (_, naming, inMain, grants = GRANTS) => {
      const { w, push, posts } = await rig(['Reply', skip()], { ...setting, options: { grants } });
      expect(await push('hello?', naming)).toEqual({ accepted: true });
      await w.idle();
      expect(w.requests[0].conversation === MAIN).toBe(inMain);
      expect(posts()).toEqual([]);
      expect(w.events('draft:held')).toMatchObject([{ text: 'Reply' }]);
    },
  );

  test('that the host has not granted is refused', async () => {
    const grants = [
      'pushEvents',
      'channels.register',
      { capability: 'channels.incoming', channels: ['hub:1'] },
    ];
    const { push } = await rig([], { ...setting, options: { grants } });
    expect((await push('psst', { origin: { channelId: '3' } })).error.code).toBe(-32017);
  });
});

test('tags are closed over, and a word with no namespace is none', async () => {
  const { w, say } = await rig([{}]);
  await say('chatter', { tags: ['chat:ambient', 'mention'] });
  await w.idle();
  expect(w.requests).toHaveLength(0);
  await say('for you', { tags: ['chat:ambient', 'chat:reply'] });
  await w.idle();
  expect(w.requests).toHaveLength(1);
});

test('images are shown, and the address of a reference never is', async () => {
  const uri = 'https://files.invalid/signed';
  const content = [
    { type: 'image', mimeType: 'image/png', data: 'aGk=' },
    { type: 'resource', uri, name: 'take.wav', sizeBytes: -1, disposition: 'never' },
    { type: 'resource_link', uri, disposition: 'never' },
    { type: 'image', mimeType: 'image/gif', data: 'aGk=', disposition: 'never' },
  ];
  const { w, say } = await rig([call('hub__look'), {}], {
    peer: { tools: ['look'], handlers: { 'tools/call': () => ({ content }) } },
  });
  await say('', { content });
  await w.idle();
  const { text } = w.requests[1];
  expect(text.match(/\[image\/\w+\]|take\.wav/g)).toEqual([
    '[image/png]',
    'take.wav',
    '[image/png]',
    'take.wav',
  ]);
  expect(text).not.toContain(uri);
});

describe('a post', () => {
  test('names its thread, or none, only to a channel that declares that it obeys', async () => {
    const { w, peer, say } = await rig(['A', 'B', 'C'], { peer: { channels: [EXACT, channel('2')] } });
    for (const place of [{ threadId: 't' }, {}, { channelId: 'hub:2', threadId: 't' }]) {
      await say('hi', place);
      await w.idle();
    }
    expect(peer.got('channels/publish').map(({ threadId }) => threadId)).toEqual(['t', null, undefined]);
    expect(w.events('publish:settled').map(({ outcome }) => outcome)).toEqual(Array(3).fill('delivered'));
  });

  test.each([
    ['a refusal', () => ({ delivered: false, reason: 'archived' }), 'refused'],
    ['an unknown channel', () => Promise.reject(fault(-32023)), 'refused'],
    ['another error', () => Promise.reject(fault(-32603)), 'unknown'],
    ['rubbish', () => 'ok', 'unknown'],
    ['another thread', () => ({ delivered: true, threadId: 'elsewhere' }), 'unknown'],
    ['a refusal with an id', () => ({ delivered: false, messageId: 'p' }), 'unknown'],
  ])('that is answered with %s is not sent again', async (_, publish, outcome) => {
    const { w, say, posts } = await rig(['Hello', skip()], {
      peer: { channels: [EXACT], handlers: { 'channels/publish': publish } },
    });
    await say('hi');
    await w.idle();
    expect(w.events('publish:settled')).toMatchObject([{ outcome }]);
    expect(posts()).toHaveLength(1);
  });

  test('is neither sent nor streamed without a grant for its channel', async () => {
    const narrow = { capability: 'channels.publish', channels: ['hub:2'] };
    const grants = ['channels.register', 'channels.incoming', 'channels.streaming', narrow];
    const { w, peer, say } = await rig(['Hello', skip()], { options: { grants } });
    await say('hi');
    await w.idle();
    await peer.sync();
    expect(w.events('draft:held')).toMatchObject([{ detail: expect.stringContaining('channels.publish') }]);
    expect(JSON.stringify(peer.received)).not.toContain('Hello');
  });
});

describe('a send tool', () => {
  const tools = ['send_message', 'reply_message', 'send_dm', 'send_file', 'send_files', 'add_reaction'];
  const twins = [channel('5'), channel('b:5', { address: {} })];

  test.each([
    ['send_message', { channelId: '1', content: 'Hi' }, {}, 1],
    ['reply_message', { channelId: 'hub:1', messageId: 'm', content: 'Hi' }, {}, 1],
    ['send_file', { channelId: '#room-1' }, {}, 1],
    ['send_files', { channel_id: 1 }, { threadId: '1' }, 1],
    ['send_dm', { userId: 'u1', content: 'Hi' }, { channelId: 'hub:9' }, 1],
    ['send_message', { channelId: '2', content: 'Hi' }, {}, 2],
    ['send_message', { channelId: '5', content: 'Hi' }, { channelId: 'hub:5' }, 2],
    ['send_message', { channelId: '404', content: 'Hi' }, {}, 2],
    ['add_reaction', { channelId: '1' }, {}, 2],
  ])('%s with %j, after a second message in %j, makes %i turn(s)', async (name, input, place, turns) => {
    const { w, peer, say } = await rig([call('work'), call(`hub__${name}`, input)], {
      peer: { tools, channels: [channel('1'), channel('2'), { ...DM, initiallyOpen: true }, ...twins] },
      agent: { reach: 'all' },
      fallback: {},
    });
    await say('first', place);
    await w.work.reached;
    await say('second', place);
    w.work.release();
    await w.idle();
    expect(peer.got('tools/call')).toEqual([{ name, arguments: input }]);
    expect(w.outcomes()).toHaveLength(turns);
    expect(w.drops()).toHaveLength(2 - turns);
  });
});
