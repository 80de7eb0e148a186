import { AgentFramework, EventGate, tool } from 'earshot';
import { postgresStore } from 'earshot/postgres';
import { Latch, MockMembrane } from 'earshot/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { call, skip } from '../harness.js';
import { cluster, NO_BEAT, until } from './cluster.js';

const HOUR = 3_600_000;

/** `a` holds the main conversation, and `c.elsewhere` is the framework of `b`. */
async function held(script = [], options = {}) {
  const c = await cluster(['Hi.', ...script], options);
  await c.a.ask('Hello.');
  return Object.assign(c, { elsewhere: c.b.framework });
}

const said = async (framework, options) =>
  (await framework.history.list('helper', options)).items.map(({ content }) => content[0].text);
const exported = async (framework) => (await Array.fromAsync(framework.history.export('helper'))).join('');

describe("an operator's call in a process that does not hold the conversation", () => {
  test('pins, unpins and compacts', async () => {
    const c = await held([], { fallback: 'Fine.' });
    await c.elsewhere.pin('helper', 'rule', 'Be brief.');
    await c.a.ask('Well?');
    expect(c.requests.at(-1).text).toContain('Be brief.');
    expect([await c.elsewhere.unpin('helper', 'rule'), await c.elsewhere.unpin('helper', 'rule')]).toEqual([
      true,
      false,
    ]);

    expect(await c.elsewhere.compact('helper')).toBe(true);
    await c.a.ask('Well?');
    expect(c.requests.at(-1).text).toContain('Things were said.');
  });

  test('aborts the running turn', async () => {
    const c = await cluster([call('work')]);
    const { other } = await c.busy();

    expect(await other.framework.abort('helper')).toBe(true);
    await until(() => expect(c.outcomes()).toEqual(['aborted']));
  });

  test('calls a tool at the holder, and can give it up', async () => {
    const c = await held();
    const controller = new AbortController();
    const cut = c.elsewhere.executeToolCall('helper', 'work', {}, { signal: controller.signal });
    await c.work.reached;
    controller.abort();
    await expect(cut).rejects.toThrow();
    c.work.release();

    expect(await c.elsewhere.executeToolCall('helper', 'work')).toMatchObject({
      content: [{ text: 'worked' }],
    });
    expect(c.runs).toEqual(['a', 'a']);
  });

  test('acts where it was told to, though its caller goes on to reuse the options', async () => {
    const where = tool({ name: 'where', description: 'Says where.', run: (_, ctx) => ctx.conversation });
    const c = await cluster([], { tools: [where] });
    await c.a.framework.unpin('helper', 'nothing', 'ada');
    const options = { conversation: 'ada' };
    const called = c.b.framework.executeToolCall('helper', 'where', {}, options);
    options.conversation = 'bob';

    expect((await called).content).toEqual([{ type: 'text', text: 'ada' }]);
  });

  test('takes no conversation by an abort before it has started, since it could not run it', async () => {
    const c = await cluster(['Hi.'], { processes: 1 });
    const idle = await AgentFramework.create({
      agents: [{ name: 'helper', systemPrompt: 'You help.' }],
      membrane: c.membrane,
      store: postgresStore(c.pool, { schema: c.schema }),
    });
    onTestFinished(() => idle.stop());
    const refusal = await idle.abort('helper').catch(({ code }) => code);
    await c.a.say('general', 'Hello.').then(c.settle);

    expect([c.posts(), refusal]).toEqual([['general: Hi.'], 'not-running']);
  });

  test('does not call a tool again if the holder is lost during it', async () => {
    const c = await held();
    const cut = c.elsewhere.executeToolCall('helper', 'work');
    await c.work.reached;
    await c.a.crash();

    await expect(cut).rejects.toThrow('may have taken effect');
    expect(c.runs).toEqual(['a']);
  });

  test("runs a one-off agent with the caller's own membrane", async () => {
    const c = await held();
    const membrane = new MockMembrane([call('work'), 'Done.']);
    c.work.release();

    expect(await c.elsewhere.runEphemeral('helper', 'Go.', { membrane })).toEqual({ text: 'Done.' });
    expect(c.runs).toEqual(['a']);
  });

  test('forks, undoes and switches branches', async () => {
    const c = await held(['Second.']);
    const { branches } = c.elsewhere;
    const [first] = await branches.list('helper');
    await branches.fork('helper', { name: 'trial' });
    await c.a.ask('Again.');
    expect(await said(c.elsewhere)).toEqual(['Hello.', 'Hi.', 'Again.', 'Second.']);
    await branches.undo('helper');
    expect(await said(c.elsewhere)).not.toContain('Second.');

    expect(await branches.switch('helper', first.name)).toMatchObject({ name: first.name });
    await expect(branches.switch('helper', 'nowhere')).rejects.toMatchObject({ code: 'invalid-input' });
  });

  test('reads the history and the watermarks during a turn', async () => {
    const c = await cluster([call('work')]);
    const { other } = await c.busy();
    const view = await other.framework.getAgent('helper');

    expect(await said(other.framework)).toEqual(['Start.']);
    expect([view.getConsumedWatermark(), view.getAnsweredWatermark()]).toEqual([1, 1]);
  });

  test('erases a message, and then all', async () => {
    const c = await held([], { fallback: 'Fine.' });
    await c.b.say('general', 'A secret.', { messageId: 'm1' }).then(c.settle);
    expect(await c.elsewhere.history.eraseMessage('helper', { messageId: 'm1' })).toBe(true);
    await c.a.ask('Well?');
    expect(c.requests.at(-1).text).not.toContain('A secret.');

    await c.elsewhere.history.eraseConversation('helper', '~main');
    await c.b.say('general', 'Anew.').then(c.settle);
    expect(await said(c.a.framework)).toEqual(['Anew.', 'Fine.']);
  });
});

