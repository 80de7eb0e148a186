import { tool } from 'earshot';
import { describe, expect, test } from 'vitest';
import { call, world } from '../harness.js';

const REFUSAL = { text: 'I must not', finish: 'refusal' };

/** A provider that refuses any request which shows the poison. */
const strict = ({ text }) => (text.includes('POISON') ? REFUSAL : 'Ok.');
const poisonable = (options, script = []) => world(script, { fallback: strict, ...options });
const talk = async (w, ...texts) => {
  for (const text of texts) await w.say('general', text).then(w.idle);
};

describe('one refused message', () => {
  test('is reported, posts nothing and is not tried again', async () => {
    const w = await poisonable();
    await talk(w, 'POISON');
    await w.clock.advance(3600_000);

    expect(w.events('turn:ended')).toMatchObject([{ outcome: 'refused', unanswered: 1 }]);
    expect([w.posts(), w.events('draft:held'), w.events('branch:changed')]).toEqual([[], [], []]);
  });

  test('becomes a notice at the second refusal, whose message is answered', async () => {
    const w = await poisonable();
    await talk(w, 'Remember this.', 'POISON');
    await w.restart();
    await w.say('random', 'Lunch?').then(w.idle);

    expect([w.posts(), w.drops()]).toEqual([['general: Ok.', 'random: Ok.'], []]);
    expect(w.requests.at(-1).text).toMatch(/Remember this.*Ok\..*Lunch\?.*\[withheld\]/s);
    expect(w.events('branch:changed')).toMatchObject([{ reason: 'refusal' }]);
    expect(await w.framework.branches.list('helper')).toMatchObject([{ parent: 'main' }, { name: 'main' }]);
  });

  test('costs nobody who wrote in the same instant their answer', async () => {
    const w = await poisonable({ channels: ['a', 'b', 'c'] });
    await Promise.all([w.say('a', 'POISON'), w.say('b', 'Lunch?'), w.say('c', 'Tea?')]);
    await w.idle();

    expect([w.posts(), w.drops()]).toEqual([['b: Ok.', 'c: Ok.'], []]);
    expect(w.requests.at(-1).text).toMatch(/Lunch.*Tea/s);
  });

  test('costs the next caller nothing', async () => {
    const w = await poisonable();

    expect(await w.ask('POISON')).toEqual({ text: '', incomplete: 'refused' });
    expect(await w.ask('Lunch?')).toEqual({ text: 'Ok.' });
  });

  test('may be an ambient one', async () => {
    const w = await poisonable();
    await w.say('random', 'POISON', { ambient: true });
    await talk(w, 'Lunch?', 'Anybody?');

    expect([w.outcomes(), w.drops()]).toEqual([['refused', 'refused', 'spoke'], []]);
  });

  test('may be the result of a tool, which is not run again', async () => {
    let runs = 0;
    const tools = [tool({ name: 'read', description: 'Reads.', run: () => `POISON ${++runs}` })];
    const w = await poisonable({ tools }, [call('read')]);
    await talk(w, 'Read it.', 'Lunch?');

    expect([runs, w.posts()]).toEqual([1, ['general: Ok.']]);
    expect(w.requests.at(-1).text).toMatch(/Read it.*Those calls had run/s);
  });

  test('stays out of a summary', async () => {
    const w = await poisonable();
    await talk(w, 'Hello.', 'POISON');
    await w.framework.compact('helper');
    await talk(w, 'Lunch?');
    await w.framework.compact('helper');

    expect(w.summaries.map(({ text }) => text.includes('POISON'))).toEqual([false, false]);
    expect(w.posts()).toHaveLength(2);
  });

  test('is left behind whichever commit a crash comes at', async () => {
    for (let commits = 1, crashed = true; crashed; commits++) {
      const w = await poisonable({ server: { honoursKey: true } });
      await talk(w, 'POISON');
      let left = commits;
      w.beforeCommit = () => left-- === 0 && w.die();
      void w.say('random', 'Lunch?');
      await w.settle();
      crashed = left < 0;
      w.beforeCommit = undefined;
      await w.crash();
      await w.clock.advance(60_000);

      expect([commits, w.posts()]).toEqual([commits, ['random: Ok.']]);
    }
  });
});

describe('autoRewind', () => {
  test('counts only refusals in a row', async () => {
    const w = await world([REFUSAL, 'Ok.', REFUSAL, 'Ok.']);
    await talk(w, 'One', 'Two', 'Three', 'Four');

    expect([w.posts().length, w.events('branch:changed')]).toEqual([2, []]);
  });

  test('at 1 takes the message out at once', async () => {
    const w = await poisonable({ agent: { autoRewind: 1 } });
    await talk(w, 'POISON', 'Lunch?');

    expect(w.outcomes()).toEqual(['refused', 'spoke']);
  });

  test('at 3 gives both bystanders their turn', async () => {
    const w = await poisonable({ agent: { autoRewind: 3 } });
    await talk(w, 'POISON', 'Lunch?');
    expect(w.outcomes()).toEqual(['refused', 'refused']);
    await w.restart();
    await w.say('random', 'Tea?').then(w.idle);

    expect([w.posts().sort(), w.drops()]).toEqual([['general: Ok.', 'random: Ok.'], []]);
  });

  test('can be turned off', async () => {
    const w = await poisonable({ agent: { autoRewind: false } });
    await talk(w, 'POISON', 'Lunch?', 'Tea?');

    expect([w.outcomes(), w.events('branch:changed')]).toEqual([Array(3).fill('refused'), []]);
  });
});

describe.each([1, 2, 3])('refusals that go on, with autoRewind at %i', (autoRewind) => {
  const agent = { autoRewind };

  test('cost three requests a message at most', async () => {
    const w = await world([], { agent, fallback: REFUSAL });
    await talk(w, ...Array(12).fill('Hello?'));
    await w.clock.advance(86_400_000);

    expect(w.requests.length).toBeLessThanOrEqual(3 * 12);
    expect(w.posts()).toEqual([]);
  });

  test.each([2, 3, 4, 7])('do not let %i refused messages wipe the memory', async (count) => {
    const w = await poisonable({ agent });
    await talk(w, 'Remember this.', ...Array(count).fill('POISON'), 'One?', 'Two?', 'Three?');

    expect(w.outcomes().at(-1)).toBe('spoke');
    expect(w.requests.at(-1).text).toContain('Remember this.');
  });

  test('end when the cause lies in history that was once accepted, and pins stay', async () => {
    const w = await poisonable({ agent }, ['Fine.']);
    await w.framework.pin('helper', 'tone', 'Be brief.');
    await talk(w, 'POISON', ...Array(7).fill('Hello?'));
    await w.framework.compact('helper');

    expect(w.outcomes().at(-1)).toBe('spoke');
    expect(w.requests.at(-1).text).toContain('Be brief.');
    expect(w.summaries[0].text).not.toContain('POISON');
  });
});
