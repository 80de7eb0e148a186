import { tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call, publish, skip } from '../harness.js';
import { run, scripting } from '../scripts/rig.js';

const TEXT = 'The key is hunter2.';
const CLEAN = 'The key is ***.';

const redact = ({ text }) => ({ text: text.replace('hunter2', '***') });
const never = () => new Promise(() => {});

/** A world with a send tool. `w.out` is all that left by any route, and `w.seen` what the hook was shown. */
async function checked(script, hook, { sends, ...options } = {}) {
  const [sent, seen] = [[], []];
  const sendMessage = tool({
    name: 'send_message',
    description: 'Sends a message.',
    input: z.object({ text: z.string() }),
    sends: { text: ({ text }) => text, channel: () => 'general', ...sends },
    run: ({ text }) => sent.push(text),
  });
  const beforePublish = (outgoing) => seen.push(outgoing) && hook(outgoing);
  const w = await scripting(script, {
    server: { tools: [sendMessage] },
    fallback: skip(),
    beforePublish,
    ...options,
  });
  const drafts = async () => (await w.framework.executeToolCall('helper', 'drafts', { action: 'list' })).data;
  return Object.assign(w, { seen, drafts, out: () => [...w.chat.texts(), ...sent] });
}

const send = call('send_message', { text: TEXT });
const mention = (w) => w.say('general', 'What is the key?');

describe.each([
  ['plain prose', [TEXT]],
  ['prose after >>>', [`>>>#general ${TEXT}`]],
  ['prose in locus mode', [TEXT], { proseRouting: 'locus' }],
  ['prose in explicit mode', [`>>#general ${TEXT}`], { proseRouting: 'explicit' }],
  ['final prose', [call('echo', {}, { text: 'Hm.' }), TEXT], { proseDelivery: 'final' }],
  ["a whole turn's prose", [TEXT], { proseDelivery: 'turn-end' }],
  ['{{unsent}}', [`>>>#nowhere ${TEXT}`, '>>>#general {{unsent}}']],
  ['channel_publish', [publish({ content: TEXT })]],
  [
    "a draft's resend",
    [`>>>#nowhere ${TEXT}`, call('drafts', { action: 'resend', id: 'd1', channelId: '#general' })],
  ],
  ["sleep's announcement", [call('sleep', { seconds: 60, announcement: TEXT })]],
  ['a send tool', [send]],
  ["a script's post", [run(`await tools.channel_publish({ content: '${TEXT}' })`)]],
  ["a script's send", [run(`await tools.send_message({ text: '${TEXT}' })`)]],
  [
    "an operator's post",
    [],
    {},
    (w) => w.framework.executeToolCall('helper', 'channel_publish', { channelId: '#general', content: TEXT }),
  ],
  ["a one-off agent's send", [send, 'Done.'], {}, (w) => w.framework.runEphemeral('helper', 'Tell them.')],
])('%s', (_, script, agent = {}, start = mention) => {
  test('is shown once, and goes out as it was changed', async () => {
    const w = await checked(script, redact, { agent });
    await start(w).then(w.idle);

    expect(w.seen).toMatchObject([{ agent: 'helper', text: TEXT, destination: { channelId: 'general' } }]);
    expect(w.out()).toEqual([CLEAN]);
  });

  test('is held as a draft, with the reason', async () => {
    const w = await checked(script, () => ({ hold: 'a secret' }), { agent });
    await start(w).then(w.idle);

    expect(w.out()).toEqual([]);
    expect(await w.drafts()).toMatchObject([{ text: TEXT, detail: expect.stringContaining('a secret') }]);
  });
});

describe.each([
  ['a post', TEXT],
  ['a send tool', send],
])('for %s', (_, round) => {
  test.each([
    [undefined, [TEXT]],
    [true, [TEXT]],
    [false, []],
    [{ text: CLEAN, hold: 'both' }, []],
  ])('the verdict %j lets out %j', async (verdict, out) => {
    const w = await checked([round], () => verdict);
    await mention(w).then(w.idle);

    expect([w.out(), w.events('error')]).toEqual([out, []]);
  });

  test('the agent is told that the host held it, and not the server', async () => {
    const w = await checked([round], () => false);
    await mention(w).then(w.idle);
    await mention(w).then(w.idle);

    expect(w.requests.at(-1).text).toContain('draft d1 (stopped by the host)');
    expect(w.requests.at(-1).text).not.toContain('refused');
    expect(w.events('draft:held')).toMatchObject([{ reason: 'withheld', detail: 'the host held it' }]);
  });

  test.each([
    ['throws', () => JSON.parse('{')],
    ['rejects', () => Promise.reject(new Error('down'))],
    ['hangs', never],
    ...[null, 'ok', 0, {}, { text: ' ' }, { text: 5 }].map((value) => [
      `returns ${JSON.stringify(value)}`,
      () => value,
    ]),
  ])('a hook that %s holds the text, and the host and the agent are told', async (_, hook) => {
    const w = await checked([round], hook);
    await mention(w);
    await w.clock.advance(10_000);

    expect([w.out(), await w.drafts()]).toMatchObject([[], [{ text: TEXT }]]);
    expect(w.events('error')).toMatchObject([{ error: { code: 'check-failed' } }]);
    expect(w.requests[1].addedText).toContain('held as draft d1');
  });
});

