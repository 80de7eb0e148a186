import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EventGate } from 'earshot';
import { expect, onTestFinished, test, vi } from 'vitest';

/** A gate that stands alone and reads a file. `look` gives its status as the next message would find it. */
function gateOn(text, hooks = {}, config = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'earshot-file-'));
  const file = join(folder, 'gate.json');
  const errors = [];
  const save = (next) => writeFileSync(file, next);
  save(text);
  const report = (error) => errors.push(error);
  const gate = new EventGate(
    { addMessage() {}, requestInference() {}, report, ...hooks },
    { file, ...config },
  );
  onTestFinished(() => {
    gate.dispose();
    rmSync(folder, { recursive: true });
  });
  return { gate, file, errors, save, look: () => Promise.resolve().then(() => gate.describe('helper')) };
}

const policy = (name, more) => ({ name, match: {}, behavior: 'always', ...more });
const nested = (depth) => `${'['.repeat(depth)}${']'.repeat(depth)}`;

test.each([
  ['only a comment', '// Later.', /line 1: it is not JSON \(value expected\)$/],
  ['a bracket too few', '{\n"policies": [\n}', /line 3: it is not JSON \([a-z ]+ expected\)$/],
  ['a list for its whole', '\n[]', /line 2: .*expected object/],
  ['20 levels', nested(20), /expected object/],
  ['21 levels', `\n${nested(21)}`, /line 2: it is nested too deeply$/],
  ['21 levels of objects', `${'{"a":'.repeat(21)}1${'}'.repeat(21)}`, /nested too deeply/],
  ['21 levels behind brackets that close nothing', '[},'.repeat(21), /nested too deeply/],
  [
    'a key twice in a policy',
    '{"policies": [{\n"name": "a",\n"name": "b"}]}',
    /line 3: "name" is given twice$/,
  ],
  ['two unknown keys', '{\n"a": 1,\n"b": 2}', /line 2: /],
  ['a key missing', '{"policies": [\n\n{"name": "a",\n"match": {}}]}', /line 3: policies\[0\]\.behavior/],
  [
    'a name twice',
    JSON.stringify({ policies: [policy('a'), policy('a')] }, null, 1),
    /line 9: policies\[1\]\.name: two policies/,
  ],
])('a file with %s is reported at its line', async (_, text, says) => {
  const { errors, look } = gateOn(text);
  await look();

  expect(errors).toMatchObject([{ code: 'gate-failed', message: expect.stringMatching(says) }]);
});

test('many policies, a $schema and brackets in text are no fault', async () => {
  const policies = Array.from({ length: 25 }, (_, n) => policy(`p${n}`, { match: { text: ['[[', '[['] } }));
  const { errors, look } = gateOn(JSON.stringify({ $schema: 'gate.schema.json', policies }));

  expect([(await look()).host, errors]).toEqual([policies, []]);
});

test('a file of exactly a megabyte is read', async () => {
  const { errors, look } = gateOn('{ "default": "defer" }'.padEnd(2 ** 20), {}, { default: 'always' });

  expect([(await look()).default, errors]).toEqual(['defer', []]);
});

test('a fault is reported again if it comes back', async () => {
  const { errors, save, look } = gateOn('{}');
  for (const text of ['{', '{', '{}', '{']) {
    save(text);
    await look();
  }

  expect(errors).toHaveLength(2);
});

test('with nobody to report to, a fault is a process warning', async () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  await gateOn('{', { report: undefined }).look();

  expect(warn.mock.calls).toMatchObject([[{ code: 'gate-failed' }]]);
});

test('a file that never was good is an invalid option', () => {
  expect(() => gateOn('{').gate.open()).toThrow(expect.objectContaining({ code: 'invalid-option' }));
});

test('each version is stored once, from the start on, however often it is read', async () => {
  const values = new Map();
  const set = vi.fn((_, key, value) => values.set(key, value));
  const { gate, look } = gateOn('{ "default": "defer" }', { memory: { all: () => values, set } });
  gate.open();
  expect(set).toHaveBeenCalledOnce();
  await look();
  await look();

  expect(set).toHaveBeenCalledOnce();
});

test('policies of one name in code, in the file and of the agent count apart', () => {
  const sample = (text) => policy('it', { match: { text }, behavior: { passive_sample: { every: 2 } } });
  const { gate } = gateOn(JSON.stringify({ policies: [sample('jam')] }), {}, { policies: [sample('tea')] });
  gate.setOwnPolicy('helper', sample('bun'));
  const wakes = (text) => gate.evaluate({ agent: 'helper', tags: ['chat:ambient'], text }).trigger;

  expect(['tea', 'jam', 'bun', 'jam'].filter(wakes)).toEqual(['jam']);
});
