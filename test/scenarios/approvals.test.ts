import { tool } from 'earshot';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call, skip, world } from '../harness.js';
import { run, scripting } from '../scripts/rig.js';

const DAY = 24 * 60 * 60_000;
const GONE = 'No call is waiting';

const refund = (euros = 500) => call('refund', { euros });

/** A world with a tool `refund`, which lists its runs in `w.paid`. With `slow` it waits for `w.work`. */
async function shop(script, { own, slow, ...options } = {}) {
  const paid = [];
  const made = tool({
    name: 'refund',
    description: 'Pays money back.',
    input: z.object({ euros: z.number() }),
    needsApproval: true,
    async run({ euros }, { signal }) {
      paid.push(euros);
      if (slow) await w.work.wait(signal);
      return `Paid ${euros}.`;
    },
    ...own,
  });
  const w = await scripting(script, { tools: [made], ...options });
  const pending = () => w.framework.approvals.list();
  const approve = () => w.framework.approvals.approve(w.events('approval:requested')[0].id);
  return Object.assign(w, { paid, pending, approve, last: () => w.requests.at(-1).addedText });
}

/** Ada has asked for a refund in #random, and its call is pending. */
async function asked(rest, options) {
  const w = await shop([refund(), skip(), ...rest], options);
  await w.say('random', 'My money, please.', { context: { order: 7 } }).then(w.idle);
  return w;
}

test('a call is pending at once, others get answers meanwhile, and its outcome is told where it was made', async () => {
  const w = await asked(['Hello.', 'Refunded.']);
  expect(w.last()).toContain('Pending');
  await w.say('general', 'Hi.', { author: 'bob' }).then(w.idle);
  const request = { tool: 'refund', input: { euros: 500 }, askedBy: [{ id: 'ada' }], context: { order: 7 } };
  expect([w.paid, await w.pending()]).toMatchObject([[], [{ ...request, locus: { channelId: 'random' } }]]);
  expect(await w.pending()).toEqual(w.events('approval:requested'));

  expect(await w.approve()).toEqual({ content: [{ type: 'text', text: 'Paid 500.' }], isError: false });
  await w.clock.advance(2 * DAY);
  expect(w.last()).toMatch(/approved.*Paid 500/);
  expect([w.posts(), w.paid, await w.pending()]).toEqual([
    ['general: Hello.', 'random: Refunded.'],
    [500],
    [],
  ]);
});

test('a denial is told with its reason, and is final', async () => {
  const w = await asked(['Sorry.']);
  await w.framework.approvals.deny((await w.pending())[0].id, 'Too much.');
  await w.crash().then(w.idle);

  await expect(w.approve()).rejects.toThrow(GONE);
  expect(w.requests.at(-1).text).toMatch(/denied.*Too much/);
  expect([w.paid, w.posts()]).toEqual([[], ['random: Sorry.']]);
});

test.each(['restart', 'crash'])(
  'the wait survives a %s, and of decisions made at once the first counts',
  async (how) => {
    const w = await asked(['Refunded.']);
    await w[how]();
    const [{ id }] = await w.pending();
    const decisions = await Promise.allSettled([w.approve(), w.approve(), w.framework.approvals.deny(id)]);
    await w.idle();

    expect(decisions.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'rejected']);
    expect([w.paid, w.posts()]).toEqual([[500], ['random: Refunded.']]);
  },
);

test.each([
  ['running', (w) => w.clock.advance(1)],
  ['down', (w) => w.crash({ downMs: 1 }).then(w.idle)],
])('a day without a decision is a denial, with the host %s', async (_, pass) => {
  const w = await asked(['Nobody came.']);
  await w.clock.advance(DAY - 1);
  expect(await w.pending()).toHaveLength(1);
  await pass(w);

  await expect(w.approve()).rejects.toThrow(GONE);
  expect(w.last()).toContain('nobody decided in time');
  expect([w.paid, await w.pending(), w.posts()]).toEqual([[], [], ['random: Nobody came.']]);
});

test.each(['restart', 'crash'])(
  'an approved call that a %s cuts is not run again, and the agent is told',
  async (how) => {
    const w = await asked(['Please check.'], { slow: true });
    w.approve().catch(() => {});
    await w.work.reached;
    await w[how]();
    await expect(w.approve()).rejects.toThrow(GONE);
    await w.clock.advance(6 * 60_000);

    expect(w.last()).toContain('may have taken effect');
    expect([w.paid, w.posts()]).toEqual([[500], ['random: Please check.']]);
  },
);

test('an approved call that hangs is told once, as a time-out', async () => {
  const w = await asked(['It hung.'], { slow: true });
  const approving = w.approve();
  await w.clock.advance(DAY);

  expect(await approving).toMatchObject({ isError: true });
  expect(w.requests.at(-1).text.match(/\[approval].*/g)).toEqual([expect.stringContaining('timed out')]);
});

