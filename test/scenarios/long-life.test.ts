import { tool } from 'earshot';
import * as fc from 'fast-check';
import { estimateTokenCount } from 'tokenx';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { call, tries, world } from '../harness.js';

const words = (tokens) => 'and '.repeat(tokens);
const notesIn = ({ text }) => [...new Set(text.match(/note-\d+/g))].sort();
const sizeOf = ({ text, tools }) => estimateTokenCount(text + JSON.stringify(tools));
const dump = tool({
  name: 'dump',
  description: 'Dumps.',
  input: z.object({ tokens: z.number() }),
  run: ({ tokens }) => `dumped ${words(tokens)}`,
});

const size = fc.oneof(fc.nat(30), fc.nat(900), fc.nat(4000));
const kind = (name, fields = {}) => fc.record({ kind: fc.constant(name), ...fields });
const step = fc.oneof(
  { weight: 8, arbitrary: kind('say', { size, calls: fc.array(fc.tuple(size, size), { maxLength: 2 }) }) },
  ...['fork', 'switch', 'undo'].map((name) => kind(name, { pick: fc.nat() })),
  ...['compact', 'restart', 'crash', 'failSummary'].map((name) => kind(name)),
);

test('through forks, switches, undos, summaries and crashes, a branch knows its own past and no other', async () => {
  const steps = fc.array(step, { minLength: 10, maxLength: 40, size: 'max' });
  const property = fc.property(
    fc.integer({ min: 5000, max: 12_000 }),
    steps,
    async (contextTokens, steps) => {
      let failing = 0;
      const summary = (request) => (failing && failing-- ? ' ' : `Noted: ${notesIn(request).join(' ')}`);
      const w = await world([], { tools: [dump], agent: { contextTokens }, summary, fallback: 'Ok.' });
      await w.framework.pin('helper', 'rule', 'Stay kind.');
      /** Each branch's turns, as the note that it read and its last row. */
      const model = new Map([['main', []]]);
      let turns = model.get('main');
      let said = 0;
      const branches = () => w.framework.branches;
      const enter = ({ name }, kept) => {
        turns = kept;
        model.set(name, kept);
      };
      const play = {
        async say({ size, calls }) {
          const note = `note-${said++}`;
          w.membrane.add(...calls.map(([prose, tokens]) => call('dump', { tokens, pad: words(prose) })));
          await w.say('general', `${note} ${words(size)}`);
          await w.clock.advance(600_000);
          turns.push({ note, last: (await branches().list('helper'))[0].last });
          expect(turns.map(({ note }) => note)).toEqual(expect.arrayContaining(notesIn(w.requests.at(-1))));
          expect(notesIn(w.requests.at(-1 - calls.length))).toContain(note);
        },
        async fork({ pick }) {
          const kept = turns.slice(0, pick % (turns.length + 1));
          enter(await branches().fork('helper', { at: kept.at(-1)?.last ?? 0 }), kept);
        },
        async switch({ pick }) {
          const [name, kept] = [...model][pick % model.size];
          enter(await branches().switch('helper', name), kept);
        },
        async undo() {
          if (turns.length > 0) enter(await branches().undo('helper'), turns.slice(0, -1));
        },
        compact: () =>
          w.framework.compact('helper').catch(({ code }) => expect(code).toBe('compaction-failed')),
        restart: () => w.restart(),
        crash: () => w.crash(),
        failSummary: () => failing++,
      };
      for (const each of steps) await play[each.kind](each);
      failing = 0;
      for (const name of model.keys()) {
        enter(await branches().switch('helper', name), model.get(name));
        await w.framework.compact('helper');
        await play.say({ size: 1, calls: [] });
        expect(notesIn(w.requests.at(-1))).toEqual(turns.map(({ note }) => note).sort());
      }
      await w.framework.stop();

      expect([w.membrane.violations, w.drops(), w.posts().length]).toEqual([[], [], said]);
      expect(Math.max(...w.membrane.requests.map(sizeOf))).toBeLessThanOrEqual(contextTokens);
      expect(w.requests.filter(({ text }) => !text.includes('Stay kind.'))).toEqual([]);
      const breaks = w.requests.filter(({ continues }) => !continues);
      expect(breaks.length).toBeLessThanOrEqual(w.events('context:changed').length);
    },
  );
  await fc.assert(property, { seed: 5, numRuns: tries(20), endOnFailure: true });
});

test('whatever is refused and wherever, the tries are bounded, the past stays and the agent speaks again', async () => {
  const message = fc.record({
    channel: fc.constantFrom('a', 'b', 'c'),
    poison: fc.boolean(),
    ambient: fc.boolean(),
  });
  const bursts = fc.array(fc.tuple(fc.array(message, { maxLength: 4 }), fc.boolean()), { maxLength: 6 });
  const property = fc.property(fc.integer({ min: 1, max: 3 }), bursts, async (autoRewind, bursts) => {
    const fallback = ({ text }) => (text.includes('POISON') ? { finish: 'refusal' } : 'Ok.');
    const w = await world([], { channels: ['a', 'b', 'c'], agent: { autoRewind }, fallback });
    await w.ask('Remember this.');
    for (const [messages, crash] of bursts) {
      await Promise.all(
        messages.map(({ channel, poison, ambient }) => w.say(channel, poison ? 'POISON' : 'Hi', { ambient })),
      );
      await w.idle();
      if (crash) await w.crash();
    }
    const answers = [];
    for (let n = 0; n < 2 * autoRewind + 1; n++) answers.push(await w.ask('Hello?'));
    await w.idle().then(() => w.framework.stop());

    expect(answers.at(-1)).toEqual({ text: 'Ok.' });
    expect(w.requests.at(-1).text).toContain('Remember this.');
    const asked =
      1 + answers.length + bursts.flatMap(([messages]) => messages).filter(({ ambient }) => !ambient).length;
    expect(w.requests.length).toBeLessThanOrEqual((autoRewind + 1) * asked);
  });
  await fc.assert(property, { seed: 5, numRuns: tries(50), endOnFailure: true });
});
