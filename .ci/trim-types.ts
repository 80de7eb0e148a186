// The last step of the build. tsc declares every source file, and users need only those that an entry reaches.
import { execFileSync } from 'node:child_process';
import { globSync, readFileSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';

const exported: Record<string, { types?: string }> = JSON.parse(readFileSync('package.json', 'utf8')).exports;
const entries = Object.values(exported).flatMap(({ types }) => types ?? []);
const flags = ['--ignoreConfig', '--listFilesOnly', '--module', 'nodenext'];
const listed = execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', ...flags, ...entries], {
  encoding: 'utf8',
});
const reached = new Set(listed.split(/\r?\n/).map((file) => resolve(file)));

for (const file of globSync('dist/types/**/*.d.ts')) if (!reached.has(resolve(file))) rmSync(file);
