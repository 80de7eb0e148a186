import { existsSync, globSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { groups, proseOf, root } from './pages.js';

const pages = globSync(['*.md', 'docs/**/*.md', 'changelog.d/*.md', 'test/*/README.md'], { cwd: root });

/** The targets of a page's relative links and images, from the root. */
function linksOf(page) {
  const prose = proseOf(page).replace(/`[^`\n]*`/g, '');
  return groups(prose, /(?:\]\(|\bsrc(?:set)?=")([^)"\s]+)/g)
    .filter((link) => !/^[a-z]+:/.test(link))
    .map((link) => (link.startsWith('#') ? page + link : join(dirname(page), link)));
}

const anchorsOf = (page) =>
  groups(proseOf(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w\- ]/g, '')
      .replaceAll(' ', '-'),
  );

function resolves(link) {
  const [path, anchor] = link.split('#');
  return existsSync(join(root, path)) && (!anchor || anchorsOf(path).includes(anchor));
}

test('every relative link leads to a file, and to a heading that it has', () => {
  const broken = pages.flatMap((page) =>
    linksOf(page)
      .filter((link) => !resolves(link))
      .map((link) => `${page} → ${link}`),
  );
  expect(broken).toEqual([]);
});

test('the README links to every page', () => {
  expect(linksOf('README.md')).toEqual(expect.arrayContaining(globSync('docs/*.md', { cwd: root })));
});

test('every source file that the architecture names is there', () => {
  const paths = groups(proseOf('docs/architecture.md'), /`((?:[\w-]+\/)+[\w-]+\.ts)`/g);
  expect(paths).not.toEqual([]);
  expect(paths.filter((path) => !existsSync(join(root, 'src', path)))).toEqual([]);
});
