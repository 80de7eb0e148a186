import { tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { describe, expect, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';

const message = (content, metadata) => ({ participant: 'sensor', content, metadata });
const waking = (...addMessages) => ({ addMessages, requestInference: true });
const errors = (w) => w.events('error').map(({ error }) => error.message);
const spoken = (w) => w.events('speech').map(({ text, channelId }) => [text, channelId]);

/** Answers each event with the response that it carries. */
const relay = { name: 'relay', onProcess: ({ response }) => response };
const push = (w, response, more) => w.framework.pushEvent({ type: 'test', response, ...more });

const pair = ['helper', 'other'].map((name) => ({ name, systemPrompt: 'You help.' }));

describe('hooks', () => {
  test('a name is enough, and a hook that is no function is refused', async () => {
    const w = await world(['Hi.'], { modules: [{ name: 'bare' }] });
    expect(await w.framework.pushEvent({ type: 'tick' })).toEqual({ accepted: true });
    expect(await w.ask('Hello?')).toEqual({ text: 'Hi.' });

    await expect(world([], { modules: [{ name: 'a', gatherContext: 'text' }] })).rejects.toThrow(
      'modules[0].gatherContext: expected a function',
    );
    await expect(world([], { modules: [relay, relay] })).rejects.toThrow('two have the name "relay"');
  });

  test('each hook of a class is called on its instance', async () => {
    class Diary {
      name = 'diary';
      calls = [];
      tools = [tool({ name: 'note', description: 'Notes.', run: () => this.calls.push('tool') })];
    }
    const hooks = ['start', 'onProcess', 'gatherContext', 'onAgentSpeech', 'stop'];
    for (const hook of hooks) {
      Diary.prototype[hook] = function () {
        this.calls.push(hook);
        return hook === 'onProcess' ? waking(message('Go.')) : undefined;
      };
    }
    const diary = new Diary();
    const w = await world([call('note'), 'Done.'], { modules: [diary] });
    await push(w).then(w.idle);
    await Promise.all([w.framework.stop(), w.framework.stop()]);

    expect(diary.calls).toEqual(hooks.toSpliced(3, 0, 'tool'));
  });

  test('speech reaches a module with its channel, and a post in a channel does not', async () => {
    const onAgentSpeech = vi.fn();
    const w = await world(['In chat.', 'By text.'], {
      modules: [{ ...relay, onAgentSpeech }],
      deaf: ['speech'],
    });
    await w.say('general', 'Hello?').then(w.idle);
    await push(w, waking(message('Hello?', { channelId: 'sms:1' }))).then(w.idle);

    expect(onAgentSpeech.mock.calls).toEqual([
      [{ agent: 'helper', conversation: '~main', text: 'By text.', channelId: 'sms:1' }],
    ]);
    expect([w.posts(), w.events('draft:held')]).toEqual([['general: In chat.'], []]);
  });

  test('an event waits until its module has started', async () => {
    const starting = new Latch();
    const onProcess = vi.fn();
    const w = await world();
    const restarted = w.restart({ modules: [{ name: 'slow', start: () => starting.wait(), onProcess }] });
    await starting.reached;
    const receipt = push(w);
    await w.settle();
    expect(onProcess).not.toHaveBeenCalled();
    starting.release();

    expect([await receipt, await restarted]).toEqual([{ accepted: true }, undefined]);
    expect(onProcess).toHaveBeenCalledOnce();
  });

  test('an event from a server that is starting finds the module started, once', async () => {
    const calls = [];
    const module = { name: 'm', start: () => calls.push('start'), onProcess: () => void calls.push('event') };
    const w = await world();
    await w.restart({ modules: [module], servers: [{ id: 'eager', start: () => push(w), publish() {} }] });

    expect(calls).toEqual(['start', 'event']);
  });
});

describe('durable state', () => {
  const keeper = (name) => ({
    name,
    start({ state }) {
      this.state = state;
    },
  });

  test('it survives a crash, and each module has its own', async () => {
    const [a, b] = [keeper('a'), keeper('b')];
    const w = await world([], { modules: [a, b] });
    await Promise.all([a.state.set('seen', { ids: [1] }), a.state.set('old', 1), b.state.set('old', 0)]);
    await a.state.delete('old');
    (await a.state.get('seen')).ids.push(2);
    await w.crash();

    expect([await a.state.get('seen'), await a.state.get('old')]).toEqual([{ ids: [1] }, undefined]);
    expect([await b.state.get('seen'), await b.state.get('old')]).toEqual([undefined, 0]);
  });

  test('it can be saved in stop, and a value that is not JSON changes nothing', async () => {
    const a = { ...keeper('a'), stop: () => a.state.set('cursor', 7) };
    const w = await world([], { modules: [a] });
    await w.restart();

    await expect(a.state.set('cursor', undefined)).rejects.toThrow('not JSON');
    expect(await a.state.get('cursor')).toBe(7);
  });
});

describe('pushEvent', () => {
  test('a message with no request wakes nobody, and is read in the next turn after a crash', async () => {
    const w = await world(['Hi.'], { modules: [relay] });
    await push(w, { addMessages: [message('[turn] 21 degrees')] }).then(w.idle);
    expect(w.requests).toEqual([]);
    await w.crash();
    await w.say('general', 'Hello?').then(w.idle);

    expect(w.requests[0].addedText).toMatch(/\[module "relay"\] "sensor" at .*\n\| \[turn\] 21 degrees/);
  });

  test('every agent hears, and only those named wake, in their home', async () => {
    const agents = pair.map((agent) => ({ ...agent, home: '#random' }));
    const w = await world(['Seen.', 'Me too.'], { modules: [relay], agents });
    await push(w, { addMessages: [message('Smoke!')], requestInference: ['other'] }).then(w.idle);
    expect([w.requests.map(({ agent }) => agent), w.posts()]).toEqual([['other'], ['random: Seen.']]);
    await w.ask('News?');

    expect(w.requests[1].text).toContain('Smoke!');
  });

  test('a repeated eventId adds nothing, after a restart too', async () => {
    const w = await world(['Once.'], { modules: [relay] });
    await push(w, waking(message('Smoke!')), { eventId: 'e1' }).then(w.idle);
    await w.restart();

    expect(await push(w, waking(message('Smoke!')), { eventId: 'e1' })).toEqual({ accepted: true });
    await w.idle();
    expect([w.outcomes(), w.drops()]).toEqual([['spoke'], []]);
  });

  test('a slow answer keeps its place before a later one', async () => {
    const slow = new Latch();
    const onProcess = async ({ type }) => {
      if (type === 'first') await slow.wait();
      return { addMessages: [message(type)] };
    };
    const w = await world(['Hi.'], { modules: [{ name: 'm', onProcess }] });
    const receipts = ['first', 'second'].map((type) => w.framework.pushEvent({ type }));
    await w.settle();
    slow.release();
    await Promise.all(receipts);
    await w.ask('News?');

    expect(w.requests[0].text).toMatch(/\| first[\s\S]*\| second/);
  });

  test('modules may wait for events of their own, from start and from onProcess', async () => {
    const seen = [];
    const chatty = (name) => ({
      name,
      async start(ctx) {
        this.ctx = ctx;
        await ctx.pushEvent({ type: 'up' });
      },
      async onProcess({ type }) {
        seen.push(type);
        if (type === 'outer') await this.ctx.pushEvent({ type: 'inner' });
      },
    });
    const w = await world([], { modules: [chatty('a'), chatty('b')] });
    const receipt = w.framework.pushEvent({ type: 'outer' });
    await w.clock.advance(30_000);

    expect([await receipt, errors(w)]).toEqual([{ accepted: true }, []]);
    expect(seen.join(' ')).toBe('up up up up outer outer inner inner inner inner');
  });

  test('a module that answers every event with another is stopped', async () => {
    let seen = 0;
    const onProcess = () => void (++seen < 100 && w.framework.pushEvent({ type: 'again' }));
    const w = await world([], { modules: [{ name: 'loop', onProcess }] });
    await push(w).then(w.idle);

    expect([seen, errors(w)]).toEqual([8, [expect.stringContaining('eventDepth')]]);
  });

  test('it is refused without a type, when its commit fails, and after stop', async () => {
    const w = await world([], { modules: [relay] });
    expect((await w.framework.pushEvent({})).reason).toContain('needs a type');
    w.beforeCommit = () => Promise.reject(new Error('disk full'));
    expect((await push(w, waking(message('Smoke!')))).reason).toContain('disk full');
    w.beforeCommit = undefined;
    await w.framework.stop();

    expect((await push(w)).reason).toContain('stopping');
    expect(w.requests).toEqual([]);
  });
});

describe('a response that comes during a turn', () => {
  async function during(response, event, options) {
    const w = await world([call('work'), 'Done.'], { modules: [relay], fallback: 'Again.', ...options });
    await w.say('general', 'Work.');
    await w.work.reached;
    await push(w, response, event);
    w.work.release();
    await w.idle();
    return w;
  }

  test('of one message gets no second turn once it is heard', async () => {
    const w = await during(waking(message('Smoke!')));

    expect(w.requests[1].addedText).toContain('Smoke!');
    expect([w.outcomes(), w.drops()]).toEqual([['spoke'], ['heard']]);
  });

  test.each([
    ['of several messages', waking(message('One.'), message('Two.')), {}, undefined],
    ['whose message names a channel', waking(message('One.', { channelId: 'sms:1' })), {}, 'sms:1'],
    ['whose event names a channel', waking(message('One.')), { metadata: { channelId: 'sms:2' } }, 'sms:2'],
    ['to console input', waking(message('One.')), { source: 'console' }, undefined],
    ['to API input', waking(message('One.')), { source: 'api' }, undefined],
    ['with no message', { requestInference: true }, {}, undefined],
  ])('%s gets one turn of its own', async (_, response, event, channelId) => {
    const w = await during(response, event);

    expect([w.outcomes(), w.drops()]).toEqual([['spoke', 'spoke'], []]);
    expect([w.posts(), spoken(w)]).toEqual([['general: Done.'], [['Again.', channelId]]]);
  });

  test('is judged for each agent by its own reading', async () => {
    const agents = [pair[0], { ...pair[1], channels: ['random'] }];
    const fallback = ({ agent }) => (agent === 'other' ? 'Seen.' : 'Done.');
    const w = await world([call('work')], { modules: [relay], agents, fallback });
    await w.say('general', 'Work.');
    await w.work.reached;
    await push(w, waking(message('Smoke!'))).then(w.settle);
    w.work.release();
    await w.idle();

    expect(w.events('wake:dropped')).toMatchObject([{ agent: 'helper', reason: 'heard' }]);
    expect(w.events('speech')).toMatchObject([{ agent: 'other', text: 'Seen.' }]);
  });

  test('is left for a turn at home, if the agent has one', async () => {
    const w = await during(waking(message('Smoke!')), {}, { agent: { home: '#random' } });

    expect(w.requests[1].text).not.toContain('Smoke!');
    expect([w.posts(), w.drops()]).toEqual([['general: Done.', 'random: Again.'], []]);
  });

  test('keeps its wake if no request has carried it, through a crash', async () => {
    const hold = new Latch();
    const w = await world([{ hold, text: 'Done.' }, 'Seen.'], { modules: [relay] });
    await w.say('general', 'Hello?');
    await hold.reached;
    await push(w, waking(message('Smoke!')));
    hold.release();
    await w.idle();
    expect([spoken(w), w.drops()]).toEqual([[['Seen.', undefined]], []]);

    w.membrane.add({ hold: new Latch() }, skip());
    await push(w, waking(message('Fire!'))).then(w.settle);
    await w.crash().then(w.idle);
    expect([w.requests.at(-1).text.includes('Fire!'), w.outcomes().at(-1)]).toEqual([true, 'silent']);
  });
});

describe('a faulty module costs only its own call', () => {
  const boom = () => {
    throw new Error('boom');
  };
  const hang = () => new Promise(() => {});

  test.each([
    ['throws', boom, 'boom'],
    ['hangs', hang, 'took over 30000 ms'],
    ['returns rubbish', () => 42, 'malformed'],
    ['misspells a field', () => ({ addMessage: [] }), 'addMessage'],
    ['has one bad message', () => waking(message('Lost.'), message(7)), 'content'],
    ['names no agent', () => ({ addMessages: [message('Lost.')], requestInference: ['bob'] }), '"bob"'],
  ])('onProcess %s', async (_, fault, reason) => {
    const onProcess = vi.fn().mockImplementationOnce(fault);
    const w = await world(['Seen.'], { modules: [{ name: 'bad', onProcess }, relay] });
    const receipt = push(w, waking(message('Smoke!')));
    await w.settle();
    expect(spoken(w)).toEqual([['Seen.', undefined]]);
    await w.clock.advance(30_000);

    expect(await receipt).toEqual({ accepted: false, reason: expect.stringContaining(reason) });
    expect([errors(w), w.requests[0].text.includes('Lost.')]).toEqual([[(await receipt).reason], false]);
    expect(await push(w)).toEqual({ accepted: true });
  });

  test('start, onAgentSpeech and stop throw', async () => {
    const good = { ...relay, start: vi.fn(), onAgentSpeech: vi.fn(), stop: vi.fn() };
    const bad = { name: 'bad', start: boom, onAgentSpeech: boom, stop: boom };
    const w = await world(['Seen.'], { modules: [bad, good] });
    await push(w, waking(message('Smoke!'))).then(w.idle);
    await w.framework.stop();

    expect(errors(w).map((text) => text.match(/in (\w+)/)[1])).toEqual(['start', 'onAgentSpeech', 'stop']);
    for (const hook of [good.start, good.onAgentSpeech, good.stop]) expect(hook).toHaveBeenCalledOnce();
  });

  test('start and stop hang', async () => {
    const w = await world(['Hi.']);
    const restarted = w.restart({ modules: [{ name: 'bad', start: hang, stop: hang }] });
    await vi.waitFor(() => expect(w.clock.pending).toBeGreaterThan(0));
    await w.settle();
    await w.clock.advance(30_000);
    await restarted;
    expect([await w.ask('Hello?'), errors(w).length]).toEqual([{ text: 'Hi.' }, 1]);

    await Promise.all([w.framework.stop(), w.clock.advance(2000)]);
    expect(w.clock.pending).toBe(0);
  });

  test.each([
    ['throws', boom],
    ['hangs', hang],
    ['returns rubbish', () => ({ weather: 1 })],
  ])('gatherContext %s, and its last answer stands', async (_, fault) => {
    const gatherContext = vi.fn(fault).mockReturnValueOnce('Sunny.');
    const w = await world(['One.', 'Two.'], { modules: [{ name: 'weather', gatherContext }] });
    await w.say('general', 'Hello?').then(w.idle);
    await w.say('general', 'And now?');
    await w.clock.advance(10_000);

    expect([w.posts().length, errors(w)]).toEqual([2, [expect.stringContaining('gatherContext')]]);
    expect(w.requests[1].addedText).not.toContain('[context');
  });
});
