import { tool } from 'earshot';
import { mcplServer } from 'earshot/mcpl';
import { Latch, MockChannelServer } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call, skip } from '../harness.js';
import { cluster, NO_BEAT, until } from './cluster.js';

const DAY = 24 * 60 * 60_000;

/** `a` has the server, which `extra` adds to. `b` has none, and runs the main conversation. */
async function apart(script, { server, extra, ...options } = {}) {
  const c = await cluster(script, { processes: 0, fallback: skip(), ...options });
  const chat = Object.assign(
    new MockChannelServer('chat', { channels: ['general', 'random'], ...server }),
    extra,
  );
  await c.join({ servers: [chat] });
  await c.join({ servers: [] });
  await c.b.framework.unpin('helper', 'nothing');
  return Object.assign(c, { chat });
}

const use = (p, name, input) => p.framework.executeToolCall('helper', name, input);
const publish = (p, text, channelId = 'general') => use(p, 'channel_publish', { channelId, content: text });
const textOf = ({ content }) => content.map(({ text }) => text).join('\n');
const shown = (request) => JSON.stringify(request.messages);
const frameOf = ({ system, tools }) => JSON.stringify({ system, tools });
const drafts = async (p) => textOf(await use(p, 'drafts', { action: 'list' }));
const running = (c) => c.all.filter(({ chat }) => chat.running).map(({ name }) => name);
const channelsOf = (p) => p.framework.channels.list().map(({ id }) => id);

const sendTool = (sent, more) =>
  tool({
    name: 'send',
    description: 'Sends a message.',
    input: z.object({ to: z.string(), text: z.string(), loud: z.boolean().default(false) }),
    sends: { text: ({ text }) => text, channel: (_, result) => result },
    run(input) {
      sent.push(input);
      return { channelId: input.to, messageId: `sent ${sent.length}` };
    },
    ...more,
  });

