import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { roomFor, toLines, UNITS_PER_LINE } from '../../../src/servers/irc/text.js';

const piece = fc.constantFrom('a', ' ', '\n', '\r', '\t', '\0', '\x01', 'é', '語', '😀', '\u0301', '\ud800');
const runs = fc.array(fc.tuple(fc.array(piece, { maxLength: 3 }), fc.nat(200)), { maxLength: 20 });
const ink = (text) => text.replace(/[\s\p{Cc}|]/gu, '');

it('fits any text of the registered length in the lines of one post, and loses none of it', async () => {
  const room = roomFor('n'.repeat(30), '#'.repeat(64));
  const check = (given, most) => {
    const whole = given.map(([pieces, times]) => pieces.join('').repeat(times)).join('');
    const text = whole.slice(0, most * UNITS_PER_LINE);
    const lines = toLines(text, room, most);
    expect(lines.length).toBeLessThanOrEqual(most);
    expect(lines.filter((line) => Buffer.byteLength(line) > room || /^\s*$|\p{Cc}/u.test(line))).toEqual([]);
    expect(ink(lines.join(''))).toBe(ink(text.toWellFormed()));
  };
  await fc.assert(fc.property(runs, fc.integer({ min: 3, max: 30 }), check), { seed: 1, numRuns: 300 });
});
