import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { node, root } from '../examples/host.js';
import { temporaryFolder } from '../store/helpers.js';

function repository() {
  const folder = temporaryFolder();
  mkdirSync(join(folder, 'changelog.d'), { recursive: true });
  return {
    release(version, fragments) {
      writeFileSync(join(folder, 'package.json'), JSON.stringify({ version }));
      for (const [name, text] of Object.entries(fragments))
        writeFileSync(join(folder, 'changelog.d', name), text);
      return node([join(root, '.ci/release-notes.ts')], folder).exited;
    },
    left: () => readdirSync(join(folder, 'changelog.d')),
    changelog() {
      const file = join(folder, 'CHANGELOG.md');
      return existsSync(file) ? readFileSync(file, 'utf8').replace(/\d{4}-\d\d-\d\d/g, 'day') : undefined;
    },
  };
}

test('each release goes on top, with what breaks first, and takes its fragments away', async () => {
  const { release, left, changelog } = repository();
  await release('0.1.0', { 'first.added.md': 'It exists.\n' });
  const ended = await release('0.2.0', {
    'b.added.md': '\uFEFFTwo\r\nlines.\r\n',
    'a.added.md': 'One.',
    'z.breaking.md': 'Mind $& this.',
  });

  expect(ended.code).toBe(0);
  expect(left()).toEqual([]);
  expect(changelog()).toBe(
    '# Changelog\n\n## 0.2.0 (day)\n\n### Breaking\n\n- Mind $& this.\n\n### Added\n\n- One.\n- Two\n  lines.\n\n' +
      '## 0.1.0 (day)\n\n### Added\n\n- It exists.\n',
  );
});

test.each([
  ['0.1.0', { 'a.fixed.md': 'Mended.' }, 'already has 0.1.0'],
  ['0.2.0', { 'a.fixed.md': 'Mended.', 'b.removed.md': 'Gone.' }, 'b.removed.md like'],
  ['0.2.0', { 'a.fixed.md': '\n' }, 'a.fixed.md is empty'],
  ['0.2.0', {}, 'no fragments'],
])('%s with %j is refused, and nothing changes', async (version, fragments, why) => {
  const { release, left, changelog } = repository();
  await release('0.1.0', { 'first.added.md': 'It exists.' });
  const before = changelog();

  expect(await release(version, fragments)).toMatchObject({ code: 1, stderr: expect.stringContaining(why) });
  expect(left()).toEqual(Object.keys(fragments));
  expect(changelog()).toBe(before);
});