test.each([
  ['crash', TEXT],
  ['restart', TEXT],
  ['crash', publish({ content: TEXT })],
  ['restart', publish({ content: TEXT })],
])('a check that a %s cuts is made again, and the text is posted once', async (how, round) => {
  const w = await checked([round], never);
  await mention(w).then(w.settle);
  expect([w.seen.length, w.out()]).toEqual([1, []]);
  await w[how]({ beforePublish: redact }).then(w.idle);

  expect([w.out(), await w.drafts()]).toEqual([[CLEAN], []]);
});

test('a send tool whose turn is aborted during the check never runs, even if the hook then passes it', async () => {
  const latch = new Latch();
  const w = await checked([send], () => latch.wait());
  await mention(w);
  await latch.reached.then(() => w.framework.abort('helper'));
  latch.release();
  await w.idle();

  expect([w.out(), w.seen[0].signal.aborted]).toEqual([[], true]);
});

test('the hook sees the whole text once, and what it returns is split and retried', async () => {
  const channels = [{ id: 'general', label: 'general', maxLength: 12 }];
  const w = await checked([TEXT], redact, { channels });
  w.chat.refuseNext({ retryAfterMs: 1000 });
  await mention(w);
  await w.clock.advance(1000);

  expect([w.seen.map(({ text }) => text), w.out()]).toEqual([[TEXT], ['The key is', '***.']]);
});

test('a slow check keeps the order of its channel, and holds up no other', async () => {
  const latch = new Latch();
  const script = [call('echo', {}, { text: 'One.' }), 'Two.\n>>>#random Aside.'];
  const w = await checked(script, ({ text }) => (text === 'One.' ? latch.wait() : true));
  await mention(w).then(w.settle);
  expect(w.out()).toEqual(['Aside.']);

  latch.release();
  await w.idle();
  expect(w.out()).toEqual(['Aside.', 'One.', 'Two.']);
});

test.each([
  [true, ['answered'], 1],
  [false, [], 2],
])(
  'a message is not judged while its answer is checked, and held text is none: %j',
  async (verdict, drops, turns) => {
    const latch = new Latch();
    const script = [call('work'), '>>>#random Yes.'];
    const w = await checked(script, () => latch.wait().then(() => verdict), { limits: { bounces: 0 } });
    await mention(w);
    await w.work.reached.then(() => w.say('random', 'Any news?'));
    await w.settle(w.work.release());
    expect([w.drops(), w.outcomes().length]).toEqual([[], 1]);

    await w.idle(latch.release());
    expect([w.drops(), w.outcomes().length]).toEqual([drops, turns]);
  },
);

test('an agent that insists on held text runs out of bounces', async () => {
  const w = await checked([], () => false, { fallback: TEXT });
  await mention(w).then(w.idle);

  expect([w.out(), w.requests.length]).toEqual([[], 3]);
  expect(w.events('limit:reached')).toMatchObject([{ limit: 'bounces' }]);
});

test('a change that a send tool has no one field for holds the text', async () => {
  const w = await checked([send], redact, { sends: { text: ({ text }) => `${text} [file]` } });
  await mention(w).then(w.idle);

  expect([w.out(), await w.drafts()]).toMatchObject([[], [{ text: `${TEXT} [file]` }]]);
});

test('an approved send is checked too, when it runs', async () => {
  const w = await checked([send], redact, { agent: { needsApproval: ['send_message'] } });
  await mention(w).then(w.idle);
  expect(w.seen).toEqual([]);
  await w.framework.approvals.approve(w.events('approval:requested')[0].id);

  expect(w.out()).toEqual([CLEAN]);
});
