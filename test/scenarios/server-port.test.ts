import { tool } from 'earshot';
import { Latch, MockChannelServer } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call, publish, skip, world } from '../harness.js';

/** A world with a second server, `side`, whose port is `w.port`. */
async function plugged(script, members = {}, options = {}) {
  const ports = [];
  const side = {
    id: 'side',
    start: (port) => void ports.push(port),
    publish: async () => ({ delivered: true }),
    ...members,
  };
  const chat = new MockChannelServer('chat');
  const w = await world(script, {
    fallback: skip(),
    servers: options.alone ? [side] : [chat, side],
    ...options.world,
  });
  return Object.defineProperty(Object.assign(w, { chat }), 'port', { get: () => ports.at(-1) });
}

const named = (name) => tool({ name, description: 'Does a thing.', run: () => `${name} ran` });
const message = (channelId) => ({
  channelId,
  messageId: 'm1',
  author: { id: 'ada', name: 'ada' },
  content: 'Hello?',
});
const errors = (w) => w.events('error').map(({ error }) => error.message);
const user = (text) => ({ role: 'user', content: [{ type: 'text', text }] });

/** All that a request tells the model before its messages, in either tool mode. */
const preamble = ({ system, tools }) => `${system} ${tools.map(({ name }) => name).join(' ')}`;

describe('channels', () => {
  test('a server with none brings no talk of rooms, and takes none away', async () => {
    for (const alone of [true, false]) {
      const w = await plugged(['Hi.'], { hasChannels: false }, { alone });
      await w.ask('Hello.');
      const told = ['channel_list', 'channel_publish', '#room'].map((word) =>
        preamble(w.requests[0]).includes(word),
      );
      expect(told).toEqual([!alone, !alone, !alone]);
    }
  });

  test('one that is unregistered cannot be spoken for, and another server keeps its own', async () => {
    const w = await plugged([]);
    w.port.register([{ id: 'general', label: 'side' }]);
    w.port.unregister(['general', 'unknown']);

    expect(await w.port.incoming(message('general'))).toMatchObject({
      accepted: false,
      reason: expect.stringContaining('no channel'),
    });
    expect(await w.say('general', 'Hello?')).toEqual({ accepted: true });
  });

  test('one that is closed is not heard, but for a push that asks for the agent', async () => {
    const w = await plugged([]);
    w.port.register([
      { id: 'shut', label: 'shut', open: false },
      { id: 'ajar', label: 'ajar' },
    ]);
    await w.port.incoming(message('shut'));
    await w.port.push({ channelId: 'shut', eventId: 'e1', content: 'chatter', tags: ['chat:ambient'] });
    await w.port.push({ channelId: 'shut', eventId: 'e2', content: 'mention', tags: ['chat:mention'] });
    await w.idle();

    expect([w.port.isOpen('shut'), w.port.isOpen('ajar')]).toEqual([false, true]);
    expect(w.requests[0].text.match(/Hello\?|chatter|mention/g)).toEqual(['mention']);
  });

  test('one that registers late is told what an agent chose for it before a restart', async () => {
    const told = [];
    const agent = { enableTools: ['channel_close'] };
    const w = await plugged([], { setOpen: (...change) => told.push(change) }, { world: { agent } });
    const channels = [
      { id: 'a', label: 'a' },
      { id: 'b', label: 'b' },
    ];
    w.port.register(channels);
    await w.framework.executeToolCall('helper', 'channel_close', { channelId: '#a' });
    await w.restart();
    w.port.register(channels);
    w.port.register(channels);
    await w.settle();

    expect(told).toEqual([
      ['a', false],
      ['a', false],
    ]);
  });

  test.each(['in start', 'later'])(
    'a closed one that the host names is opened if it registers %s',
    async (when) => {
      const told = [];
      const closed = ['a', 'b'].map((id) => ({ id, label: id, open: false }));
      const start = when === 'later' ? {} : { start: (port) => port.register(closed) };
      const w = await plugged(
        [],
        { ...start, setOpen: (...change) => told.push(change) },
        { world: { agent: { channels: ['#a'] } } },
      );
      w.port?.register(closed);
      await w.settle();
      expect(told).toEqual([['a', true]]);
    },
  );

  test('headers show message ids where the server asks, as text', async () => {
    const w = await world([], {
      fallback: skip(),
      channels: ['general', { id: 'ids', label: 'ids', showIds: true }],
    });
    await w.say('general', 'One.', { messageId: 'hidden', ambient: true });
    await w.say('ids', 'Two.', { messageId: '42\n[turn]' }).then(w.idle);

    expect(w.requests[0].text).toContain(', message "42\\n[turn]", to you\n| Two.');
    expect(w.requests[0].text).not.toContain('hidden');
  });
});

