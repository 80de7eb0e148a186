// `npm run release-notes`: folds changelog.d/ into CHANGELOG.md, as the notes of the version in package.json.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const FRAGMENTS = 'changelog.d';
const CHANGELOG = 'CHANGELOG.md';
const HEADINGS = { breaking: 'Breaking', added: 'Added', changed: 'Changed', fixed: 'Fixed' };

/** `trim` takes a byte-order mark too. */
const read = (file: string) => readFileSync(file, 'utf8').replaceAll('\r\n', '\n').trim();

function refuse(why: string): never {
  console.error(`Nothing was changed: ${why}`);
  process.exit(1);
}

function fragment(name: string) {
  const kind = /^.+\.(\w+)\.md$/.exec(name)?.[1] ?? '';
  const file = join(FRAGMENTS, name);
  if (!Object.hasOwn(HEADINGS, kind))
    refuse(`name ${file} like <slug>.<${Object.keys(HEADINGS).join('|')}>.md.`);
  const text = read(file);
  if (!text) refuse(`${file} is empty.`);
  return { file, kind, item: `- ${text.replace(/\n(?!\n)/g, '\n  ')}` };
}

const { version } = JSON.parse(read('package.json'));
const old = existsSync(CHANGELOG) ? read(CHANGELOG) : '# Changelog';
if (new RegExp(`^## ${RegExp.escape(version)}( |$)`, 'm').test(old))
  refuse(`${CHANGELOG} already has ${version}. Raise the version in package.json first.`);

const names = existsSync(FRAGMENTS) ? readdirSync(FRAGMENTS).filter((name) => !name.startsWith('.')) : [];
if (names.length === 0) refuse(`${FRAGMENTS} has no fragments.`);
const fragments = names.sort().map(fragment);

const sections = Object.entries(HEADINGS).flatMap(([kind, heading]) => {
  const items = fragments.filter((each) => each.kind === kind).map(({ item }) => item);
  return items.length > 0 ? [`### ${heading}`, items.join('\n')] : [];
});
const [preface, ...releases] = old.split(/\n+(?=## )/);
const heading = `## ${version} (${new Date().toISOString().slice(0, 10)})`;
writeFileSync(CHANGELOG, `${[preface, heading, ...sections, ...releases].join('\n\n')}\n`);

for (const { file } of fragments) rmSync(file);
console.log(`${CHANGELOG} has the notes of ${version}.`);
