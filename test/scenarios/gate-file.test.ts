import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { skip, world } from '../harness.js';

const wakeOn = (text) =>
  JSON.stringify({ policies: [{ name: 'topic', match: { text }, behavior: 'always' }] }, null, 2);
const BROKEN = wakeOn('tea').replace('"always"', '"allways"');

/** A world whose gate reads a file. `wakes` says whether some chatter starts a turn. */
async function withFile(content, gate = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'earshot-gate-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'gate.json');
  const save = (next) => writeFileSync(file, next);
  save(content);
  const w = await world([], { gate: { file, ...gate }, fallback: skip() });
  async function wakes(text) {
    const before = w.requests.length;
    await w.say('general', text, { ambient: true }).then(w.idle);
    return w.requests.length > before;
  }
  return { w, file, save, wakes, errors: () => w.events('error').map(({ error }) => error.message) };
}

test('an edit holds from the next message', async () => {
  const { save, wakes } = await withFile(wakeOn('tea'));
  expect([await wakes('tea'), await wakes('jam')]).toEqual([true, false]);
  save(wakeOn('jam'));

  expect([await wakes('tea'), await wakes('jam')]).toEqual([false, true]);
});

test("policies in code come before the file's, and the file's default before the code's", async () => {
  const policies = [{ name: 'topic', match: { text: 'green' }, behavior: 'defer' }];
  const { save, wakes } = await withFile(wakeOn('tea'), { policies, default: 'defer' });
  expect(await wakes('green tea')).toBe(false);
  save('{ "default": "always" }');

  expect(await wakes('jam')).toBe(true);
});

test.each([
  ['a wrong value', BROKEN, /gate\.json, line 8: .*behavior/],
  ['a missing comma', wakeOn('jam').replace('"topic",', '"topic"'), /line 5: .*comma expected/],
  ['a key in capitals', wakeOn('jam').replace('text', 'Text'), /line 6: .*"Text"/],
  ['a repeated key', '{\n"default": "always",\n"default": "defer"}', /line 3: .*twice/],
  ['nothing', '', /line 1/],
  ['UTF-16', Buffer.from(`\uFEFF${wakeOn('jam')}`, 'utf16le'), /UTF-8/],
  ['too much', ' '.repeat(2 ** 20 + 1), /over 1048576 bytes/],
])('a file with %s is reported once, and the last good policies stay', async (_, content, says) => {
  const { save, wakes, errors } = await withFile(wakeOn('tea'));
  save(content);
  expect([await wakes('tea'), await wakes('jam')]).toEqual([true, false]);
  save(wakeOn('jam'));

  expect(await wakes('jam')).toBe(true);
  expect(errors()).toEqual([expect.stringMatching(says)]);
});

test('a deleted file keeps its policies', async () => {
  const { file, wakes, errors } = await withFile(wakeOn('tea'));
  rmSync(file);

  expect(await wakes('tea')).toBe(true);
  expect(errors()).toEqual([expect.stringContaining('no such file')]);
});

test('a broken edit is reported without waiting for a message', async () => {
  const { w, save } = await withFile(wakeOn('tea'));
  const reported = new Promise((resolve) => w.framework.on('error', resolve));
  // The watcher takes its first look in the background, and misses an edit that comes before that.
  const saving = setInterval(save, 50, BROKEN);
  const { error } = await reported.finally(() => clearInterval(saving));

  expect(error.message).toContain('line 8');
});

test('a file that never was good stops the start', async () => {
  await expect(withFile(BROKEN)).rejects.toThrow(/no policies to start with.*line 8/);
});

test('the last good policies survive a crash', async () => {
  const { w, save, wakes, errors } = await withFile(wakeOn('jam'));
  save(wakeOn('tea'));
  await wakes('anything');
  save(BROKEN);
  await w.crash();

  expect(await wakes('tea')).toBe(true);
  expect(errors()).toEqual([expect.stringContaining('line 8')]);
});

test('an edit is not undone by a commit that fails', async () => {
  const { w, save, wakes } = await withFile(wakeOn('jam'));
  save(wakeOn('tea'));
  w.beforeCommit = () => Promise.reject(new Error('disk full'));
  expect(await wakes('tea')).toBe(false);
  w.beforeCommit = undefined;
  expect(await wakes('tea')).toBe(true);
  save(BROKEN);
  await w.crash();

  expect(await wakes('tea')).toBe(true);
});

test('a byte-order mark, CRLF, comments, trailing commas and capitals read like a clean file', async () => {
  const match = '{ "channel": "#General", "source": "Message", "tagsAny": ["Chat:Ambient"], "text": "TEA", }';
  const lines = [
    '\uFEFF// Ours',
    '{ "policies": [ /* one */',
    `{ "name": "a", "match": ${match}, "behavior": "always" },`,
    '] }',
  ];
  const { wakes, errors } = await withFile(lines.join('\r\n'));

  expect([await wakes('tea'), await wakes('jam'), errors()]).toEqual([true, false, []]);
});
