import { cpSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import earshot from '../../../package.json' with { type: 'json' };
import peers from './package.json' with { type: 'json' };

// Puts the built earshot among the peers. A copy resolves this package's better-sqlite3 and zod, as they do.
const root = new URL('../../../', import.meta.url);
const copy = new URL('node_modules/earshot/', import.meta.url);
rmSync(copy, { recursive: true, force: true });
for (const path of ['package.json', 'dist'])
  cpSync(new URL(path, root), new URL(path, copy), { recursive: true });

// Its other dependencies stay the root's, since the peers bring older versions of some.
for (const name of Object.keys(earshot.dependencies).filter((name) => !(name in peers.dependencies))) {
  const link = new URL(`node_modules/${name}`, copy);
  mkdirSync(new URL('.', link), { recursive: true });
  symlinkSync(new URL(`node_modules/${name}`, root), link, 'junction');
}
