import { tool } from 'earshot';
import { Latch } from 'earshot/testing';
import { describe, expect, test } from 'vitest';
import { call } from '../harness.js';
import { cluster, NO_BEAT, until } from './cluster.js';

/** `a` holds the main conversation. */
async function held(script, options) {
  const c = await cluster(['Hi.', ...script], options);
  await c.a.ask('Hello.');
  return c;
}

describe('an ask in a process that does not hold its conversation', () => {
  test('is answered by the holder, in the order of the calls', async () => {
    const echo = ({ addedText }) => addedText.match(/question-\d+/g).at(-1);
    const c = await held([], { fallback: echo, store: NO_BEAT });
    const questions = Array.from({ length: 12 }, (_, n) => `question-${n}`);
    const answers = await Promise.all(questions.map((question) => c.b.ask(question)));

    expect(answers.map(({ text }) => text)).toEqual(questions);
    expect(c.requests.at(-1).text.match(/question-\d+/g)).toEqual(
      questions.flatMap((each) => [each, each]).slice(0, -1),
    );
    expect(new Set(c.askers)).toEqual(new Set(['a']));
  });

  test('with one id in all processes at once has one turn', async () => {
    const c = await cluster(['Once.'], { processes: 3 });
    const answers = await Promise.all(c.all.map((p) => p.ask('Go.', { id: 'q' })));
    answers.push(await c.b.ask('Go.', { id: 'q' }));

    expect([answers, c.requests.length]).toEqual([Array(4).fill({ text: 'Once.' }), 1]);
  });

  test('is what it was when it was made, though its caller goes on to reuse the arguments', async () => {
    const c = await held(['Noted.']);
    const options = { conversation: 'ada' };
    await c.a.framework.unpin('helper', 'nothing', 'ada');
    const content = [{ type: 'text', text: 'My secret.' }];
    const asked = c.b.ask(content, options);
    options.conversation = 'bob';
    content[0].text = 'Something else.';
    await asked;

    expect(c.events('turn:started').at(-1)).toMatchObject({ conversation: 'ada', process: 'a' });
    expect(c.requests.at(-1).text).toContain('My secret.');
  });

  test('leaves no caller behind at the holder if it was sent but not confirmed', async () => {
    const c = await held([call('work')]);
    const sent = c.b.hold('after', 'apply', 'Go.');
    const first = c.b.ask('Go.', { id: 'q' });
    await c.work.reached;
    c.b.disconnect();
    sent.release();
    await expect(first).rejects.toMatchObject({ code: 'store-failed' });
    c.b.reconnect();
    const controller = new AbortController();
    const second = c.b.ask('Go.', { id: 'q', signal: controller.signal });
    await c.settle();
    expect([c.outcomes(), c.runs]).toEqual([['spoke'], ['a']]);
    controller.abort(new Error('Enough.'));

    await expect(second).rejects.toThrow('Enough.');
    await c.settle();
    expect(c.outcomes()).toEqual(['spoke', 'aborted']);
  });

  test('steers the running turn', async () => {
    const c = await held([call('work'), 'Both.']);
    const first = c.a.ask('Go.');
    await c.work.reached;
    const second = c.b.ask('In blue.', { steer: true });
    await c.settle();
    c.work.release();

    expect(await Promise.all([first, second])).toEqual([{ text: 'Both.' }, { text: 'Both.' }]);
  });

  test('ends its turn when its signal aborts', async () => {
    const c = await held([call('work')]);
    const controller = new AbortController();
    const asked = c.b.ask('Go.', { signal: controller.signal });
    await c.work.reached;
    controller.abort(new Error('Enough.'));

    await expect(asked).rejects.toThrow('Enough.');
    await until(() => expect(c.outcomes()).toEqual(['spoke', 'aborted']));
  });

  test('rejects with the code and the cause of a failed turn', async () => {
    const c = await held([{ fail: new Error('No such model.') }]);

    await expect(c.b.ask('Go.')).rejects.toMatchObject({
      code: 'turn-failed',
      message: expect.stringContaining('No such model.'),
    });
  });

  test('is answered where the turn resumes if the holder crashes, and its tool is not run again', async () => {
    const c = await held([call('work'), 'Resumed.']);
    const asked = c.b.ask('Go.');
    await c.work.reached;
    await c.a.crash();

    expect(await asked).toEqual({ text: 'Resumed.' });
    expect([c.runs, c.askers.at(-1)]).toEqual([['a'], 'b']);
    expect(c.requests.at(-1).text.match(/Go\./g)).toHaveLength(1);
  });

  test('goes on with no wait for a beat if the holder stops', async () => {
    const hold = new Latch();
    const c = await held([{ hold }, 'Resumed.'], { store: NO_BEAT });
    const asked = c.b.ask('Go.');
    await hold.reached;
    await c.a.stop();

    expect(await asked).toEqual({ text: 'Resumed.' });
  });

  test('is finished and kept for its id if its caller dies', async () => {
    const c = await held([call('work'), 'Kept.']);
    c.b.ask('Go.', { id: 'q' }).catch(() => {});
    await c.work.reached;
    await c.b.crash();
    await c.settle();
    c.work.release();

    await until(() => expect(c.events('speech')).toMatchObject([{ text: 'Kept.', askId: 'q' }]));
    expect(await c.a.ask('Go.', { id: 'q' })).toEqual({ text: 'Kept.' });
  });

  test('is given up if its caller stops', async () => {
    const c = await held([call('work')]);
    const asked = c.b.ask('Go.').catch(({ code }) => code);
    await c.work.reached;
    await c.b.stop();

    expect(await asked).toBe('not-running');
    await until(() => expect(c.outcomes()).toEqual(['spoke', 'aborted']));
  });

  test('is not taken for a deadlock because a tool of the running turn fetched it', async () => {
    const fetched = new Latch();
    const note = tool({
      name: 'note',
      description: 'Pushes an event.',
      async run() {
        await c.work.wait();
        await c.a.framework.push('helper', { eventId: 'e', content: 'Noted.', tags: ['chat:ambient'] });
        await fetched.wait();
        return 'noted';
      },
    });
    const c = await held([call('note'), 'First.', 'Second.'], { tools: [note], store: NO_BEAT });
    const first = c.a.ask('Take a note.');
    await c.work.reached;
    c.a.deaf = true;
    const sent = c.b.hold('after', 'apply', 'And then?');
    const second = c.b.ask('And then?');
    await sent.reached;
    sent.release();
    c.work.release();
    await fetched.reached;
    fetched.release();

    expect(await Promise.all([first, second])).toEqual([{ text: 'First.' }, { text: 'Second.' }]);
  });
});