describe('a server that only another process has', () => {
  test('gets the answer, split to its length, and the typing', async () => {
    const channels = [{ id: 'g', label: 'general', maxLength: 8 }];
    const c = await apart(['One two. Three.'], { server: { channels }, store: NO_BEAT });
    await c.chat.say('g', 'Hello?');
    await until(() => expect(c.chat.texts()).toEqual(['One two.', 'Three.']));
    await until(() => expect(c.chat.indicators.map(({ active }) => active)).toEqual([true, false]));
    expect(c.askers).toEqual(['b']);
    expect(c.b.framework.channels.list()).toEqual(c.a.framework.channels.list());
  });

  test('has its channels followed as they come, change and go', async () => {
    const started = Promise.withResolvers();
    const c = await apart([], { extra: { start: started.resolve } });
    const port = await started.promise;
    port.register([
      { id: 'x', label: 'old' },
      { id: 'y', label: 'y' },
    ]);
    port.register([{ id: 'x', label: 'new', open: false, private: true }]);
    await until(() => expect(channelsOf(c.b).sort()).toEqual(['x', 'y']));
    port.unregister(['y']);
    await until(() =>
      expect(c.b.framework.channels.list()).toMatchObject([
        { label: 'new', open: false, privacy: 'private' },
      ]),
    );
  });

  test('gives every process the same prompt and tools, through its outage too', async () => {
    const own = tool({ name: 'schedule', description: 'Takes the place of a built-in tool.', run() {} });
    const c = await cluster([], { processes: 0, fallback: 'Yes.' });
    const early = await c.join({ servers: [] });
    await early.ask('One.');
    await c.join({ server: { tools: [sendTool([]), own] } });
    await c.settle();
    await c.b.ask('Two.', { conversation: 'in b' });
    await early.ask('Three.', { conversation: 'in a' });
    await early.ask('Four.');
    await c.b.crash();
    await c.settle();
    await early.ask('Five.');
    await early.stop();
    await (await c.join({ servers: [] })).ask('Six.');

    const [before, holder, other, main, ...outage] = c.requests.map(frameOf);
    expect(c.askers).toEqual(['a', 'b', 'a', 'a', 'a', 'c']);
    expect(before).not.toContain('channel_publish');
    expect(other).toBe(holder);
    for (const part of ['channel_publish', 'Sends a message.', 'Takes the place'])
      expect(main).toContain(part);
    expect(outage).toEqual([main, main]);
  });

  test('checks and runs its tools itself', async () => {
    const dated = tool({
      name: 'dated',
      description: 'Reads a date.',
      input: z.object({ day: z.string().transform((day) => new Date(day)) }),
      allow: ({ conversation }) => conversation !== 'stranger',
      needsApproval: ({ day }) => day.getUTCFullYear() > 2030,
      run: ({ day }, { agent }) => (day.getUTCFullYear() === 1999 ? 1n : `${agent} ${day.getUTCFullYear()}`),
    });
    const c = await apart([], { server: { tools: [dated] } });
    const dating = async (day, options) =>
      textOf(await c.b.framework.executeToolCall('helper', 'dated', { day }, options));
    expect(await dating('2020-05-05')).toBe('helper 2020');
    expect(await dating(7)).toMatch(/day.*expected string/s);
    expect(await dating('2020-05-05', { conversation: 'stranger' })).toContain('not allowed');
    expect(await dating('2040-05-05')).toContain('Pending');
    expect(await dating('1999-05-05')).toContain('not JSON');
    await c.a.stop();
    expect(await dating('2020-05-05')).toContain('No process is running the server "chat"');
  });

  test('says that a tool did not run if its process was lost before that', async () => {
    const c = await apart([], { server: { tools: [sendTool([])] } });
    c.a.disconnect();
    const letter = c.b.hold('after', 'apply', 'server.tool');
    const sending = use(c.b, 'send', { to: 'general', text: 'Hi.' });
    await letter.reached;
    letter.release();
    await c.a.expire();
    expect(textOf(await sending)).toContain('nothing was done');
  });

  test('has a send tool checked by beforePublish, and counted as the answer', async () => {
    const sent = [];
    const c = await apart([call('send', { to: 'general', text: 'A secret.' }), 'Also this.'], {
      server: { tools: [sendTool(sent)] },
      beforePublish: ({ text }) => ({ text: text.replace('secret', '…') }),
    });
    await c.chat.say('general', 'Tell me.');
    await until(() => expect(c.events('turn:ended')).toMatchObject([{ process: 'b', unanswered: 0 }]));
    expect(sent).toEqual([{ to: 'general', text: 'A ….', loud: false }]);
    expect(c.chat.posts).toEqual([]);
  });

  test('is asked for context and renders, and told of turns and of closed channels', async () => {
    const told = [];
    const c = await apart([call('channel_close', { channelId: 'random' })], {
      agent: { enableTools: ['channel_close'] },
      extra: {
        start(port) {
          MockChannelServer.prototype.start.call(this, port);
          port.on('turn:ended', ({ rounds }) => told.push(`${rounds} rounds`));
        },
        gatherContext: ({ agent }) => `Context for ${agent}.`,
        admits: ({ key }) => key !== 'barred',
        render: ({ key }) => `Rendered ${key}.`,
        setOpen: (channelId, open) => void told.push(`${channelId} ${open}`),
      },
    });
    const notice = (key) =>
      c.chat.push(`Plain ${key}.`, { tags: ['chat:addressed'], coalesce: { key, deferred: true } });
    await Promise.all([notice('doc'), notice('barred')]);
    await until(() => expect(told).toEqual(['random false', '2 rounds']));
    expect(c.askers).toEqual(['b', 'b']);
    expect(shown(c.requests[0])).toMatch(/Rendered doc.*Context for helper/);
    expect(shown(c.requests[1])).not.toMatch(/barred/);
  });

  test('is forgotten once no process has had it for a day', async () => {
    const c = await apart([], { server: { tools: [sendTool([])] } });
    await c.a.stop();
    await c.settle();
    void publish(c.b, 'Anybody?');
    await c.advance(DAY - 1);
    expect(channelsOf(c.b)).toEqual(['general', 'random']);
    await c.advance(1);
    expect(channelsOf(c.b)).toEqual([]);
    expect(await drafts(c.b)).toContain('Anybody?');
    expect(textOf(await use(c.b, 'send', {}))).toContain('no tool named');
    expect(channelsOf(await c.join({ servers: [] }))).toEqual([]);
  });
});

