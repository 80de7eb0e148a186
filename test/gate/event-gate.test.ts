import { EventGate } from 'earshot';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { call, skip, world } from '../harness.js';

describe('a gate on its own, with two hooks', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  function standalone(config) {
    const addMessage = vi.fn((agentName, _, placement) =>
      Object.assign(placement, { agentName, writeId: 'w1' }),
    );
    const requestInference = vi.fn();
    return { gate: new EventGate({ addMessage, requestInference }, config), addMessage, requestInference };
  }

  test('writes the notice, and then requests a wake with its placement', () => {
    const { gate, addMessage, requestInference } = standalone();
    gate.armSelfWake('helper', 30, { reason: 'the oven' });
    vi.advanceTimersByTime(29_999);
    expect(addMessage).not.toHaveBeenCalled();
    vi.advanceTimersByTime(1);

    expect(addMessage.mock.calls).toMatchObject([['helper', expect.stringContaining('the oven'), {}]]);
    expect(requestInference.mock.calls).toEqual([
      ['helper', expect.any(String), { agentName: 'helper', writeId: 'w1' }],
    ]);
  });

  test('floors and clamps the seconds, and takes NaN for a mistake that changes nothing', () => {
    const { gate } = standalone();
    const armed = [-Infinity, 0, 1.9, 90.7, 3601, Infinity].map((seconds) =>
      gate.armSelfWake('helper', seconds),
    );

    expect(armed).toEqual([1, 1, 1, 90, 3600, 3600]);
    expect(() => gate.armSelfWake('helper', NaN)).toThrow(TypeError);
    expect(vi.getTimerCount()).toBe(1);
  });

  test('keeps a timer per agent and conversation, until it is disposed of', () => {
    const { gate } = standalone();
    for (const agent of ['a', 'b', 'a']) gate.armSelfWake(agent, 5);
    gate.armSelfWake('a', 5, { conversation: 'other' });
    expect(vi.getTimerCount()).toBe(3);
    gate.dispose();

    expect(vi.getTimerCount()).toBe(0);
  });

  test.each([
    [[], undefined, true],
    [['chat:ambient'], undefined, false],
    [['chat:ambient', 'chat:mention'], undefined, true],
    [['chat:from-self', 'chat:addressed'], undefined, false],
    [['chat:ambient'], 'always', true],
    [['chat:from-self'], 'always', false],
    [['chat:addressed'], 'defer', false],
  ])('with tags %j and the default %s, trigger is %s', (tags, otherwise, trigger) => {
    const { gate } = standalone({ policies: [], default: otherwise });

    expect(gate.evaluate({ agent: 'helper', text: 'Hi', tags }).trigger).toBe(trigger);
  });
});

describe('the gate option', () => {
  test("by default ambient messages and the agent's own wake nobody, and are heard at the next turn", async () => {
    const w = await world(['Hi.']);
    await w.say('general', 'Chatter', { ambient: true });
    await w.say('general', 'My own post', { tags: ['chat:from-self', 'chat:addressed'] });
    await w.idle();
    expect(w.requests).toEqual([]);
    await w.say('general', 'No tags', { tags: [] }).then(w.idle);

    expect(w.requests[0].text).toMatch(/Chatter.*My own post.*No tags/s);
  });

  test("with false, all but the agent's own messages wake it", async () => {
    const w = await world(['Hi.'], { gate: false, server: { echo: true } });
    await w.say('general', 'Chatter', { ambient: true });
    await w.clock.advance(1000);

    expect(w.outcomes()).toEqual(['spoke']);
    expect(w.framework.gate).toBeUndefined();
  });

  test('with the default defer, a mention waits and a self-wake still fires', async () => {
    const w = await world(['Hi.'], { gate: { policies: [], default: 'defer' }, agent: { home: '#general' } });
    await w.say('general', 'Hello?').then(w.idle);
    expect(w.requests).toEqual([]);
    w.framework.gate.armSelfWake('helper', 1);
    await w.clock.advance(1000);

    expect(w.requests[0].text).toContain('Hello?');
    expect(w.posts()).toEqual(['general: Hi.']);
  });
});

