import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { splitText } from '../../src/channels/split.js';
import { fenceAfter } from '../../src/core/code-fence.js';

const seeded = { seed: 10, numRuns: 1000 };
const ink = (text) => text.replace(/\s/g, '');
const openFence = (text) => text.split('\n').reduce(fenceAfter, undefined);
const textFrom = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 80, size: 'max' });
const PROSE = ['a', 'word', ' ', '   ', '. ', '。', '\t', '\n', '\r\n', '\n\n', '😀', '👩‍👩‍👧', 'e\u0301'];

describe('splitText', () => {
  test.each([
    ['text that fits is untouched', ' hi \n', 5, [' hi \n']],
    ['blank text has no parts', ' \n ', 5, []],
    ['paragraphs come first', 'one\n\ntwo\nthree four', 15, ['one', 'two\nthree four']],
    ['a part takes all the paragraphs that fit', 'a\r\n\r\nb\r\n\r\nc', 6, ['a\r\n\r\nb', 'c']],
    ['then lines, with their indentation', 'one\n  two. three', 13, ['one', '  two. three']],
    ['then sentences', 'Go "on." Two three', 14, ['Go "on."', 'Two three']],
    ['sentences with no spaces too', '「はい。」そうです。', 8, ['「はい。」', 'そうです。']],
    ['then words', 'one two three', 9, ['one two', 'three']],
    ['then graphemes', 'ab👩‍👩‍👧c', 8, ['ab', '👩‍👩‍👧', 'c']],
    ['then code points', '👍🏽', 3, ['👍', '🏽']],
    ['a marker in mid-line does not become a fence', 'so type ``` now', 8, ['so', 'type ```', 'now']],
    ['a block that fits stays whole', 'See:\n```\na\n\nb\n```\nok', 13, ['See:', '```\na\n\nb\n```', 'ok']],
    [
      'a longer block is closed and reopened',
      '~~~py\nif a:\n  one()\n  two()\n~~~\nDone.',
      24,
      ['~~~py\nif a:\n  one()\n~~~', '~~~py\n  two()\n~~~', 'Done.'],
    ],
    [
      'so is one that was never closed',
      '```\none\ntwo\nsix\nten',
      15,
      ['```\none\ntwo\n```', '```\nsix\nten\n```'],
    ],
  ])('%s', (_, text, maxLength, parts) => {
    expect(splitText(text, maxLength)).toEqual(parts);
  });

  test.each([0, -1, NaN])('a maxLength of %d is refused', (maxLength) => {
    expect(() => splitText('hi', maxLength)).toThrow('Use 1 or more');
  });

  test('parts fit, are never blank and keep every character in order', async () => {
    const texts = textFrom(...PROSE, '\n```\n', '\n  ~~~~\n', '`');
    const code = (text) => ink(text).replace(/[`~]/g, '');
    await fc.assert(
      fc.property(texts, fc.integer({ min: 1, max: 60 }), (text, maxLength) => {
        const parts = splitText(text, maxLength);
        for (const part of parts) {
          expect(part.length).toBeLessThanOrEqual(maxLength);
          expect(part.trim()).not.toBe('');
          if (maxLength > 1) expect(part.isWellFormed()).toBe(true);
        }
        // Fences may be added, so their characters are compared only in text with none.
        const kept = /```|~~~/.test(text) ? code : ink;
        expect(kept(parts.join(''))).toBe(kept(text));
      }),
      seeded,
    );
  });

  test('no part leaves a fence open, and a block that fits is never cut', async () => {
    const sections = fc.array(fc.tuple(textFrom(...PROSE), textFrom(...PROSE)), { maxLength: 4 });
    await fc.assert(
      fc.property(sections, fc.integer({ min: 16, max: 200 }), (sections, maxLength) => {
        const blocks = sections.map(([, code]) => `\`\`\`ts\n${code}\n\`\`\``);
        const parts = splitText(sections.map(([prose], i) => `${prose}\n${blocks[i]}`).join('\n'), maxLength);
        expect(parts.filter(openFence)).toEqual([]);
        for (const block of blocks.filter(({ length }) => length <= maxLength)) {
          expect(parts).toContainEqual(expect.stringContaining(block));
        }
      }),
      seeded,
    );
  });

  test.each(['x', ' ', '\n', 'a ', '`', '```\n', '\u0301', '🇸🇪'])('a megabyte of %j is split', (unit) => {
    const text = `a${unit.repeat(1e6 / unit.length)}z`;
    expect(ink(splitText(text, 2000).join('')) === ink(text)).toBe(true);
  });
});

describe('fenceAfter', () => {
  test.each([
    ['```ts x\r', { marker: '```', info: 'ts x' }],
    ['   ~~~~ a`b', { marker: '~~~~', info: 'a`b' }],
    ['    ```', undefined],
    ['``', undefined],
    ['```inline```', undefined],
    ['```\n  ````` \r', undefined],
    ['````\n```', { marker: '````', info: '' }],
    ['```\n~~~', { marker: '```', info: '' }],
    ['```\n```js', { marker: '```', info: '' }],
  ])('after %j the open fence is %j', (text, fence) => {
    expect(openFence(text)).toEqual(fence);
  });
});