describe('an export in a process that does not hold the conversation', () => {
  test('keeps what was unread as it began and has been read since', async () => {
    const c = await held(['Seen.']);
    await c.a.say('general', 'Chatter.', { ambient: true });
    const lines = c.elsewhere.history.export('helper');
    await lines.next();
    await c.a.ask('Look.');

    expect((await Array.fromAsync(lines)).join('')).toContain('Chatter.');
  });

  test('fails if the conversation is erased meanwhile', async () => {
    const c = await held();
    const lines = c.elsewhere.history.export('helper');
    await lines.next();
    await c.a.framework.history.eraseConversation('helper', '~main');

    await expect(Array.fromAsync(lines)).rejects.toThrow('not complete');
  });
});

describe('an import', () => {
  const into = { conversation: 'copy' };

  test('gets its conversation from the holder, with no wait for a beat', async () => {
    const c = await held(['Again.'], { store: NO_BEAT });
    await c.a.framework.pin('helper', 'rule', 'Be brief.', 'copy');
    await c.elsewhere.history.import('helper', await exported(c.elsewhere), into);
    await c.a.ask('Well?', into);

    expect(await said(c.a.framework, into)).toEqual(['Hello.', 'Hi.', 'Well?', 'Again.']);
  });

  test('is refused while another process imports into the same conversation', async () => {
    const c = await held();
    const text = await exported(c.elsewhere);
    const reading = new Latch();
    async function* slowly() {
      await reading.wait();
      yield text;
    }
    const first = c.a.framework.history.import('helper', slowly(), into);
    await reading.reached;

    await expect(c.elsewhere.history.import('helper', text, into)).rejects.toThrow('under way');
    reading.release();
    await first;
    expect(await said(c.elsewhere, into)).toEqual(['Hello.', 'Hi.']);
  });
});

describe("a gate's hooks in a process that does not hold the conversation", () => {
  test('write what the running turn hears at its next boundary', async () => {
    const hooks = [];
    const gate = (given) => new EventGate(hooks[hooks.push(given) - 1]);
    const c = await cluster([call('work'), 'Noted.'], { gate });
    const { other } = await c.busy();
    const { addMessage, requestInference } = hooks[c.all.indexOf(other)];
    const placement = { locus: { serverId: 'chat', channelId: 'general' } };
    addMessage('helper', 'The kettle boils.', placement);
    requestInference('helper', 'the kettle', placement);
    await c.settle();
    c.work.release();
    await c.settle();

    expect(c.requests[1].addedText).toContain('The kettle boils.');
    expect(c.drops()).toEqual(['heard']);
  });

  test('arm a self-wake, of which the last stands', async () => {
    const c = await held([skip()]);
    c.elsewhere.gate.armSelfWake('helper', 60, { reason: 'the kettle' });
    c.elsewhere.gate.armSelfWake('helper', 120, { reason: 'the oven' });
    await c.advance(120_000);

    expect(c.requests.slice(1).map(({ addedText }) => addedText.match(/kettle|oven/)[0])).toEqual(['oven']);
  });
});

