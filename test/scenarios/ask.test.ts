import { MembraneError, tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { expect, test } from 'vitest';
import { call, skip, world } from '../harness.js';

const failureOf = (asking) => asking.then(({ text }) => `answered: ${text}`).catch((error) => error.code);

test('an ask resolves with the prose of all its rounds, and posts none of it', async () => {
  const w = await world([call('channel_list', {}, { text: 'Looking.' }), 'Two.'], {
    agent: { home: 'general' },
  });

  expect(await w.ask('How many rooms?')).toEqual({ text: 'Looking.\n\nTwo.' });
  expect(w.posts()).toEqual([]);
  expect(w.events('turn:started')[0].locus).toBeUndefined();
});

test.each([
  [skip({}, { text: 'Private.' }), { text: '' }],
  [
    { text: 'Well', finish: 'refusal' },
    { text: '', incomplete: 'refused' },
  ],
])('an ask that gets no answer says so', async (round, answer) => {
  expect(await (await world([round])).ask('Hi.')).toEqual(answer);
});

test("an ask is read neither by a channel's turn nor by another ask's", async () => {
  const w = await world([call('work'), 'Done.', 'One.', 'Two.']);
  await w.say('general', 'Go.');
  await w.work.reached;
  const answers = Promise.all([w.ask('first?'), w.ask('second?')]);
  await w.settle();
  w.work.release();

  expect(await answers).toEqual([{ text: 'One.' }, { text: 'Two.' }]);
  expect(w.requests[1].text).not.toContain('first?');
  expect(w.requests[2].text).not.toContain('second?');
  expect(w.posts()).toEqual(['general: Done.']);
});

test.each([
  [['Both.'], 'Both.', ['heard']],
  [[skip(), 'Mine.'], 'Mine.', []],
])(
  'a steering ask gets the prose written after it was read, or else its own turn',
  async (rest, text, drops) => {
    const w = await world([call('work', {}, { text: 'Looking.' }), ...rest]);
    void w.ask('This?');
    await w.work.reached;
    const steering = w.ask('And that?', { steer: true });
    await w.settle();
    w.work.release();

    expect(await steering).toEqual({ text });
    expect(w.requests[1].addedText).toContain('And that?');
    expect(w.drops()).toEqual(drops);
  },
);

test('a repeated id joins the first call or gets its answer, after a restart too', async () => {
  const w = await world(['Once.', 'For bob.']);
  const again = () => w.ask('Hi.', { id: 'q1' });

  expect(await Promise.all([again(), again()])).toEqual([{ text: 'Once.' }, { text: 'Once.' }]);
  await w.restart();
  expect(await again()).toEqual({ text: 'Once.' });
  expect(await w.ask('Hi.', { id: 'q1', conversation: 'bob' })).toEqual({ text: 'For bob.' });
});

test('a turn whose caller died finishes, and its prose is kept and emitted', async () => {
  const w = await world([call('work'), 'Done.']);
  void w.ask('Go.', { id: 'q1' });
  await w.work.reached;
  await w.crash();
  await w.idle();

  expect(w.events('speech')).toMatchObject([{ text: 'Done.', askId: 'q1' }]);
  expect(await w.ask('Go.', { id: 'q1' })).toEqual({ text: 'Done.' });
});

test('an aborted ask rejects, whether it runs or waits, and leaves no wake', async () => {
  const w = await world([{ hold: new Latch() }, 'Hello.']);
  const controller = new AbortController();
  const asks = ['running', 'waiting'].map((text) => w.ask(text, { signal: controller.signal }).catch(String));
  await w.settle();
  controller.abort('gone');

  expect(await Promise.all(asks)).toEqual(['gone', 'gone']);
  expect(w.requests[0].signal.aborted).toBe(true);
  await w.restart({ downMs: 600_000 });
  expect(await w.ask('Hi.')).toEqual({ text: 'Hello.' });
  expect(w.requests[1].text).not.toContain('| waiting');
  expect(w.outcomes()[0]).toBe('aborted');
});

test('a caller who aborts and at once asks again with the same id is answered', async () => {
  const w = await world([call('work'), 'Done.']);
  const controller = new AbortController();
  w.ask('Go.', { id: 'q1', signal: controller.signal }).catch(() => {});
  await w.work.reached;
  await w.settle();
  controller.abort();

  expect(await failureOf(w.ask('Go.', { id: 'q1' }))).toBe('answered: Done.');
});

test('one of two joined callers can leave without harm to the other', async () => {
  const w = await world([call('work'), 'Done.']);
  const controller = new AbortController();
  w.ask('Go.', { id: 'q1', signal: controller.signal }).catch(() => {});
  const staying = w.ask('Go.', { id: 'q1' });
  await w.work.reached;
  controller.abort();
  w.work.release();

  expect(await staying).toEqual({ text: 'Done.' });
});

test('an ask whose turn fails rejects, and is not tried again', async () => {
  const w = await world([{ fail: new Error('bad request') }]);

  await expect(w.ask('Hi.')).rejects.toThrow('bad request');
  await w.clock.advance(3_600_000);
  expect(w.outcomes()).toEqual(['failed']);
});

test('a paused agent refuses an ask at once, but for a try every five minutes', async () => {
  const w = await world([{ fail: new MembraneError('no credit', { permanent: true }) }, 'Back.']);

  expect(await failureOf(w.ask('Hi.'))).toBe('turn-failed');
  expect(await failureOf(w.ask('Hi.', { conversation: 'bob' }))).toBe('paused');
  await w.clock.advance(300_000);
  expect(await w.ask('Hi.')).toEqual({ text: 'Back.' });
});

test('a tool that asks its own conversation is refused, and one that asks another is answered', async () => {
  const run = async () => [
    await failureOf(w.ask('Me?')),
    await failureOf(w.ask('You?', { conversation: 'b' })),
  ];
  const w = await world([call('consult'), 'Yes.', 'Done.'], {
    tools: [tool({ name: 'consult', description: '', run })],
  });
  await w.ask('Go.');

  expect(w.requests[2].addedText).toContain('["deadlock","answered: Yes."]');
});

test('an ask that stop rejected is not answered after the restart, even if its tool would not end', async () => {
  const stubborn = tool({ name: 'stubborn', description: '', run: () => new Promise(() => {}) });
  const w = await world([call('stubborn')], { tools: [stubborn], fallback: 'Too late.' });
  const asking = failureOf(w.ask('Go.'));
  await w.settle();
  await Promise.all([w.restart(), w.clock.advance(2000)]);
  await w.idle();

  expect(await asking).toBe('not-running');
  expect(w.requests).toHaveLength(1);
  expect(w.outcomes()).toEqual(['aborted']);
});

test('a steering ask is rejected if an undo takes it away before it has an answer', async () => {
  const hold = new Latch();
  const w = await world([call('work'), { text: 'Never finished.', hold }], {
    fallback: 'Without reading it.',
  });
  w.ask('This?').catch(() => {});
  await w.work.reached;
  const steering = w.ask('And that?', { steer: true }).catch((error) => error);
  await w.settle();
  w.work.release();
  await hold.reached;
  const undoing = w.framework.branches.undo('helper');
  await w.settle();
  await w.framework.abort('helper');
  await undoing;

  expect(await steering).toMatchObject({ code: 'aborted', message: expect.stringContaining('branch') });
  await w.idle();
  expect(w.requests).toHaveLength(2);
});
