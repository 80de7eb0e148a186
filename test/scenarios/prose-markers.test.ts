import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { skip, tries, world } from '../harness.js';

const PIECES = [
  '>',
  '>>',
  '>>>',
  '#',
  '#random',
  '#general',
  '#nowhere',
  'chat:random',
  ' ',
  '\t',
  '\n',
  '\n',
  '\r\n',
  '\n>>>#random ',
  '\n>>#random ',
  '```',
  '~~~',
  '`',
  ':',
  '{{unsent}}',
  'word',
  'é',
  '😀',
  '\ud83d',
  '\uFEFF',
];

const soup = fc.array(fc.constantFrom(...PIECES), { maxLength: 25, size: 'max' }).map((all) => all.join(''));

/** All that comes of one response. */
async function resultOf(text, proseRouting) {
  const w = await world([{ text }], { agent: { proseRouting }, fallback: skip() });
  await w.say('general', 'Go.').then(w.idle);
  await w.framework.stop();
  const drafts = w.events('draft:held').map(({ reason, text }) => ({ reason, text }));
  return { posts: w.posts(), drafts, errors: w.events('error') };
}

test.each(['hybrid', 'explicit'])(
  '%s prose goes to the same places however it is cut, and fails no turn',
  (routing) =>
    fc.assert(
      fc.property(
        soup,
        fc.iterator(fc.integer({ min: 1, max: 5 }), { minLength: Infinity }),
        async (text, sizes) => {
          const chunks = [];
          for (let at = 0; at < text.length; at += chunks.at(-1).length)
            chunks.push(text.slice(at, at + sizes.next().value));
          const whole = await resultOf(text, routing);

          expect(whole.errors).toEqual([]);
          expect(await resultOf(chunks, routing)).toEqual(whole);
        },
      ),
      { seed: 6, numRuns: tries(60) },
    ),
);

test('each line goes to the room of the last marker outside a fence, whatever the line ends', () => {
  const line = fc.constantFrom('plain', 'random', 'general', 'fenced');
  return fc.assert(
    fc.property(fc.array(line, { maxLength: 8 }), fc.constantFrom('\n', '\r\n'), async (kinds, end) => {
      let room = 'general';
      const expected = [];
      const lines = kinds.flatMap((kind, n) => {
        if (kind === 'random' || kind === 'general') room = kind;
        expected.push(`${room} w${n}`);
        if (kind === 'fenced') return ['', '```', `>>>#random w${n}`, '```'];
        return kind === 'plain' ? `w${n}` : `>>>#${kind} w${n}`;
      });
      const { posts } = await resultOf(lines.join(end), 'hybrid');

      const landed = posts.flatMap((post) =>
        post.match(/w\d/g).map((word) => `${post.split(':')[0]} ${word}`),
      );
      expect(landed.sort()).toEqual(expected.sort());
    }),
    { seed: 6, numRuns: tries(60) },
  );
});

// At this size, a parser that took quadratic time would run for minutes.
test.each([' ', '\n', '>', '#', '`', '>> \n', '```\n', ' \t', '{{', '<', '<invo'])(
  'a response of nothing but %j, as long as one may be, comes to its end',
  async (unit) => {
    const run = unit.repeat(450_000 / unit.length);
    const { posts, errors } = await resultOf(
      [`Start.\n>>>#random Aside.\n${run}`, `.\n>>>${run}.`],
      'hybrid',
    );

    expect(errors).toEqual([]);
    expect(posts).toContain('general: Start.');
  },
);
