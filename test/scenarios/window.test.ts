import { tool } from 'earshot';
import * as fc from 'fast-check';
import { estimateTokenCount } from 'tokenx';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call, skip, tries, world } from '../harness.js';

const WINDOW = 4000;

/** About `tokens` tokens of text. */
const words = (tokens) => 'and '.repeat(tokens);
const sizeOf = ({ text, tools }) => estimateTokenCount(text + JSON.stringify(tools));
const largest = (w) => Math.max(...w.requests.map(sizeOf));

const dump = tool({
  name: 'dump',
  description: 'Dumps.',
  input: z.object({ tokens: z.number() }),
  run: ({ tokens }) => `dumped ${words(tokens)}`,
});

const small = (script, options) =>
  world(script, {
    tools: [dump],
    ...options,
    agent: { contextTokens: WINDOW, compaction: false, ...options?.agent },
  });

describe('requests that providers accept', () => {
  test('the prompt and tools keep their bytes, and each request begins with the one before', async () => {
    const w = await world([skip({ wake_in_seconds: 5 }), 'Awake.', 'Noted.', 'Asked.', 'Back.']);
    await w.say('general', 'Hello?');
    await w.clock.advance(5000);
    await w.chat.push('deploy finished').then(w.idle);
    await w.ask('Status?');
    await w.restart({ downMs: 86_400_000 });
    await w.say('random', 'Hello?').then(w.idle);

    expect(w.requests.map(({ continues }) => continues)).toEqual(Array(5).fill(true));
    expect(w.events('context:changed')).toEqual([]);
  });

  test('a changed configuration is announced once', async () => {
    const w = await world([], { fallback: 'Hi.' });
    await w.ask('One');
    await w.restart({ agent: { systemPrompt: 'You are terse.' } });
    for (const text of ['Two', 'Three']) await w.ask(text);

    expect(w.requests.map(({ continues }) => continues)).toEqual([true, false, true]);
    expect(w.events('context:changed')).toMatchObject([{ reason: 'configuration' }]);
  });

  test('blank text, empty responses and empty results leave nothing empty behind', async () => {
    const nothing = tool({ name: 'nothing', description: 'Returns nothing.', run: () => '' });
    const script = [call('nothing', {}, { text: '' }), {}, { text: ' \n' }, { reasoning: 'Hm.' }, 'Hi.'];
    const w = await world(script, { tools: [nothing] });
    for (const content of ['Hello?', '', [], 'half \ud83d']) await w.say('general', content).then(w.idle);

    w.membrane.assertDone();
    expect(w.posts()).toEqual(['general: Hi.']);
  });

  test('calls with odd ids, names and inputs go back in a portable form', async () => {
    const calls = [
      { name: 'no such.tool', id: 'a b:c', input: 'text' },
      { name: 'channel_list', id: 'twice', input: [1] },
      { name: 'channel_list', id: 'twice', input: { half: '\ud83d' } },
    ];
    const w = await world([{ calls }, { calls }, 'Done.']);

    expect(await w.ask('Go.')).toEqual({ text: 'Done.' });
    w.membrane.assertDone();
  });
});