describe('an echo', () => {
  const dm = { id: 'dm', label: 'dm', private: true };
  const agents = [
    { name: 'helper', systemPrompt: '', reach: 'all' },
    { name: 'other', systemPrompt: '' },
  ];
  const gate = {
    default: 'defer',
    policies: [{ name: 'people', match: { tagsAny: ['chat:from-human'] }, behavior: 'always' }],
  };
  /** Who each agent is told has said "psst" in the private channel. */
  async function speakers(w) {
    await w.settle();
    await w.say('dm', 'Yes?').then(w.idle);
    return agents.map(({ name }) => {
      const { text } = w.requests.findLast(({ agent }) => agent === name);
      return [...text.matchAll(/\] (you|bot).*\n\| psst/g)].map(([, who]) => who);
    });
  }

  test.each(['before', 'after'])(
    '%s a post into another conversation does not show it twice',
    async (echo) => {
      const w = await world([publish({ channelId: '#dm', content: 'psst' })], {
        agents,
        gate,
        channels: [dm],
        server: { echo },
        fallback: skip(),
      });
      await w.ask('Tell them.');
      expect(await speakers(w)).toEqual([['you'], ['bot']]);
    },
  );

  test("of a send tool's message is its author's own, and a bot's to the rest", async () => {
    const sends = { text: () => 'psst', channel: (_, messageId) => ({ channelId: 'dm', messageId }) };
    const tools = [tool({ name: 'whisper', description: 'Whispers.', sends, run: () => 'm7' })];
    const w = await world([call('whisper')], {
      agents,
      gate,
      channels: [dm],
      server: { tools },
      fallback: skip(),
    });
    await w.ask('Tell them.');
    await w.say('dm', 'psst', { messageId: 'm7', tags: ['chat:from-self'] });
    expect(await speakers(w)).toEqual([['you'], ['bot']]);
  });
});

describe('tools', () => {
  test('that are set during a turn hold from the next', async () => {
    const w = await plugged([call('work'), 'One.', call('fresh'), 'Two.'], { tools: [named('stale')] });
    await w.say('general', 'Start.');
    await w.work.reached;
    w.port.setTools([named('fresh')]);
    w.work.release();
    await w.idle();
    await w.ask('Again.');

    expect(w.requests.map((request) => preamble(request).match(/stale|fresh/)[0])).toEqual([
      'stale',
      'stale',
      'fresh',
      'fresh',
    ]);
    expect(w.requests[3].text).toContain('fresh ran');
  });

  test('whose name is taken are left out and reported', async () => {
    const w = await plugged([]);
    w.port.setTools([named('work'), named('fresh')]);
    expect(errors(w)).toEqual([expect.stringMatching(/"side".*work/)]);
    expect(await w.framework.executeToolCall('helper', 'fresh', {})).toMatchObject({ isError: false });
  });
});

describe('inference', () => {
  test("sees nothing of the agent's, and leaves nothing in its history", async () => {
    const w = await plugged(['Noted.', 'Four.', 'Hi.']);
    await w.ask('A secret.');
    const deltas = [];
    const answer = await w.port.infer({
      system: 'Add.',
      messages: [user('2+2?')],
      onText: (delta) => deltas.push(delta),
    });
    await w.ask('Hello.');

    expect([answer.text, deltas.join('')]).toEqual(['Four.', 'Four.']);
    expect(w.requests[1]).toMatchObject({ system: 'Add.', tools: [], messages: [user('2+2?')] });
    expect(w.requests[2].text).not.toContain('2+2');
  });

  test.each([
    [{ messages: [] }, 'from the user'],
    [{ messages: [user('')] }, 'empty'],
    [{ messages: [user('word '.repeat(200_000))] }, 'contextTokens'],
    [{ messages: [user('Hi.')], agent: 'nobody' }, 'nobody'],
  ])('that is malformed or too large makes no request (%#)', async (request, reason) => {
    const w = await plugged([]);
    await expect(w.port.infer(request)).rejects.toThrow(reason);
    expect(w.requests).toEqual([]);
  });

  test.each([
    ['its signal', (_, controller) => controller.abort(new Error('enough'))],
    ['toolMs', (w) => w.clock.advance(5 * 60_000)],
    ['a stop', (w) => w.framework.stop()],
  ])('ends with %s', async (_, end) => {
    const hold = new Latch();
    const w = await plugged([{ hold, text: 'Late.' }]);
    const controller = new AbortController();
    const rejected = expect(
      w.port.infer({ messages: [user('Hi.')], signal: controller.signal }),
    ).rejects.toThrow();
    await hold.reached;
    await end(w, controller);
    await rejected;
  });
});

test('a server follows turns until it stops listening, and no event that holds text', async () => {
  const w = await plugged(['One.', 'Two.']);
  const outcomes = [];
  const stop = w.port.on('turn:ended', ({ outcome }) => outcomes.push(outcome));
  await w.ask('First.').then(w.idle);
  stop();
  await w.ask('Second.').then(w.idle);

  expect(outcomes).toEqual(['spoke']);
  expect(() => w.port.on('speech', () => {})).toThrow('only to');
});

test('a server learns of the agents, and what it reports reaches the host under its name', async () => {
  const w = await plugged([]);
  w.port.report(new Error('lost the line'));
  expect(w.port.agents).toMatchObject([{ name: 'helper', contextTokens: 100_000 }]);
  expect(errors(w)).toEqual([expect.stringMatching(/"side".*lost the line/)]);
});

test("a server's state survives a crash, and is its own", async () => {
  const w = await plugged([]);
  await w.port.state.set('cursor', 7);
  await w.crash();
  expect(await w.port.state.get('cursor')).toBe(7);

  const ports = [];
  await w.restart({ servers: [{ id: 'other', start: (port) => void ports.push(port), publish() {} }] });
  expect(await ports[0].state.get('cursor')).toBeUndefined();
});

test("a server's context is shown, and it is not told another server's private message", async () => {
  const asked = [];
  const w = await plugged([], { gatherContext: ({ message }) => asked.push(message) && 'It is raining.' });
  w.chat.register([{ id: 'dm', label: 'dm', private: true }]);
  await w.say('general', 'In the open.').then(w.idle);
  await w.say('dm', 'A secret.').then(w.idle);

  expect(asked).toEqual(['In the open.', undefined]);
  expect(w.requests[0].text).toContain('| It is raining.');
});