test('an approval that the store could not take runs nothing, and can be given again', async () => {
  const w = await asked(['Refunded.']);
  w.beforeCommit = () => Promise.reject(new Error('disk full'));
  await expect(w.approve()).rejects.toThrow('disk full');
  w.beforeCommit = undefined;
  await w.settle();
  expect(w.paid).toEqual([]);

  await w.approve().then(w.idle);
  expect(w.paid).toEqual([500]);
});

test('an idempotent call that a crash cuts just after its request asks once', async () => {
  const w = await shop([refund()], { own: { idempotent: true }, fallback: skip() });
  let stored = false;
  w.beforeCommit = (changes) => {
    if (stored) w.die();
    stored = changes.some(({ kind }) => kind === 'approval');
  };
  await w.say('general', 'Go.').then(w.settle);
  w.beforeCommit = undefined;
  await w.crash().then(w.idle);

  expect([w.events('turn:started').length, (await w.pending()).length]).toEqual([2, 1]);
});

test('what runs is what was shown, whatever is done to the copies', async () => {
  const w = await asked([skip()]);
  for (const { input } of [...(await w.pending()), ...w.events('approval:requested')]) input.euros = 1;
  await w.approve();

  expect(w.paid).toEqual([500]);
});

test('an approval is for one call, and permission is asked again when it comes', async () => {
  let allowed = true;
  const w = await asked([refund(), skip(), skip()], { own: { allow: () => allowed } });
  await w.approve().then(w.idle);
  allowed = false;
  const [{ id }] = await w.pending();

  expect([(await w.framework.approvals.approve(id)).isError, w.paid]).toEqual([true, [500]]);
});

test('past the limit of waiting calls one is refused', async () => {
  const w = await shop([refund(1), refund(2), refund(3), skip()], { limits: { approvals: 2 } });
  await w.say('general', 'Go.').then(w.idle);

  expect(w.last()).toContain('2 of your calls are waiting');
  expect([w.paid, (await w.pending()).length]).toEqual([[], 2]);
});

test.each([
  ['false', ({ euros }, { askedBy }) => euros > 500 || askedBy[0].id !== 'ada', [500], 0],
  ['true', async () => true, [], 1],
  ['nothing', () => {}, [], 1],
  ['an error', () => JSON.parse('{'), [], 0],
])('only false from a predicate lets a call run: %s', async (_, needsApproval, paid, waiting) => {
  const w = await asked([], { own: { needsApproval } });

  expect([w.paid, (await w.pending()).length]).toEqual([paid, waiting]);
});

test("a script's call waits too, and the agent is told its outcome", async () => {
  const w = await shop([run('return await tools.refund({ euros: 500 })'), skip(), 'Refunded.']);
  await w.say('random', 'Go.').then(w.idle);
  expect([w.paid, w.last()]).toEqual([[], expect.stringContaining('pending')]);

  await w.approve().then(w.idle);
  expect([w.paid, w.posts()]).toEqual([[500], ['random: Refunded.']]);
});

describe.each([
  ['an operator', [], (w) => w.framework.executeToolCall('helper', 'refund', { euros: 500 })],
  ['a one-off agent', [refund(), 'Asked.'], (w) => w.framework.runEphemeral('helper', 'Refund it.')],
])('the call of %s waits too', (_, script, start) => {
  test.each([
    ['an approval', (w) => w.crash().then(w.approve), [500]],
    ['a time-out', async () => {}, []],
  ])('and the agent never learns of %s', async (_, decide, paid) => {
    const w = await shop(script);
    await start(w);
    expect([w.paid, (await w.pending()).length]).toEqual([[], 1]);
    await decide(w);
    await w.clock.advance(2 * DAY);

    await expect(w.approve()).rejects.toThrow(GONE);
    expect([w.paid, w.events('turn:started')]).toEqual([paid, []]);
  });
});

describe("an agent's needsApproval", () => {
  const server = {
    tools: ['fs__read', 'fs__write'].map((name) => tool({ name, description: name, run: () => name })),
  };

  test.each([
    ['globs', ['*__w*']],
    ['a predicate', ({ tool }, { askedBy }) => tool !== 'fs__read' || askedBy[0].id !== 'ada'],
  ])("covers a server's tools by %s", async (_, needsApproval) => {
    const w = await world([call('fs__read'), call('fs__write')], {
      server,
      agent: { needsApproval },
      fallback: skip(),
    });
    await w.say('general', 'Go.').then(w.idle);
    const pending = await w.framework.approvals.list();

    expect(pending.map(({ tool }) => tool)).toEqual(['fs__write']);
    expect(await w.framework.approvals.approve(pending[0].id)).toMatchObject({
      content: [{ text: 'fs__write' }],
    });
  });

  test("cannot waive a tool's own", async () => {
    const w = await asked([], { agent: { needsApproval: () => false } });

    expect([w.paid, (await w.pending()).length]).toEqual([[], 1]);
  });

  test('is refused if it names a built-in tool', async () => {
    await expect(world([], { agent: { needsApproval: ['channel_publish'] } })).rejects.toThrow(
      'beforePublish',
    );
  });
});
