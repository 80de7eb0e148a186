import { readSkipReplyWake, skipReplyWakeRefusal } from 'earshot';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';

const refusalOf = (value) => skipReplyWakeRefusal({ wake_in_seconds: value }, true);
const each = (...values) => test.each(values.map((value) => [value]));

each(
  {},
  { wake_in_seconds: null },
  { wake_in_seconds: undefined },
  null,
  undefined,
  5,
  [5],
  '{"wake_in_seconds":5}',
)('the input %j is an ordinary skip', (input) => {
  expect(readSkipReplyWake(input)).toEqual({ kind: 'none' });
  expect([true, false].map((hasGate) => skipReplyWakeRefusal(input, hasGate))).toEqual([
    undefined,
    undefined,
  ]);
});

test.each([
  [1, 1],
  [1.5, 1],
  [60, 60],
  [90.7, 90],
  ['30', 30],
  [' 30 ', 30],
  ...[3600, 3601, 5000, Infinity, 'Infinity', '1e400'].map((value) => [value, 3600]),
])('%o waits %i seconds', (value, seconds) => {
  expect(readSkipReplyWake({ wake_in_seconds: value })).toEqual({ kind: 'wake', seconds });
  expect(refusalOf(value)).toBeUndefined();
});

each(
  0,
  0.5,
  -5,
  -Infinity,
  '0',
  '-5',
  '0.999',
  'soon',
  '10 minutes',
  '',
  ' ',
  'NaN',
  NaN,
  true,
  false,
  [5],
  [],
  {},
)('%o is refused by name', (value) => {
  const name = typeof value === 'number' ? String(value) : JSON.stringify(value);
  expect(readSkipReplyWake({ wake_in_seconds: value })).toEqual({ kind: 'invalid', value });
  expect(refusalOf(value)).toBe(
    `Your turn didn't end, and no wake was set: wake_in_seconds takes a number of seconds from 1 to 3600, and ${name} isn't one. Call skip_reply with a number of seconds to come back on your own, or without wake_in_seconds to end the turn and wait for the next message.`,
  );
});

test('a long value is named by its first 80 characters, with an emoji at the cut whole', () => {
  const start = 'x'.repeat(79);
  expect(refusalOf(`${start}y`)).toContain(`"${start}y" isn't`);
  expect(refusalOf(`${start}yz`)).toContain(`"${start}y…" isn't`);
  for (const emoji of ['😀', '👩‍👩‍👧'])
    expect(refusalOf(`${start}${emoji}z`)).toContain(`"${start}${emoji}…"`);
  expect(refusalOf(Array(10_000).fill(1)).length).toBeLessThan(400);
});

each(
  60,
  'soon',
  0,
  false,
)('without a gate %o is refused', (value) => {
  expect(skipReplyWakeRefusal({ wake_in_seconds: value }, false)).toMatch(/no timed wake.*turn goes on/);
});

test('any value is either whole seconds in range or refused, and never both', async () => {
  const values = fc.oneof(fc.anything({ withBigInt: true }), fc.double(), fc.double().map(String));
  const property = fc.property(values, (value) => {
    const wake = readSkipReplyWake({ wake_in_seconds: value });
    expect(refusalOf(value) !== undefined).toBe(wake.kind === 'invalid');
    if (wake.kind === 'wake') expect(wake.seconds).toBe(Math.min(3600, Math.floor(Number(value))));
    if (wake.kind === 'wake') expect(wake.seconds).toBeGreaterThanOrEqual(1);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});