describe('a server that every process has', () => {
  test('posts where the channel is registered, here if it can', async () => {
    const c = await cluster();
    c.b.chat.register(['theirs']);
    await c.settle();
    await publish(c.a, 'Near.');
    await publish(c.a, 'Far.', 'theirs');
    expect(c.all.map(({ chat }) => chat.attempts.map(({ text }) => text))).toEqual([['Near.'], ['Far.']]);
  });

  test('is reached again after its process stalled past its lease', async () => {
    const c = await cluster();
    c.b.chat.register(['theirs']);
    await c.settle();
    await c.b.freeze();
    await c.settle();
    expect(channelsOf(c.a)).not.toContain('theirs');
    c.b.thaw();
    await c.settle();
    await publish(c.a, 'Far.', 'theirs');
    expect(c.b.chat.attempts).toHaveLength(1);
  });

  test('runs in one process if it is exclusive, and is handed over by a stop', async () => {
    const c = await cluster([], { processes: 3, server: { exclusive: true }, store: NO_BEAT });
    expect(running(c)).toEqual(['a']);
    await publish(c.c, 'One.');
    expect(c.a.chat.attempts).toHaveLength(1);
    await c.a.stop();
    await publish(c.c, 'Two.');
    expect(running(c)).toHaveLength(1);
    expect(c.a.chat.attempts).toHaveLength(1);
    expect(c.posts()).toEqual(['general: One.', 'general: Two.']);
  });

  test('is stopped by a lapse if it is exclusive, and can start there again', async () => {
    const sent = [];
    const c = await cluster([], { server: { exclusive: true, tools: [sendTool(sent)] } });
    await c.a.freeze();
    await until(() => expect(c.b.chat.running).toBe(true));
    c.a.thaw();
    await until(() => expect(running(c)).toEqual(['b']));
    await c.b.crash();
    await until(() => expect(c.a.chat.running).toBe(true));
    await publish(c.a, 'Back.');
    await use(c.a, 'send', { to: 'general', text: 'Hi.' });
    expect([c.a.chat.attempts.length, sent.length]).toEqual([1, 1]);
  });

  test('can store no state once another process has taken it over', async () => {
    const c = await cluster([], { processes: 0 });
    const ports = [];
    const feed = { id: 'feed', exclusive: true, start: (port) => void ports.push(port), publish() {} };
    await c.join({ servers: [feed] });
    await c.join({ servers: [feed] });
    await ports[0].state.set('cursor', 1);
    await c.a.freeze();
    await until(() => expect(ports).toHaveLength(2));
    await ports[1].state.set('cursor', 9);
    const late = Promise.allSettled([ports[0].state.set('cursor', 2), ports[0].state.delete('cursor')]);
    c.a.thaw();

    expect((await late).map(({ reason }) => reason?.code)).toEqual(['store-locked', 'store-locked']);
    expect(await ports[1].state.get('cursor')).toBe(9);
  });

  test('hears of a turn once after it has been started again', async () => {
    const c = await cluster(['Hi.'], { processes: 0 });
    const heard = [];
    let starts = 0;
    const start = (port) => {
      const nth = ++starts;
      port.on('turn:ended', () => heard.push(nth));
    };
    await c.join({ servers: [{ id: 'feed', exclusive: true, start, publish() {} }] });
    await c.a.expire();
    await until(() => expect(starts).toBe(2));
    await c.a.ask('Hello.').then(c.settle);

    expect(heard).toEqual([2]);
  });

  test.each([
    ['again if the database failed it', (port) => port.state.get('cursor'), 2],
    ['only once if it failed by itself', () => Promise.reject(new Error('Bad token.')), 1],
  ])('is started %s', async (_, connect, starts) => {
    const c = await cluster([], { processes: 0 });
    await c.join({ server: { exclusive: true } });
    const calls = [];
    const heir = Object.assign(new MockChannelServer('chat', { exclusive: true }), {
      async start(port) {
        if (calls.push('start') === 1) c.b.disconnect();
        await connect(port).finally(c.b.reconnect);
      },
      stop: () => void calls.push('stop'),
    });
    await c.join({ servers: [heir] });
    await c.a.stop();
    await until(() => expect(c.errors().join()).toContain('did not start'));
    await c.settle();

    expect(calls).toEqual(starts === 2 ? ['start', 'stop', 'start'] : ['start']);
  });

  test('tells the one that takes over which channels are closed', async () => {
    const c = await cluster([], { processes: 0, agent: { enableTools: ['channel_close'] } });
    const told = [];
    for (const name of ['a', 'b']) {
      const setOpen = (channelId, open) => void told.push(`${name} ${channelId} ${open}`);
      await c.join({
        servers: [Object.assign(new MockChannelServer('chat', { exclusive: true }), { setOpen })],
      });
    }
    await use(c.b, 'channel_close', { channelId: 'general' });
    await c.a.stop();
    await c.settle();
    expect(told).toEqual(['a general false', 'b general false']);
  });
});

