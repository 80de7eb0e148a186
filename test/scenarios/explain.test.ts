import { text as readAll } from 'node:stream/consumers';
import { MembraneError } from 'earshot';
import { describe, expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const M = { messageId: 'm1' };
const BOT = { author: 'robot', tags: ['chat:addressed', 'chat:from-bot'] };
const only = (behavior) => ({ gate: { policies: [{ name: 'calm', match: {}, behavior }] } });

/** The newest version's account, with the summary and its first line. */
async function why(w, which = M) {
  const { summary, versions } = await w.framework.explain('helper', which);
  return { ...versions.at(-1), summary, headline: summary.split('\n')[0] };
}

async function asked(script, options) {
  const w = await world(script, options);
  await w.say('general', 'A question?', M);
  await w.settle();
  await w.idle();
  return w;
}

describe('what came of a message', () => {
  test('an answer is traced from the policy to the post, after a crash too', async () => {
    const w = await asked(['An answer.', 'Another.'], only('always'));
    await w.say('general', 'And this?').then(w.idle);
    await w.crash();
    const [{ turn }] = w.events('turn:started');
    const at = new Date(w.clock.now()).toISOString().replace('.000', '');

    const account = await why(w);
    expect(account).toMatchObject({
      conversation: '~main',
      verdict: { trigger: true, policy: 'calm' },
      read: { position: 1, turn, leftOut: false },
      request: { turn, round: 1, returned: true },
      wake: { kind: 'spent', turn },
      replies: [{ kind: 'said', text: 'An answer.', messageId: w.chat.posts[0].messageId }],
    });
    expect(account.summary.split('\n')).toEqual([
      'Answered.',
      `The message "A question?" from "ada" in #general came at ${at}. The policy "calm" gave it a wake.`,
      `It was read at ${at} (row 1), and carried by request 1 of turn ${turn}.`,
      `The agent said "An answer." in #general at ${at}.`,
      `Its wake was spent by turn ${turn}.`,
    ]);
  });

  test.each([
    ['a skip', skip({ reason: 'not for me' }), 'the agent chose not to reply', 'because "not for me"'],
    ['an empty response', {}, 'the agent sent nothing', 'carried by a request of turn'],
    ['a refusal', { finish: 'refusal' }, 'its turn was cut short', 'the provider refused'],
    ['words elsewhere', '>>>#random Over here.', 'the agent spoke elsewhere', 'in "chat:random"'],
  ])('%s is told, and a later answer to somebody else is not', async (_, round, headline, detail) => {
    const w = await asked([round, 'For Bo.']);
    await w.say('general', 'Mine?', { author: 'bo' }).then(w.idle);
    const account = await why(w);
    expect(account.headline).toContain(headline);
    expect(account.summary).toContain(detail);
    expect(account.summary).not.toContain('For Bo.');
  });

  test('a reply is followed on its way, into a draft, and out of it', async () => {
    const w = await world(['An answer.', skip()]);
    w.chat.refuseNext({ hold: w.work, reason: 'no permission' });
    await w.say('general', 'A question?', M).then(w.settle);
    await w.work.reached;
    expect((await why(w)).replies).toMatchObject([{ kind: 'sending', text: 'An answer.' }]);

    w.work.release();
    await w.idle();
    expect(await why(w)).toMatchObject({
      headline: 'Not answered: the reply is held as a draft.',
      replies: [
        { kind: 'draft', draft: 'd1', reason: 'refused', detail: expect.stringContaining('no permission') },
      ],
    });

    await w.framework.executeToolCall('helper', 'drafts', { action: 'discard', id: 'd1' });
    expect(await why(w)).toMatchObject({
      headline: 'The agent wrote a reply that its turn did not send.',
      replies: [{ kind: 'unsent', text: 'An answer.' }],
    });
  });

  test('a running turn, its abort, and a wake behind it', async () => {
    const w = await world([call('work')], { fallback: 'Noted.' });
    await w.say('general', 'A question?', M);
    await w.work.reached;
    await w.say('random', 'Me too?', { messageId: 'm2' });
    expect(await why(w)).toMatchObject({
      wake: { kind: 'running' },
      replies: [{ kind: 'called', tool: 'work' }],
    });
    expect((await why(w, { messageId: 'm2' })).wake).toMatchObject({ holds: [{ by: 'turn' }] });

    await w.framework.abort('helper').then(w.idle);
    expect((await why(w)).wake).toMatchObject({ kind: 'spent', cutShort: 'aborted' });
  });

  test.each([
    ['general', 'dropped', ['Done.']],
    ['random', 'spent', ['Done.', 'Yours.']],
  ])('one heard in the middle of a turn, from #%s, has its wake %s', async (channel, kind, said) => {
    const w = await world([call('work', {}, { text: 'One moment.' }), 'Done.'], { fallback: 'Yours.' });
    await w.say('general', 'Work.');
    await w.work.reached;
    await w.say(channel, 'And this?', M);
    w.work.release();
    await w.idle();

    const account = await why(w);
    expect(account).toMatchObject({ headline: 'Answered.', request: { round: 2 }, wake: { kind } });
    expect(account.replies.map(({ text }) => text)).toEqual(said);
  });

  test('an ambient one waits unread, and is then read or left out of the backlog', async () => {
    const w = await world(['Yes.'], { agent: { contextTokens: 8000, compaction: false } });
    for (let n = 0; n < 60; n++)
      await w.say('general', 'word '.repeat(100), { ambient: true, messageId: `m${n}` });
    expect(await why(w)).toMatchObject({
      verdict: { policy: 'ambient' },
      wake: { kind: 'none' },
      replies: [],
    });
    expect((await why(w)).summary).toContain('It is unread');

    await w.say('general', 'A question?').then(w.idle);
    expect(await why(w)).toMatchObject({ read: { leftOut: true }, replies: [] });
    expect((await why(w)).summary).toContain('left out of a long backlog');
    expect((await why(w, { messageId: 'm59' })).headline).toBe('Read, but it did not wake the agent.');
  });

  test('each version of an edited message has its account', async () => {
    const w = await world(['First.', skip()]);
    for (const [eventId, initial] of [['e1', true], ['e2']])
      await w
        .say('general', `Text ${eventId}`, { ...M, eventId, coalesce: { key: 'm1', initial } })
        .then(w.idle);
    const { versions, summary } = await w.framework.explain('helper', M);
    expect(versions.map(({ text, replies }) => [text, replies[0].kind])).toEqual([
      ['Text e1', 'said'],
      ['Text e2', 'skipped'],
    ]);
    expect(summary).toContain('Version 2 of 2. Not answered');
  });

  test('one that a fork left behind names its branch', async () => {
    const w = await world(['Zero.', 'An answer.']);
    await w.say('general', 'Earlier.').then(w.idle);
    await w.say('general', 'A question?', M).then(w.idle);
    await w.framework.branches.undo('helper');
    expect(await why(w)).toMatchObject({
      read: { otherBranch: 'main' },
      replies: [{ text: 'An answer.', otherBranch: true }],
    });
  });

  test('an import has the answer, and says that it lacks the wake', async () => {
    const w = await world(['An answer.'], { channels: [{ id: 'general', label: 'general', showIds: true }] });
    await w.say('general', 'A question?', { ...M, eventId: 'e', coalesce: { key: 'm1' } }).then(w.idle);
    await w.framework.history.import('helper', await readAll(w.framework.history.export('helper')), {
      conversation: 'copy',
    });
    expect(await why(w, { ...M, conversation: 'copy' })).toMatchObject({
      headline: 'Answered.',
      wake: { kind: 'unrecorded' },
    });
    await expect(why(w)).rejects.toThrow(/Several messages.*"copy"/);
  });
});

describe('what holds a wake', () => {
  const agent = (limits) => ({ agent: { limits, enableTools: ['sleep', 'tune_out'] } });
  const before = (w) => w.say('general', 'Before.', BOT).then(w.idle);

  test.each([
    ['debounce', only({ debounce: 5000 }), () => {}, 5000],
    ['delay', only({ rate_limit: { max: 1, perMs: 9000 } }), before, 9000],
    ['pause', {}, (w) => w.framework.pause('helper'), undefined],
    ['sleep', agent(), (w) => w.framework.executeToolCall('helper', 'sleep', { seconds: 60 }), 60_000],
    [
      'mute',
      agent(),
      (w) => w.framework.executeToolCall('helper', 'tune_out', { channelId: '#general' }),
      undefined,
    ],
    ['budget', agent({ tokensPerDay: 1 }), before, expect.any(Number)],
    ['botTurns', agent({ botTurns: 1 }), before, undefined],
    ['unpromptedTurns', agent({ unpromptedTurns: 1 }), before, 3_600_000],
  ])('%s', async (by, options, prepare, ms) => {
    const w = await world([], { fallback: 'Noted.', ...options });
    await prepare(w);
    await w.say('general', 'A question?', { ...M, ...BOT }).then(w.idle);
    await w.restart();

    const { wake, headline } = await why(w);
    expect(headline).toBe('Not answered yet: it is waiting for a turn.');
    expect(wake.holds.map(({ by, until }) => [by, until && until - w.clock.now()])).toEqual([[by, ms]]);
  });

  test.each([
    ['an ambient one', 'random', true, 'heard', 'Heard in another turn, so it gets none of its own.'],
    ['an answered one', 'general', false, 'answered', 'Answered.'],
    [
      'one that still needs a reply',
      'random',
      false,
      undefined,
      'Not answered yet: it is waiting for a turn.',
    ],
  ])(
    '%s that another turn has read is told what its debounce ends in',
    async (_, channel, ambient, reason, line) => {
      const policies = [{ name: 'calm', match: { text: 'later' }, behavior: { debounce: 5000 } }];
      const w = await world([], { fallback: 'Noted.', gate: { policies } });
      await w.say(channel, 'For later.', { ...M, ambient }).then(w.idle);
      await w.say('general', 'For now.').then(w.idle);

      const { wake, headline, summary } = await why(w);
      expect([wake.kind, wake.willDrop, headline]).toEqual(['kept', reason, line]);
      expect(summary.includes('will be dropped')).toBe(reason !== undefined);
      await w.clock.advance(5000).then(w.idle);
      expect((await why(w)).wake).toMatchObject(reason ? { kind: 'dropped', reason } : { kind: 'spent' });
    },
  );

  test('a limit that the host has taken away holds nothing', async () => {
    const w = await world([], { fallback: 'Noted.', ...agent({ botTurns: 1 }) });
    await before(w);
    await w.framework.pause('helper');
    await w.say('general', 'A question?', { ...M, ...BOT });
    expect((await why(w)).wake.holds).toMatchObject([{ by: 'pause' }, { by: 'botTurns' }]);
    await w.restart(agent({}));
    expect((await why(w)).wake.holds).toMatchObject([{ by: 'pause' }]);
  });

  test('a failed turn backs off, and the next one carries the message', async () => {
    const w = await asked([{ fail: new Error('overloaded') }, 'An answer.']);
    expect(await why(w)).toMatchObject({
      request: { returned: false },
      wake: { holds: [{ by: 'back-off', until: w.clock.now() + 1000, cause: 'overloaded' }] },
      summary: expect.stringContaining('which has had no response'),
    });
    await w.clock.advance(1000).then(w.idle);
    const { turn } = w.events('turn:started')[1];
    expect(await why(w)).toMatchObject({ headline: 'Answered.', request: { turn, returned: true } });
  });

  test('a bad key pauses the agent', async () => {
    const w = await asked([{ fail: new MembraneError('bad key', { permanent: true }) }]);
    expect((await why(w)).wake.holds).toEqual([{ by: 'failures', cause: 'bad key' }]);
  });
});

describe('finding it', () => {
  test('a private channel, an ask and a push are found by their own ids, or by the history', async () => {
    const w = await world(['Privately.', 'To you.', 'Pushed.'], {
      channels: [{ id: 'dm', label: 'dm', private: true }],
    });
    await w.say('dm', 'Psst.', M).then(w.idle);
    await w.ask('Hello?', { id: 'a1', conversation: 'customer' });
    await w.framework.push('helper', { eventId: 'p1', content: 'Disk full.' }).then(w.idle);

    for (const [messageId, conversation, text] of [
      ['m1', '~["chat","dm"]', 'Privately.'],
      ['a1', 'customer', 'To you.'],
      ['p1', '~main', 'Pushed.'],
    ]) {
      const account = await why(w, { messageId });
      expect(account).toMatchObject({ conversation, headline: 'Answered.', replies: [{ text }] });
      const [{ id }] = (await w.framework.history.list('helper', { conversation })).items;
      for (const each of [id, id.slice(1)]) expect(await why(w, { id: each, conversation })).toEqual(account);
    }
    expect(await w.framework.history.eraseMessage('helper', { messageId: 'p1' })).toBe(false);
  });

  test('an id that two channels have needs its channel', async () => {
    const w = await asked(['One.', 'Two.']);
    await w.say('random', 'The same id.', M).then(w.idle);
    await expect(why(w)).rejects.toThrow(/"general".*"random".*Give its channel/);
    expect((await why(w, { ...M, channelId: 'random' })).replies).toMatchObject([{ text: 'Two.' }]);
  });

  test('for one that it does not have, it says what can cause that, and who has it', async () => {
    const agents = [
      { name: 'helper', systemPrompt: 'You help.', channels: ['random'] },
      { name: 'scribe', systemPrompt: 'You write.' },
    ];
    const w = await asked(['Noted.'], { agents });
    const { found, versions, summary } = await w.framework.explain('helper', M);
    expect([found, versions]).toEqual([false, []]);
    expect(summary).toMatch(/^Not found.*"scribe\/~main".*does not hear that channel.*erased/s);
  });

  test('an id from the history that is given in the wrong way is told the right one', async () => {
    const w = await world(['To you.']);
    await w.ask('Hello?', { conversation: 'customer' });
    const [{ id }] = (await w.framework.history.list('helper', { conversation: 'customer' })).items;

    expect((await why(w, { messageId: id })).summary).toContain('one from the history');
    const { summary } = await why(w, { id });
    expect(summary).toContain('It is in another conversation');
    expect(summary).not.toContain('never reached the host');
  });

  test.each([
    ['nobody', M, 'unknown-agent'],
    ['helper', undefined, 'invalid-input'],
    ['helper', { messageId: 1 }, 'invalid-input'],
    ['helper', { ...M, id: 'x' }, 'invalid-input'],
    ['helper', { id: 'x', conversation: '~import x' }, 'invalid-input'],
  ])('refuses %s %j', async (agent, which, code) => {
    await expect((await world()).framework.explain(agent, which)).rejects.toMatchObject({ code });
  });
});
