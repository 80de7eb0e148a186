import { memoryStore } from 'earshot';
import { MockChannelServer } from 'earshot/testing';
import { describe, expect, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';

const at = (channelId, threadId) => ({ serverId: 'chat', channelId, ...(threadId && { threadId }) });
const room = (id, label, more) => ({ id, label, ...more });
const registryOf = async (channels) => (await world([], { channels })).framework.channels;

describe('names', () => {
  test.each([
    ['lounge', undefined, '#lounge'],
    ['lounge', 'a b/c', '#lounge/a%20b%2Fc'],
    ['c#', undefined, '#c#'],
    ['x'.repeat(100), undefined, `#${'x'.repeat(100)}`],
    ['x'.repeat(101), undefined, 'chat:C1'],
    ['the lounge', undefined, 'chat:C1'],
    ['', undefined, 'chat:C1'],
    ['TWIN', 't1', 'chat:C1/t1'],
  ])('a channel labelled %j, in thread %j, has a name that leads back (%#)', async (label, thread, name) => {
    const registry = await registryOf([room('C1', label), room('C2', 'twin')]);

    expect(registry.nameOf(at('C1', thread))).toBe(name);
    expect(registry.match(name)).toEqual([at('C1', thread)]);
  });

  test.each([
    ['C1', [at('C1')]],
    ['c#', [at('C1')]],
    ['#C#', [at('C1')]],
    ['chat:a b', [at('a b')]],
    ['#c#/', [at('C1')]],
    ['#c#/100%', [at('C1', '100%')]],
    ['x/t1', [at('x', 't1')]],
    ['#x/y', [at('C2'), at('x', 'y')]],
    ['chat:x/y', [at('x', 'y')]],
    ['/t1', []],
    ['xx', []],
  ])('%j means %j', async (name, destinations) => {
    const channels = [
      room('C1', 'c#'),
      'a b',
      'x',
      room('C2', 'x/y'),
      room('C3', 'chat:x/y'),
      room('C4', ''),
    ];

    expect((await registryOf(channels)).match(name)).toEqual(destinations);
  });

  test('a channel that is unregistered has none left, and frees the label that it shared', async () => {
    const ports = [];
    const server = { id: 'chat', start: (port) => void ports.push(port), publish: vi.fn() };
    const { channels } = (await world([], { servers: [server] })).framework;
    ports[0].register([room('C1', 'twin'), room('C2', 'twin')]);
    ports[0].unregister(['never-there', 'C1']);

    expect(['C1', 'chat:C1', '#twin'].map((name) => channels.match(name))).toEqual([[], [], [at('C2')]]);
    expect([channels.nameOf(at('C1')), channels.isPrivate(at('C1'))]).toEqual(['chat:C1', true]);
  });
});

describe('registration', () => {
  test('a second one updates the length limit and whether a channel is open', async () => {
    const w = await world(['One. Two.']);
    w.chat.register([
      room('general', 'general', { maxLength: 5 }),
      room('random', 'random', { open: false }),
    ]);
    for (const channel of ['random', 'general']) await w.say(channel, 'Go.').then(w.idle);

    expect(w.posts()).toEqual(['general: One.', 'general: Two.']);
  });

  test('one with a fault is refused whole', async () => {
    const w = await world();

    expect(() => w.chat.register(['lounge', room('C1', 'x', { maxLength: 0 })])).toThrow(
      expect.objectContaining({ code: 'invalid-input', message: expect.stringContaining('[1].maxLength') }),
    );
    expect(w.framework.channels.match('lounge')).toEqual([]);
  });

  test.each([
    ['registered as private', (w) => w.chat.register([room('random', 'random', { private: true })])],
    ['tagged as a direct message', (w) => w.say('random', 'Psst.', { tags: ['chat:dm'] })],
  ])('a channel once %s stays private after a restart that says otherwise', async (_, hide) => {
    const w = await world([], { fallback: skip() });
    await hide(w);
    await w.settle();
    w.chat.register(['random']);
    await w.restart();
    await w.settle();

    expect(w.framework.channels.list().map(({ privacy }) => privacy)).toEqual(['public', 'private']);
  });

  test('what is known to be private is not stored again', async () => {
    const w = await world([], { channels: ['general', room('dm', 'dm', { private: true })] });
    await w.settle();
    w.beforeCommit = vi.fn();
    await w.restart();
    await w.settle();

    expect(w.beforeCommit.mock.calls.flatMap(([changes]) => changes)).toEqual([]);
  });

  test('while the store cannot say what is private, nothing is accepted', async () => {
    const store = memoryStore();
    const w = await world(['Hi.'], { store });
    const lookup = vi.spyOn(store, 'lookup').mockRejectedValue(new Error('disk gone'));
    w.chat.register(['lounge']);
    await w.settle();
    expect(w.framework.channels.isPrivate(at('lounge'))).toBe(true);
    expect(await w.say('lounge', 'Hello?')).toMatchObject({ accepted: false });
    lookup.mockRestore();
    await w.say('lounge', 'Hello?').then(w.idle);

    expect([w.posts(), w.requests[0].conversation]).toEqual([['lounge: Hi.'], '~main']);
  });
});

describe('where an agent hears and speaks', () => {
  test.each([
    [['#general'], ['general', 'general/t1', 'general/t2']],
    [
      ['#general/t1', '#random'],
      ['general/t1', 'random'],
    ],
    [['twin'], ['C1', 'C2']],
  ])('with the channels %j it hears %j', async (channels, heard) => {
    const w = await world([], {
      agent: { channels },
      channels: ['general', 'random', room('C1', 'twin'), room('C2', 'twin')],
      fallback: 'Hi.',
    });
    for (const name of ['general', 'general/t1', 'general/t2', 'random', 'C1', 'C2']) {
      const [channel, threadId] = name.split('/');
      await w.say(channel, 'Hello?', { threadId }).then(w.idle);
    }

    expect(w.posts()).toEqual(heard.map((name) => `${name}: Hi.`));
  });

  test.each([
    [at('C1', 't1'), ['C1/t1: Hi.']],
    ['#twin', []],
    ['#nowhere', []],
  ])('with the home %j, the answer to a push is posted as %j', async (home, posts) => {
    const w = await world(['Hi.'], { agent: { home }, channels: [room('C1', 'twin'), room('C2', 'twin')] });
    await w.framework.push('helper', { eventId: 'e1', content: 'Report.' }).then(w.idle);

    expect([w.posts(), w.events('speech').length]).toEqual([posts, 1 - posts.length]);
  });

  test.each([
    ["a host's conversation speaks to the host, and not in the home", 'mine', []],
    ["a channel's conversation speaks in its channel", '~["chat","random"]', ['random: Hi.']],
  ])('%s', async (_, conversation, posts) => {
    const w = await world(['Hi.'], { agent: { home: '#general', scope: 'channel' } });
    w.framework.gate.armSelfWake('helper', 1, { conversation });
    await w.clock.advance(1000);

    expect([w.posts(), w.outcomes()]).toEqual([posts, ['spoke']]);
  });
});

describe('naming a channel in a tool', () => {
  const dm = (id, label) => room(id, label, { private: true });
  const use = async (w, name, input, conversation) =>
    JSON.stringify((await w.framework.executeToolCall('helper', name, input, { conversation })).content);
  const post = (w, channelId, conversation) =>
    use(w, 'channel_publish', { channelId, content: 'Hi.' }, conversation);

  test('an ambiguous name is refused with ten of its meanings at most, and none that is private', async () => {
    const twins = Array.from({ length: 12 }, (_, n) => room(`C${n}`, 'twin'));
    const w = await world([], { channels: [dm('D1', 'twin'), ...twins] });
    await w.settle();

    expect(await post(w, '#twin')).toMatch(/ambiguous: it could be (chat:C\d or ){9}chat:C9\b(?! or)/);
  });

  test('a private channel cannot make a public one ambiguous, and two private ones are not named', async () => {
    const w = await world([], { channels: ['general', dm('D1', 'general'), dm('D2', 'x'), dm('D3', 'x')] });
    await w.settle();
    await post(w, '#general');

    expect(await post(w, '#x')).toContain('is no channel');
    expect(w.posts()).toEqual(['general: Hi.']);
  });

  test("a host's conversation is told that it is private", async () => {
    expect(await post(await world(), '#general', 'mine')).toContain('this conversation is private');
  });

  test.each([
    [{}, false],
    [{ reach: 'all' }, true],
    [{ scope: 'shared' }, true],
  ])('with %j the main conversation can list and close a private channel: %s', async (agent, can) => {
    const servers = [new MockChannelServer('chat', { channels: ['general', dm('D1', 'secret')] })];
    const w = await world([], { agent: { ...agent, enableTools: ['channel_close'] }, servers });
    await w.settle();

    expect((await use(w, 'channel_list', {})).includes('secret')).toBe(can);
    expect((await use(w, 'channel_close', { channelId: 'D1' })).includes('does not show')).toBe(!can);
  });
});

test('a mute takes the channel of its turn by default, with all its threads', async () => {
  const w = await world([call('tune_out'), skip()], { agent: { enableTools: ['tune_out'] } });
  await w.say('general', 'Leave.', { threadId: 't1' }).then(w.idle);
  await w.say('general', 'Hello?').then(w.idle);

  expect([w.requests[1].results[0].isError, w.outcomes()]).toEqual([false, ['silent']]);
});

test("a public channel's own conversation can post to other channels", async () => {
  const w = await world(['>>>#random Hi.'], { agent: { scope: 'channel' } });
  await w.say('general', 'Go.').then(w.idle);

  expect(w.posts()).toEqual(['random: Hi.']);
});

test.each([
  ['channel_open', 'opened'],
  ['channel_close', 'closed'],
])('a server that fails to repeat a %s is reported, and is told of no other channel', async (name, verb) => {
  const channels = ['general', room('random', 'random', { open: name === 'channel_close' })];
  const w = await world([], { agent: { enableTools: [name] }, channels });
  await w.framework.executeToolCall('helper', name, { channelId: '#random' });
  w.chat.setOpen = vi.fn().mockRejectedValue(new Error('banned'));
  await w.restart().then(w.settle);

  expect(w.chat.setOpen.mock.calls).toEqual([['random', name === 'channel_open']]);
  expect(w.events('error')).toMatchObject([
    { error: { code: 'server-failed', message: expect.stringContaining(`#random was not ${verb} again`) } },
  ]);
});

test('a private channel can be posted to by its exact name, and a tool with no channel is asked for one', async () => {
  const w = await world([], { channels: ['general', room('D1', 'ada', { private: true })] });
  await w.settle();
  const post = (channelId) =>
    w.framework.executeToolCall('helper', 'channel_publish', { channelId, content: 'Hi.' });
  await post('D1');

  expect(w.posts()).toEqual(['D1: Hi.']);
  expect(JSON.stringify(await post(undefined))).toContain('give a channelId');
});

test('a channel that is registered while the store is being asked about another is known before its first message', async () => {
  const w = await world([], { fallback: 'Hi.' });
  await w.settle();
  w.chat.register(['one']);
  w.chat.register(['two']);
  await w.say('two', 'Hello?').then(w.idle);

  expect(w.requests[0].conversation).toBe('~main');
});

test("another channel's id cannot capture an address", async () => {
  const registry = await registryOf(['general', room('chat:general', 'decoy')]);

  expect(registry.match('chat:general')).toEqual([at('general')]);
});