describe('a subclass', () => {
  const deciding = (evaluate) => (hooks) =>
    new (class extends EventGate {
      evaluate = (event) => evaluate(event, hooks);
    })(hooks);

  test('decides from the event', async () => {
    const evaluate = vi.fn(({ text }) => ({ trigger: text.includes('fire') }));
    const w = await world(['Calling for help.'], { gate: deciding(evaluate) });
    await w.say('general', 'Hello?', { tags: ['chat:mention'] }).then(w.idle);
    await w.say('random', 'The bin is on fire', { ambient: true }).then(w.idle);

    const [first] = evaluate.mock.calls[0];
    expect(first).toMatchObject({ agent: 'helper', text: 'Hello?', serverId: 'chat', channelId: 'general' });
    expect(first.tags).toContain('chat:addressed');
    expect(w.posts()).toEqual(['random: Calling for help.']);
  });

  test('holds a wake until notBefore, across a restart too', async () => {
    const gate = deciding((_, { clock }) => ({ trigger: true, notBefore: clock.now() + 5000 }));
    const w = await world(['Hi.'], { gate });
    await w.say('general', 'Hello?');
    await w.restart({ downMs: 2000 });
    await w.clock.advance(2999);
    expect(w.requests).toEqual([]);
    await w.clock.advance(1);

    expect(w.posts()).toEqual(['general: Hi.']);
  });

  test.each([
    ['throws', () => JSON.parse('{')],
    ['returns a promise', async () => ({ trigger: false })],
  ])('that %s is reported, and the defaults decide', async (_, evaluate) => {
    const w = await world(['Hi.'], { gate: deciding(evaluate) });
    await w.say('general', 'Hello?').then(w.idle);

    expect(w.events('error')).toMatchObject([{ error: { code: 'gate-failed' } }]);
    expect(w.posts()).toEqual(['general: Hi.']);
  });

  test('is disposed of when the framework stops', async () => {
    const w = await world([], { gate: deciding(() => ({ trigger: true })) });
    const dispose = vi.spyOn(w.framework.gate, 'dispose');
    await w.framework.stop();

    expect(dispose).toHaveBeenCalledOnce();
  });

  test('a function that returns no gate is refused', async () => {
    await expect(world([], { gate: () => ({}) })).rejects.toThrow('must return an EventGate');
  });
});

describe("the framework's hooks", () => {
  async function hooked(script, options) {
    const gate = vi.fn((hooks) => new EventGate(hooks));
    const w = await world(script, { gate, ...options });
    return { w, hooks: gate.mock.calls[0][0] };
  }

  test.each([
    ['its placement is dropped once heard', (placement) => placement, 1, ['heard']],
    ['no placement starts its turn', () => undefined, 2, []],
    ['an unfilled placement starts its turn', () => ({}), 2, []],
    ["another agent's placement starts its turn", (own) => ({ ...own, agentName: 'other' }), 2, []],
    ['a write that is nowhere is dropped as gone', (own) => ({ ...own, writeId: 'lost' }), 1, ['gone']],
  ])('a wake with %s', async (_, after, turns, drops) => {
    const { w, hooks } = await hooked([call('work'), 'Done.', skip()]);
    await w.say('general', 'Do some work.');
    await w.work.reached;
    const placement = {};
    hooks.addMessage('helper', 'The kettle boiled.', placement);
    hooks.requestInference('helper', 'the kettle', after(placement));
    w.work.release();
    await w.idle();

    expect(w.requests[1].addedText).toContain('The kettle boiled.');
    expect([w.outcomes().length, w.drops()]).toEqual([turns, drops]);
  });

  test('addMessage fills the placement at once, and by itself wakes nobody', async () => {
    const { w, hooks } = await hooked([]);
    const placement = {};
    hooks.addMessage('helper', 'The kettle boiled.', placement);
    expect(placement).toEqual({ agentName: 'helper', writeId: expect.any(String) });
    await w.idle();

    expect(w.requests).toEqual([]);
  });

  test('a wake whose write is bound for another locus gets one turn, not one after another', async () => {
    const { w, hooks } = await hooked(['Once.', skip()], {
      agent: { home: '#general' },
      fallback: { fail: 'spun' },
    });
    const placement = { locus: { serverId: 'chat', channelId: 'random' } };
    hooks.addMessage('helper', 'The kettle boiled.', placement);
    hooks.requestInference('helper', 'the kettle', { agentName: 'helper', writeId: placement.writeId });
    await w.idle();
    expect(w.outcomes()).toEqual(['spoke']);
    await w.say('random', 'Anything?').then(w.idle);

    expect(w.requests[1].addedText).toContain('The kettle boiled.');
  });
});