describe('a stream in a process that does not hold its conversation', () => {
  test('gives deltas and tool calls as they happen, and then the answer', async () => {
    const c = await held([call('work', {}, { text: ['Look', 'ing.'] }), 'Two.']);
    const events = [];
    for await (const event of c.b.framework.stream('helper', 'Go.')) {
      if (events.push(event) === 3) c.work.release();
    }

    expect(events).toMatchObject([
      { type: 'delta', text: 'Look' },
      { type: 'delta', text: 'ing.' },
      { type: 'tool', status: 'started' },
      { type: 'tool', status: 'finished' },
      { type: 'delta', text: '\n\nTwo.' },
      { type: 'done', text: 'Looking.\n\nTwo.' },
    ]);
  });

  test.each(['crash', 'stop'])("takes back what it had shown at the holder's %s", async (end) => {
    const c = await held([{ text: 'Half', hold: new Latch() }, 'Whole.']);
    const events = [];
    for await (const event of c.b.framework.stream('helper', 'Go.')) {
      if (events.push(event) === 1) await c.a[end]();
    }

    expect(events).toEqual([
      { type: 'delta', text: 'Half' },
      { type: 'retract', text: 'Half' },
      { type: 'delta', text: 'Whole.' },
      { type: 'done', text: 'Whole.' },
    ]);
  });

  test('gets past a call whose input is not JSON', async () => {
    const c = await held([call('channel_list', { limit: 1n }), 'Two.']);
    const events = await Array.fromAsync(c.b.framework.stream('helper', 'Go.'));

    expect(events.map(({ type }) => type)).toEqual(['tool', 'tool', 'delta', 'done']);
  });

  test('ends its turn when its reader leaves', async () => {
    const c = await held([{ text: 'Half', hold: new Latch() }]);
    for await (const _ of c.b.framework.stream('helper', 'Go.')) break;

    await until(() => expect(c.outcomes()).toEqual(['spoke', 'aborted']));
  });
});
