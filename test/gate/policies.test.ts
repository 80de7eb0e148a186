import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EventGate } from 'earshot';
import * as fc from 'fast-check';
import { afterAll, expect, test } from 'vitest';

const seeded = { seed: 20270104, numRuns: 300 };
const hooks = { addMessage() {}, requestInference() {} };
const event = {
  agent: 'helper',
  source: 'message',
  serverId: 'chat',
  channelId: 'C1',
  channelLabel: 'Dev-Ops',
  author: { id: 'U1', name: 'Ada' },
  tags: ['chat:mention', 'ci:failed'],
  text: 'Build 41 is RED',
};
const gateWith = (match, behavior = 'always', more = {}) =>
  new EventGate({ ...hooks, ...more }, { policies: [{ name: 'it', match, behavior }] });
const fits = (match, changes) => gateWith(match).evaluate({ ...event, ...changes }).policy === 'it';

test.each([
  ['agent', ['helper', 'h*'], ['scribe']],
  ['source', ['message', 'chat', 'Chat', ['push', 'chat']], ['push', 'irc']],
  ['channel', ['C1', 'chat:C1', '#dev-ops', 'DEV-*', 'chat:*'], ['c1', 'irc:C1', '#dev']],
  ['author', ['U1', 'U*'], ['u1', 'Ada']],
  ['authorName', ['ada', 'A*'], ['U1']],
  ['tagsAny', [['x', 'ci:*'], ['chat:addressed'], ['CI:Failed']], [['x', 'ci']]],
  ['tagsAll', [['CI:*', 'chat:*']], [['ci:*', 'x']]],
  ['tagsNone', [['x', 'y']], [['x', 'CI:*']]],
  ['text', ['is red', ['green', 'BUILD']], ['green', 'build*red']],
  ['pattern', ['\\d+ is', '(?i)red$'], ['^41', 'red']],
])('%s matches what it names and nothing else', (field, hits, misses) => {
  expect(hits.filter((value) => !fits({ [field]: value }))).toEqual([]);
  expect(misses.filter((value) => fits({ [field]: value }))).toEqual([]);
});

test('every field must hold, and one that the event lacks does not', () => {
  expect(fits({ author: 'U1', text: 'green' })).toBe(false);
  expect(fits({ author: '*' }, { author: undefined })).toBe(false);
  expect(fits({ channel: '*' }, { channelId: undefined, channelLabel: undefined })).toBe(false);
});

test('an accent matches however it is encoded', () => {
  expect(fits({ text: 'cafe\u0301' }, { text: 'CAF\u00c9' })).toBe(true);
  expect(fits({ channel: '#caf\u00e9' }, { channelLabel: 'cafe\u0301' })).toBe(true);
});

test('the first policy that matches decides', () => {
  const policies = ['green', 'red', 'build'].map((text) => ({
    name: text,
    match: { text },
    behavior: 'defer',
  }));

  expect(new EventGate(hooks, { policies }).evaluate(event)).toEqual({ trigger: false, policy: 'red' });
});

test('a glob agrees with the regular expression that it stands for', async () => {
  const text = (...letters) => fc.string({ unit: fc.constantFrom(...letters), minLength: 1, maxLength: 6 });
  const agrees = (author, id) => {
    const expected = new RegExp(`^${author.replaceAll('.', '\\.').replaceAll('*', '.*')}$`).test(id);
    expect(fits({ author }, { author: { id, name: 'ada' } })).toBe(expected);
  };
  await fc.assert(fc.property(text('a', 'a', '.', '*', '*'), text('a', 'a', 'b', '.'), agrees), {
    ...seeded,
    numRuns: 2000,
  });
});

test('globs and patterns that would make a backtracking matcher hang do not', () => {
  const long = 'a'.repeat(50_000);

  expect(fits({ author: `${'*a'.repeat(200)}*b` }, { author: { id: long, name: 'ada' } })).toBe(false);
  expect(fits({ pattern: '(a+)+$' }, { text: `${long}!` })).toBe(false);
});

