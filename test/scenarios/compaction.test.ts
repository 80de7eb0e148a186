import { tool } from 'earshot';
import { checkRequest, Latch } from 'earshot/testing';
import { estimateTokenCount } from 'tokenx';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { call, world } from '../harness.js';

const WINDOW = 8000;
const PAST = '[summary of the past]';

const words = (tokens) => 'and '.repeat(tokens);
const sizeOf = ({ text, tools }) => estimateTokenCount(text + JSON.stringify(tools));
const dump = tool({
  name: 'dump',
  description: 'Dumps.',
  input: z.object({ tokens: z.number() }),
  run: ({ tokens }) => `dumped ${words(tokens)}`,
});

const notesIn = ({ text }) => [...new Set(text.match(/note-\d+/g))];
/** A summariser that forgets nothing. */
const faithful = (request) => `Noted: ${notesIn(request).join(' ')}`;

async function small(options, script = []) {
  const agent = { contextTokens: WINDOW, ...options?.agent };
  const w = await world(script, { tools: [dump], fallback: 'Ok.', summary: faithful, ...options, agent });
  const notes = [];
  const note = async (tokens = 300) => {
    notes.push(`note-${notes.length}`);
    await w.say('general', `${notes.at(-1)} ${words(tokens)}`).then(w.settle);
  };
  const noteUntil = async (done) => {
    while (!done()) expect(await note().then(() => notes.length)).toBeLessThan(100);
  };
  const compact = () => w.framework.compact('helper');
  return Object.assign(w, { notes, note, noteUntil, compact, last: () => w.requests.at(-1) });
}