describe('all processes see', () => {
  const agent = { enableTools: ['sleep', 'tune_out', 'gate_policy'] };
  const own = { conversation: 'own' };

  test('a pause and its end at once, even with no notification', async () => {
    const c = await held([], { fallback: 'Here.', store: NO_BEAT });
    await c.b.ask('Hello.', own);
    c.b.deaf = true;
    await c.a.framework.pause('helper');
    await expect(c.b.ask('Well?', own)).rejects.toMatchObject({ code: 'paused' });
    await c.a.framework.resume('helper');

    expect(await c.b.ask('Well?', own)).toEqual({ text: 'Here.' });
  });

  test('a pause, whose wakes run wherever they wait once it is lifted', async () => {
    const c = await held([], { fallback: 'Here.', agent: { scope: 'channel' }, processes: 3 });
    await c.elsewhere.pause('helper');
    await Promise.all([c.b.say('general', 'Hello?'), c.c.say('random', 'Hello?')]).then(c.settle);
    expect(c.posts()).toEqual([]);
    await c.c.framework.resume('helper').then(c.settle);

    expect(c.posts().sort()).toEqual(['general: Here.', 'random: Here.']);
    expect([c.events('paused').length, c.events('resumed').length]).toEqual([1, 1]);
  });

  test('a sleep, and an operator ending it', async () => {
    const c = await held([call('sleep', { seconds: 600 }), 'Up.'], { agent });
    await c.a.say('general', 'Get some rest.').then(c.settle);
    await expect(c.b.ask('Well?', own)).rejects.toMatchObject({ code: 'asleep' });
    await c.elsewhere.wake('helper');

    expect(await c.b.ask('Well?', own)).toEqual({ text: 'Up.' });
  });

  test('a mute, whose backlog gets one turn', async () => {
    const c = await held(['Nothing new.', 'Caught up.'], { agent });
    await c.a.framework.executeToolCall('helper', 'tune_out', { channelId: '#random', seconds: 60 });
    for (const p of [c.b, c.a, c.b]) await p.say('random', 'A question?');
    await c.a.ask('Anything new?');
    await c.advance(59_999);
    expect([c.requests[1].text.match(/A question/g), c.posts()]).toEqual([null, []]);
    await c.advance(1);

    expect(c.requests[2].text.match(/A question/g)).toHaveLength(3);
    expect(c.posts()).toEqual(['random: Caught up.']);
  });

  test("the agent's own policy", async () => {
    const c = await held(['On it.'], { agent });
    const set = { name: 'mine', match: { text: 'deploy' }, behavior: 'always' };
    await c.a.framework.executeToolCall('helper', 'gate_policy', { set });
    await c.b.say('general', 'Lunch?', { ambient: true });
    await c.b.say('general', 'We deploy now.', { ambient: true }).then(c.settle);

    expect(c.posts()).toEqual(['general: On it.']);
  });

  test('an approval, which is decided once', async () => {
    let paid = 0;
    const refund = tool({
      name: 'refund',
      description: 'Pays.',
      needsApproval: true,
      run: () => `Paid ${++paid}.`,
    });
    const c = await held([call('refund'), skip(), 'Refunded.'], { tools: [refund], processes: 3 });
    await c.b.say('general', 'My money, please.').then(c.settle);
    const [{ id }] = await c.elsewhere.approvals.list();
    const decided = await Promise.allSettled([c.b, c.c].map((p) => p.framework.approvals.approve(id)));
    await c.settle();

    expect(decided.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    await expect(c.elsewhere.approvals.deny(id)).rejects.toThrow('No call is waiting');
    expect([paid, c.posts(), await c.c.framework.approvals.list()]).toEqual([1, ['general: Refunded.'], []]);
  });

  test("the day's tokens, which are one budget", async () => {
    const fallback = { text: 'Here.', usage: { inputTokens: 399, outputTokens: 1 } };
    const c = await cluster([], { fallback, limits: { tokensPerDay: 1000 } });
    for (const p of [c.a, c.b, c.a]) await p.ask('Well?', { conversation: p.name });
    await expect(c.b.ask('Well?', { conversation: 'b' })).rejects.toMatchObject({ code: 'over-budget' });
    await c.advance(24 * HOUR);

    expect(await c.b.ask('Well?', { conversation: 'b' })).toEqual({ text: 'Here.' });
  });
});

describe('a schedule', () => {
  const beat = { name: 'beat', message: 'Look around.', everyMs: HOUR };

  test('that all declare at their start fires once each time, whoever is left', async () => {
    const c = await cluster([], { processes: 3, fallback: skip() });
    await Promise.all(c.all.map((p) => p.framework.schedule('helper', beat)));
    const fired = [];
    for (const end of ['crash', 'stop', undefined]) {
      await c.advance(HOUR);
      fired.push(c.requests.length);
      if (end) await c[c.askers.at(-1)][end]();
    }

    expect(fired).toEqual([1, 2, 3]);
  });

  test('that has fired is not set again by a process that declared it at the same time', async () => {
    const c = await cluster([], { fallback: skip() });
    const once = { name: 'once', message: 'Look around.', at: c.clock.now() + 1000 };
    const late = c.b.hold('before', 'claim');
    const declared = c.b.framework.schedule('helper', once);
    await late.reached;
    await c.a.framework.schedule('helper', once);
    await c.advance(1000);
    await c.a.stop();
    late.release();
    await declared;
    await c.advance(1000);

    expect(c.requests).toHaveLength(1);
  });

  test('is listed, moved and cancelled from anywhere', async () => {
    const c = await held([], { fallback: skip() });
    await c.elsewhere.pin('helper', 'rule', 'Be brief.', 'own');
    const names = async (key) => (await c.elsewhere.schedules('helper', key)).map(({ name }) => name);
    await c.elsewhere.schedule('helper', beat);
    expect(await names()).toEqual(['beat']);
    await c.elsewhere.schedule('helper', { ...beat, conversation: 'own' });
    expect([await names(), await names('own')]).toEqual([[], ['beat']]);

    expect(await c.a.framework.unschedule('helper', 'beat')).toBe(true);
    await c.advance(2 * HOUR);
    expect(c.requests).toHaveLength(1);
  });
});