test('a rate limit gives each wake the first slot that keeps every period within its most', async () => {
  const gaps = fc.array(fc.nat(120), { maxLength: 60, size: 'max' });
  const holds = (max, perMs, waits) => {
    let now = 1000;
    const gate = gateWith({}, { rate_limit: { max, perMs } }, { clock: { now: () => now } });
    const slots = [];
    for (const wait of waits) {
      now += wait;
      const { trigger, notBefore = now } = gate.evaluate(event);
      let free = now;
      while (slots.filter((slot) => slot > free - perMs).length >= max) free++;
      if (!(slots.at(-1) > now)) slots.push(free);
      expect([trigger, notBefore]).toEqual([true, slots.at(-1)]);
    }
  };
  await fc.assert(
    fc.property(fc.integer({ min: 1, max: 4 }), fc.integer({ min: 1, max: 300 }), gaps, holds),
    seeded,
  );
});

test("each agent's expired counts are forgotten", () => {
  let now = 0;
  const counts = { helper: new Map(), scribe: new Map() };
  const memory = {
    all: (agent) => counts[agent],
    set: (agent, key, value) => (value ? counts[agent].set(key, value) : counts[agent].delete(key)),
  };
  const gate = gateWith({}, { rate_limit: { max: 1, perMs: 1 } }, { memory, clock: { now: () => now } });
  for (; now < 1000; now++)
    for (const agent in counts) gate.evaluate({ ...event, agent, channelId: `C${now}` });

  expect(Math.max(counts.helper.size, counts.scribe.size)).toBeLessThan(10);
});

const folder = mkdtempSync(join(tmpdir(), 'earshot-policies-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** What a gate makes of a file: its policies, and what it reported. */
function read(text) {
  const file = join(folder, 'gate.json');
  const errors = [];
  writeFileSync(file, text);
  const gate = new EventGate({ ...hooks, report: ({ message }) => errors.push(message) }, { file });
  return { policies: gate.describe('helper').host, errors };
}

const ms = fc.integer({ min: 1, max: 1e6 });
const policy = fc.record({
  name: fc.string({ minLength: 1 }),
  match: fc.record({ text: fc.string({ unit: 'grapheme', minLength: 1 }) }),
  behavior: fc.oneof(fc.constantFrom('always', 'defer'), fc.record({ debounce: ms })),
});
const policyList = fc.uniqueArray(policy, { minLength: 1, maxLength: 4, selector: ({ name }) => name });
const linesOf = (policies) => JSON.stringify({ policies }, null, 2).split('\n');
const style = fc.tuple(
  fc.constantFrom('', '\uFEFF'),
  fc.constantFrom('\n', '\r\n', '\r', ' // {[ "\n', '/* , */\r\n'),
);

test('a file gives the same policies however it is saved', async () => {
  const same = (policies, [mark, end]) =>
    void expect(read(mark + linesOf(policies).join(end))).toEqual({ policies, errors: [] });
  await fc.assert(fc.property(policyList, style, same), seeded);
});

test('stray text is reported at its line', async () => {
  const found = (policies, [mark, end], where) => {
    const lines = linesOf(policies);
    const at = where % lines.length;
    const { errors } = read(mark + lines.with(at, `oops ${lines[at]}`).join(end));
    expect(errors).toEqual([expect.stringContaining(`, line ${at + 1}: `)]);
  };
  await fc.assert(fc.property(policyList, style, fc.nat(), found), seeded);
});

test('whatever a file holds, it is read or reported with a line, and never throws', async () => {
  const survives = (text) => {
    for (const error of read(text).errors) expect(error).toMatch(/, line \d+: \S/);
  };
  const misplaced = fc.jsonValue().map((value) => JSON.stringify({ policies: [value] }));
  await fc.assert(fc.property(fc.oneof(fc.string(), fc.json(), misplaced), survives), seeded);
  expect(read('['.repeat(100_000)).errors).toEqual([expect.stringContaining('nested too deeply')]);
  expect(read(`${'[}'.repeat(100_000)}`).errors).toHaveLength(1);
  expect(read(`${'[},'.repeat(100_000)}`).errors).toHaveLength(1);
});