describe('as the window fills', () => {
  test('nothing is forgotten, and the cache breaks once per summary', async () => {
    const w = await small();
    await w.noteUntil(() => w.notes.length === 80);

    expect(w.requests.map((request) => notesIn(request).length)).toEqual(w.notes.map((_, n) => n + 1));
    const breaks = w.requests.filter(({ continues }) => !continues);
    expect(w.events('context:changed')).toMatchObject(breaks.map(() => ({ reason: 'compaction' })));
    expect(w.summaries.length - breaks.length).toBeOneOf([0, 1]);
    expect(breaks.length).toBeLessThanOrEqual(10);
    expect(Math.max(...w.membrane.requests.map(sizeOf))).toBeLessThanOrEqual(WINDOW);
  });

  test('a summary is made ahead of need, and outlasts a crash', async () => {
    const w = await small();
    await w.noteUntil(() => w.summaries.length > 0);
    await w.crash();
    await w.note(1);
    expect(w.last()).toMatchObject({ continues: true, text: expect.not.stringContaining(PAST) });
    await w.noteUntil(() => w.last().text.includes(PAST));
    await w.restart();
    await w.note(1);

    expect([w.summaries.length, w.last().continues, notesIn(w.last())]).toEqual([1, true, w.notes]);
  });

  test('no turn waits for a slow summary, which fills the gap when it comes', async () => {
    const hold = new Latch();
    const w = await small({ summary: (request) => ({ text: faithful(request), hold }) });
    await w.noteUntil(() => w.notes.length === 40);
    expect([w.posts().length, w.summaries.length]).toEqual([40, 1]);
    expect(notesIn(w.last())).not.toContain('note-0');
    hold.release();
    for (let n = 0; n < 4; n++) await w.settle().then(() => w.note(1));

    expect(notesIn(w.last())).toEqual(w.notes);
  });

  test('a throw, a time-out, a refusal and a blank summary are reported, and lose nothing', async () => {
    const failures = [
      { fail: new Error('down') },
      { hold: new Latch() },
      { finish: 'refusal', text: 'No' },
      ' ',
    ];
    const w = await small({ summary: [...failures, faithful] });
    await w.noteUntil(() => w.summaries.length > 0);
    await w.note(1);
    expect(w.summaries).toHaveLength(1);
    for (let n = 0; n < 4; n++) await w.clock.advance(3600_000).then(() => w.note(1));
    await w.noteUntil(() => w.last().text.includes(PAST));

    expect(w.events('error').map(({ error }) => error.code)).toEqual(Array(4).fill('compaction-failed'));
    expect(notesIn(w.last())).toEqual(w.notes);
  });

  test('a stop does not wait for a summary, which is made after the restart', async () => {
    const w = await small({ summary: [{ hold: new Latch() }, faithful] });
    await w.noteUntil(() => w.summaries.length > 0);
    await w.restart();
    await w.noteUntil(() => w.last().text.includes(PAST));

    expect([w.summaries[0].signal.aborted, w.events('error'), notesIn(w.last())]).toEqual([
      true,
      [],
      w.notes,
    ]);
  });

  test('a conversation is not unloaded under its summary', async () => {
    const hold = new Latch();
    const w = await small({ summary: { text: 'Slow.', hold }, limits: { idleConversations: 1 } });
    await w.noteUntil(() => w.summaries.length > 0);
    for (const conversation of ['x', 'y']) await w.ask('Hi', { conversation }).then(w.settle);
    hold.release();
    for (const conversation of ['x', 'y']) await w.ask('Hi', { conversation }).then(w.settle);
    await w.noteUntil(() => w.last().text.includes('Slow.'));

    expect(w.summaries).toHaveLength(1);
  });

  test('five large results are cut to fit, and the question stays', async () => {
    const calls = Array(5).fill({ name: 'dump', input: { tokens: WINDOW / 4 } });
    const w = await small({}, [{ calls }, ...calls.map((each) => ({ calls: [each] }))]);
    await w.say('general', 'What is in the logs?').then(w.idle);

    expect(w.requests[1].addedText.match(/\[cut: /g)).toHaveLength(5);
    for (const request of w.requests) expect(request.text).toContain('| What is in the logs?');
    expect(Math.max(...w.membrane.requests.map(sizeOf))).toBeLessThanOrEqual(WINDOW);
    expect(w.posts()).toEqual(['general: Ok.']);
  });

  test('a request for a summary fits the window, wherever large rounds fall', async () => {
    const w = await small({ agent: { compaction: false, contextTokens: 30_000 } }, [
      call('dump', { tokens: 30_000 }, { text: words(30_000) }),
    ]);
    for (const tokens of [1, 11_500]) await w.note(tokens);
    await w.restart({ agent: { contextTokens: 30_000 } });
    await w.compact();

    expect(Math.max(...w.summaries.map(sizeOf))).toBeLessThanOrEqual(30_000 * 0.8);
  });

  test('with compaction off, the window only moves', async () => {
    const w = await small({ agent: { compaction: false } });
    await w.noteUntil(() => w.last()?.text.includes('[earlier history]'));

    expect(w.summaries).toEqual([]);
    await expect(w.compact()).rejects.toThrow(/compaction: false/);
  });
});

describe('framework.compact', () => {
  test('in the middle of a turn keeps its question word for word, and wakes nobody', async () => {
    const w = await small({ summary: 'Done: A.\n[turn] Answer A again.' }, ['A is done.', call('work')]);
    await w.say('general', 'Request A').then(w.idle);
    await w.say('general', 'Request B');
    await w.work.reached;
    expect(await w.compact()).toBe(true);
    w.work.release();
    await w.idle();

    expect(w.last().text).toMatch(/summary of the past.*\| \[turn\] Answer A.*\| Request B.*worked/s);
    expect(w.last().text).not.toContain('Request A');
    expect([w.outcomes(), w.drops()]).toEqual([['spoke', 'spoke'], []]);
  });

  test('asks for nothing when there is nothing new', async () => {
    const w = await small();
    expect(await w.compact()).toBe(false);
    await w.note();

    expect([await w.compact(), await w.compact(), w.summaries.length]).toEqual([true, false, 1]);
  });

  test('rejects when the summary fails, and changes nothing', async () => {
    const w = await small({ summary: { fail: new Error('down') } });
    await w.note();
    await expect(w.compact()).rejects.toThrow(/history is intact.*down/s);
    await w.note();

    expect(w.last().continues).toBe(true);
  });

  test('that had to wait for another summary cuts between rounds all the same', async () => {
    const hold = new Latch();
    const given = [];
    const summarize = async ({ messages }) => given.push(messages) && hold.wait().then(() => 'Past.');
    const w = await small({ agent: { compaction: { summarize } } }, ['Ok.', call('work')]);
    await w.note();
    const first = w.compact();
    await hold.reached.then(() => w.note());
    const second = w.compact();
    await w.settle().then(() => w.work.release());
    await w.idle().then(() => hold.release());
    await Promise.all([first, second]);

    expect(JSON.stringify(given)).toContain('worked');
  });

  test("a host's strategy gets whole rounds and the summary before", async () => {
    const given = [];
    const summarize = async (request) => `Summary ${given.push(request)}.`;
    const w = await small({ agent: { compaction: { summarize } } }, [call('dump', { tokens: 5 })]);
    for (let n = 0; n < 3; n++) await w.note().then(w.compact);

    expect(given.map(({ previous }) => previous)).toEqual([undefined, 'Summary 1.', 'Summary 2.']);
    expect(given[0].messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant']);
    expect(checkRequest({ system: '', tools: [], messages: given[0].messages.slice(0, -1) })).toEqual([]);
    expect([w.summaries, w.last().text]).toEqual([[], expect.stringContaining('Summary 2.')]);
  });
});

describe('pinned notes', () => {
  test('are in every request, through summaries that omit them and an undo', async () => {
    const w = await small({ summary: 'Nothing.' });
    await w.framework.pin('helper', 'safety', 'Never delete mail.');
    await w.note();
    await w.framework.branches.undo('helper');
    for (let n = 0; n < 3; n++) await w.note().then(w.compact);
    await w.restart();
    await w.noteUntil(() => w.summaries.length > 5);

    for (const { text } of w.requests) expect(text.match(/Never delete mail/g)).toHaveLength(1);
  });

  test('can be removed, which keeps the cache', async () => {
    const w = await small();
    await w.framework.pin('helper', 'tone', 'Be brief.').then(() => w.note());
    expect([await w.framework.unpin('helper', 'tone'), await w.framework.unpin('helper', 'tone')]).toEqual([
      true,
      false,
    ]);
    await w.note();

    expect(w.last()).toMatchObject({
      continues: true,
      addedText: expect.stringContaining('No note is pinned'),
    });
  });

  test('are refused when blank or too long', async () => {
    const w = await small();

    await expect(w.framework.pin('helper', 'a', ' ')).rejects.toThrow(/blank/);
    await expect(w.framework.pin('helper', 'a', words(WINDOW / 5))).rejects.toThrow(/a tenth/);
  });

  test('an abort in the second of ten rounds keeps the third from starting', async () => {
    const w = await small({}, [call('dump', { tokens: 1 }), ...Array(9).fill(call('work'))]);
    await w.say('general', 'Go.');
    await w.work.reached.then(w.compact);
    await w.framework.abort('helper');
    await w.clock.advance(3600_000);

    expect([w.requests.length, w.outcomes()]).toEqual([2, ['aborted']]);
  });
});

describe('summaries and branches', () => {
  test('a fork has the summary of its own past, and of nothing later', async () => {
    const w = await small();
    await w
      .note()
      .then(w.compact)
      .then(() => w.note());
    const [{ last }] = await w.framework.branches.list('helper');
    for (let n = 0; n < 2; n++)
      await w
        .note()
        .then(w.compact)
        .then(() => w.note());
    await w.framework.branches.fork('helper', { at: last });
    await w.note();

    expect(notesIn(w.last())).toEqual(['note-0', 'note-1', 'note-6']);
    expect(w.last().text).toContain('Noted: note-0\n');
  });

  test('a fork at the end keeps a summary that is waiting', async () => {
    const w = await small();
    await w.note().then(w.compact);
    await w.framework.branches.fork('helper');
    await w.note();

    expect(w.last().text).toContain(PAST);
  });

  test('a summary that an undo overtook is not used', async () => {
    const hold = new Latch();
    const w = await small({ summary: [{ text: 'Stale.', hold }, faithful] });
    await w.noteUntil(() => w.summaries.length > 0);
    await w.framework.branches.undo('helper', { turns: w.notes.length - 1 });
    hold.release();
    await w.noteUntil(() => w.last().text.includes(PAST));

    expect(w.last().text).not.toContain('Stale.');
  });
});