describe('a full window', () => {
  test('moves by half, says so, and is the same after a restart', async () => {
    const w = await small([], { fallback: 'Fine.' });
    while (w.events('context:changed').length === 0) await w.ask(words(200));
    const [before, after] = w.requests.slice(-2).map(({ text }) => text.match(/and /g).length);
    await w.restart();
    await w.ask('Still there?');

    expect(after).toBeLessThan(before * 0.6);
    expect(after).toBeGreaterThan(before * 0.3);
    expect(w.requests.at(-1).continues).toBe(true);
    expect(w.events('context:changed')).toMatchObject([{ reason: 'window' }]);
  });

  test.each([
    ['one round', [{ calls: Array(5).fill({ name: 'dump', input: { tokens: WINDOW / 4 } }) }], '[cut: '],
    ['five rounds', Array(5).fill(call('dump', { tokens: WINDOW / 4 })), 'out of view'],
  ])('five large results in %s are cut, and the question stays', async (_, rounds, mark) => {
    const w = await small([...rounds, 'Done.']);
    await w.say('general', 'What is in the logs?').then(w.idle);

    expect(w.requests.at(-1).text).toMatch(/What is in the logs\?.*dumped/s);
    expect(w.requests.at(-1).text).toContain(mark);
    expect(largest(w)).toBeLessThanOrEqual(WINDOW);
  });

  test('the result of a call that is larger than the window is still shown', async () => {
    const w = await small([call('dump', { tokens: 1, file: words(WINDOW) }), 'Done.']);
    await w.say('general', 'Write it out.').then(w.idle);

    expect(w.requests[1].text).toMatch(/Write it out\..*dumped/s);
    expect(largest(w)).toBeLessThanOrEqual(WINDOW);
  });

  test('the largest round does not push the largest message out of its own turn', async () => {
    const w = await small([call('dump', { tokens: WINDOW }, { text: words(WINDOW) }), 'Done.']);
    await w.say('general', `Read this: ${words(WINDOW)}`).then(w.idle);

    expect(w.requests[1].text).toMatch(/Read this: .*dumped/s);
    expect(largest(w)).toBeLessThanOrEqual(WINDOW);
  });

  test('one message that is too large is cut, and counts as read', async () => {
    const w = await small([call('work'), 'Too long.']);
    await w.say('general', 'Wait for my log.');
    await w.work.reached;
    await w.say('general', `The log: ${words(3 * WINDOW)}`);
    w.work.release();
    await w.idle();

    expect(w.requests[1].addedText).toMatch(/The log: .*\[cut: \d+ more characters/s);
    expect(largest(w)).toBeLessThanOrEqual(WINDOW);
    expect(w.drops()).toEqual(['answered']);
  });

  test('an ambient backlog gets a quarter, newest first, and a notice counts the rest', async () => {
    const w = await small(['Hi.', 'Again.']);
    for (let n = 0; n < 300; n++) await w.say('random', `chatter-${n} ${words(30)}`, { ambient: true });
    for (const text of ['Hello?', 'Again?']) await w.say('general', text).then(w.idle);

    const { addedText } = w.requests[0];
    const shown = addedText.match(/chatter-\d+/g);
    expect(shown).toEqual(shown.map((_, n) => `chatter-${300 - shown.length + n}`));
    expect(addedText).toContain(`${300 - shown.length} earlier messages`);
    expect(estimateTokenCount(addedText)).toBeLessThan(WINDOW / 4);
    expect(w.requests[1].addedText).not.toMatch(/chatter|earlier messages/);
  });

  test('ambient writes that were left out count as read, and keep no question from being heard', async () => {
    const run = () => w.say('general', 'And this?').then(() => 'Waited.');
    const tools = [tool({ name: 'wait', description: 'Lasts until a question has come.', run })];
    const w = await small([call('work'), call('wait'), 'Done.'], { gate: false, tools });
    await w.say('general', 'Work.');
    await w.work.reached;
    for (let n = 0; n < 300; n++) await w.say('random', words(30), { ambient: true });
    w.work.release();
    await w.idle();

    expect(w.outcomes()).toEqual(['spoke']);
    expect(w.drops()).toEqual([...Array(300).fill('heard'), 'answered']);
  });

  test('a flood of ambient wakes is spent by one turn, the left-out ones too', async () => {
    const w = await small([skip()], { gate: false, fallback: { fail: new Error('One turn too many.') } });
    await Promise.all(Array.from({ length: 300 }, () => w.say('random', words(30), { ambient: true })));
    await w.idle();

    expect(w.requests[0].text).toContain('earlier messages');
    expect([w.outcomes(), w.drops()]).toEqual([['silent'], []]);
  });

  test('addressed messages that do not fit wait with their wakes, oldest first', async () => {
    const w = await small([], { fallback: 'Noted.' });
    const names = Array.from({ length: 12 }, (_, n) => `question-${n}`);
    await Promise.all(names.map((name) => w.say('general', `${name} ${words(600)}`)));
    await w.idle();

    expect([...new Set(w.requests.flatMap(({ text }) => text.match(/question-\d+/g)))]).toEqual(names);
    expect(w.requests.at(-1).text).not.toContain('[cut');
    expect(w.drops()).toEqual([]);
  });

  test('failed turns do not push out a message that the model has yet to see', async () => {
    const w = await small(Array(6).fill({ fail: new Error('down') }), { fallback: 'Noted.' });
    const names = Array.from({ length: 8 }, (_, n) => `question-${n}`);
    await Promise.all(names.map((name) => w.say('general', `${name} ${words(600)}`)));
    await w.clock.advance(3600_000);

    expect([...new Set(w.requests.slice(6).flatMap(({ text }) => text.match(/question-\d+/g)))]).toEqual(
      names,
    );
  });

  test("a message that another turn's results pushed out is back for its own turn", async () => {
    const w = await small([
      call('work'),
      call('dump', { tokens: WINDOW }, { text: words(900) }),
      'Done.',
      'Noon.',
    ]);
    await w.say('general', words(1000));
    await w.work.reached;
    await w.say('random', `When is lunch? ${words(1000)}`);
    w.work.release();
    await w.idle();

    expect(w.requests[2].text).not.toContain('When is lunch?');
    expect(w.requests[3].text).toContain('When is lunch?');
    expect(largest(w)).toBeLessThanOrEqual(WINDOW);
  });

  test('a waiting message counts for more than the last round of the turn before its own', async () => {
    const calls = [{ name: 'dump', input: { tokens: WINDOW } }, { name: 'skip_reply' }];
    const w = await small([call('work'), { text: words(WINDOW), calls }, 'Noon.']);
    await w.say('general', 'Work.');
    await w.work.reached;
    await w.say('random', `When is lunch? ${words(WINDOW)}`);
    w.work.release();
    await w.idle();

    expect(w.requests[2].text).toContain('When is lunch?');
  });

  test('a window too small for the prompt is reported with the size that it needs', async () => {
    const w = await world([], { agent: { contextTokens: 100 } });

    await expect(w.ask('Hello?')).rejects.toThrow(/Raise its contextTokens to at least \d+/);
  });
});

test('whatever the sizes, requests fit, extend each other between moves, and show each question in its room', async () => {
  const size = fc.oneof(fc.nat(30), fc.nat(600), fc.nat(5000));
  const message = fc.record({ channel: fc.constantFrom('a', 'b', 'c'), size, ambient: fc.boolean() });
  const round = fc.record({
    kind: fc.constantFrom('text', 'call', 'call', 'skip', 'fail'),
    sizes: fc.tuple(size, size, size),
    meanwhile: fc.array(message, { maxLength: 3 }),
  });
  const bursts = fc.array(fc.tuple(fc.array(message, { maxLength: 8 }), fc.boolean()), {
    minLength: 1,
    maxLength: 4,
  });
  const windows = fc.integer({ min: 2400, max: 7000 });

  const property = fc.property(windows, bursts, fc.array(round), async (contextTokens, bursts, rounds) => {
    const questions = [];
    const answered = [];
    const say = ({ channel, size, ambient }) => {
      const name = ambient ? 'chatter' : `question-${questions.length}.`;
      if (!ambient) questions.push({ name, channel });
      return w.say(channel, `${name} ${words(size)}`, { ambient });
    };
    const play =
      ({ kind, sizes: [prose, input, tokens], meanwhile }) =>
      async ({ text }) => {
        await Promise.all(meanwhile.map(say));
        if (kind === 'fail') return { fail: new Error('down') };
        answered.push({ text, channel: w.events('turn:started').at(-1).locus.channelId });
        if (kind === 'call') return call('dump', { tokens, pad: words(input) }, { text: words(prose) });
        return kind === 'skip' ? skip() : words(prose);
      };
    const fallback = play({ kind: 'text', sizes: [1], meanwhile: [] });
    const options = { channels: ['a', 'b', 'c'], agent: { contextTokens }, fallback };
    const w = await small(rounds.map(play), options);
    for (const [messages, restart] of bursts) {
      await Promise.all(messages.map(say));
      await w.clock.advance(2 * 3600_000);
      if (restart) await w.restart();
    }
    await w.framework.stop();

    expect(w.membrane.violations).toEqual([]);
    expect(largest(w)).toBeLessThanOrEqual(contextTokens);
    expect(w.requests.filter(({ continues }) => !continues).length).toBeLessThanOrEqual(
      w.events('context:changed').length,
    );
    expect(w.requests.length).toBeLessThanOrEqual(rounds.length + questions.length + 1);
    const unseen = ({ name, channel }) =>
      !answered.some((seen) => seen.channel === channel && seen.text.includes(name));
    expect(questions.filter(unseen)).toEqual([]);
  });
  await fc.assert(property, { seed: 7, numRuns: tries(60), endOnFailure: true });
});

test('the short results of very many calls in one round all stay in view', async () => {
  const ping = tool({ name: 'ping', description: 'Answers.', run: () => 'pong' });
  const calls = Array.from({ length: 1200 }, () => ({ name: 'ping', input: {} }));
  const w = await world([{ calls }, 'Done.'], { tools: [ping] });
  await w.ask('Ping a lot.');

  const shown = JSON.stringify(w.requests[1].messages);
  expect(shown.match(/pong/g)).toHaveLength(1200);
});