describe('a post whose server is lost', () => {
  test('waits, with no retry used and nothing kept busy, until a process has it', async () => {
    const hold = new Latch();
    const c = await apart([{ text: 'Late.', hold }], { limits: { postRetries: 0 } });
    await c.chat.say('general', 'Hello?');
    await hold.reached;
    await c.a.stop();
    hold.release();
    await c.b.framework.runUntilIdle();
    await c.advance(60 * 60_000);
    expect(await drafts(c.b)).not.toContain('Late.');
    await c.join();
    await until(() => expect(c.posts()).toEqual(['general: Late.']));
  });

  test.each([
    ['before it has read the letter', 'before', 'receive', ''],
    ['with the letter read', 'before', 'apply', 'post-ticket'],
  ])('is posted once if the process that it went to stalls %s', async (_, ...trap) => {
    const c = await cluster([], { server: { exclusive: true } });
    const stalled = c.a.hold(...trap);
    const posting = publish(c.b, 'Once.');
    await stalled.reached;
    await c.a.expire();
    expect(textOf(await posting)).toContain('Delivered');
    stalled.release();
    await c.settle();
    expect(c.all.flatMap(({ chat }) => chat.attempts)).toHaveLength(1);
  });

  test('is not started by a thawed process, even before anybody has withdrawn it', async () => {
    const c = await apart([], { store: NO_BEAT });
    await publish(c.b, 'One.');
    const stalled = c.a.hold('before', 'apply', 'post-ticket');
    const requeued = c.b.hold('after', 'apply', 'queued');
    publish(c.b, 'Two.').catch(() => {});
    await stalled.reached;
    await c.a.expire();
    stalled.release();
    await Promise.race([requeued.reached, until(() => expect(c.chat.posts).toHaveLength(2)).catch(() => {})]);
    requeued.release();
    expect(c.chat.texts()).toEqual(['One.']);
  });

  test.each([
    [false, 'may have been delivered', 0],
    [true, 'Delivered', 1],
  ])('is repeated after a start only with honoursKey (%s)', async (honoursKey, outcome, repeats) => {
    const c = await cluster([], { server: { exclusive: true, honoursKey } });
    const inFlight = c.a.chat.delayNext();
    const posting = publish(c.b, 'Once.');
    await inFlight.reached;
    await c.a.crash();
    expect(textOf(await posting)).toContain(outcome);
    await c.settle();
    expect(c.b.chat.attempts).toEqual(repeats ? c.a.chat.attempts : []);
  });

  test('is sent by the next process of its conversation if it was handed over and never started', async () => {
    const c = await apart(['Once.']);
    const letter = c.b.hold('before', 'apply', 'server.publish');
    await c.chat.say('general', 'Hello?');
    await letter.reached;
    await c.b.expire();
    await until(() => expect(c.chat.texts()).toEqual(['Once.']));
    letter.release();
    await c.settle();
    expect(c.chat.attempts).toHaveLength(1);
  });
});

describe('what the process with the connection hears', () => {
  const ECHO = { author: 'bot', tags: ['chat:addressed', 'chat:from-bot'] };

  test.each(['before', 'after'])(
    'is known as an echo %s the answer, while the outcome is not stored',
    async (echo) => {
      const c = await apart(['Hello.'], { server: { echo }, gate: false });
      const outcome = c.b.hold('before', 'apply', 'posted');
      await c.chat.say('general', 'Hello?');
      await outcome.reached;
      await c.settle();
      outcome.release();
      await c.settle();
      expect(c.requests).toHaveLength(1);
    },
  );

  test('is known as the echo of a send tool', async () => {
    const c = await apart([], { server: { tools: [sendTool([])] }, gate: false });
    const outcome = c.b.hold('before', 'apply', 'posted');
    const sending = use(c.b, 'send', { to: 'general', text: 'Hi.' });
    await outcome.reached;
    await c.chat.say('general', 'Hi.', { ...ECHO, messageId: 'sent 1' });
    outcome.release();
    await sending;
    await c.settle();
    expect(c.requests).toEqual([]);
  });

  test.each([
    ['whose notifications are lost', () => {}],
    ['whose lease has run out', (p) => p.expire()],
  ])('makes a channel private for the next write of a process %s', async (_, mishap) => {
    const c = await cluster([], { store: NO_BEAT, fallback: skip() });
    c.b.deaf = true;
    await mishap(c.b);
    await c.a.say('random', 'Between us.', { tags: ['chat:private', 'chat:ambient'] });
    await c.b.say('random', 'A secret.');
    await until(() => expect(c.events('turn:ended')).not.toEqual([]));
    expect(new Set(c.events('turn:started').map(({ conversation }) => conversation))).toEqual(
      new Set(['~["chat","random"]']),
    );
  });

  test('makes a channel private for the next turn of a process whose notifications are lost', async () => {
    const c = await apart([skip({ wake_in_seconds: 60 }), call('channel_list')], { store: NO_BEAT });
    await c.chat.say('general', 'Later.');
    await until(() => expect(c.outcomes()).toHaveLength(1));
    c.b.deaf = true;
    await c.chat.say('random', 'Between us.', { tags: ['chat:private', 'chat:ambient'] });
    await c.clock.advance(60_000);
    await until(() => expect(c.askers).toEqual(['b', 'b', 'b']));
    const listed = JSON.stringify(c.requests[2].messages.at(-1));
    expect(listed).toContain('general');
    expect(listed).not.toContain('random');
  });
});

test.each([
  [['tools', 'contextHooks.beforeInference.observe'], {}, false],
  [['pushEvents'], {}, true],
  [['channels.*'], {}, true],
  [['channels.*'], { exclusive: false }, false],
])('an MCPL server with the grants %j and %j is exclusive: %s', (grants, options, exclusive) => {
  expect(mcplServer({ id: 'peer', command: 'never-started', grants, ...options }).exclusive).toBe(exclusive);
});
