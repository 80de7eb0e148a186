// Shows that each invariant can fail: `npx tsx test/simulation/planted.ts`. The faults go into bundles, not into src.
import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'tsup';
import type { Invariant } from './check.js';
import bundle from './tsup.config.js';

const SEEDS = 2000;

const FAULTS: [Invariant, file: string, sound: string, faulty: string][] = [
  [
    'nothing is lost',
    'intake/batch.ts',
    'await this.#store.commit(this.#changes)',
    'await this.#store.commit(this.#changes).catch(() => {})',
  ],
  [
    'nothing is placed twice',
    'intake/intake.ts',
    'key === undefined ? undefined : seen.get(key)',
    'undefined',
  ],
  [
    'every waking message gets a turn or an answer',
    'wake/deferred-write-done.ts',
    '!channel || ambient',
    'true',
  ],
  [
    'no turn starts for a done write',
    'wake/scheduler.ts',
    'awaitsPost(conversation, wake, where) ?',
    'false ?',
  ],
  [
    'nothing is repeated',
    'channels/outbox.ts',
    '!this.#servers.courier) this.#advance(conversation, post, CUT);',
    "true) conversation.posts.set(post.id, { ...post, state: 'queued' });",
  ],
  [
    'nothing is misdirected',
    'channels/speech.ts',
    '{ to: target.to, text: whole }',
    '{ to: channelOf(turn.locus), text: whole }',
  ],
  ['private text stays private', 'intake/ports.ts', 'registry.markPrivate(from)', '{}'],
  ['every request is valid', 'context/transcript.ts', "this.messages.push({ role: 'tool', content });", ''],
  [
    'every request extends the one before',
    'context/window.ts',
    'this.#rebuild(items);\n    this.#conversation.announce',
    'this.#rebuild(items);\n    void ',
  ],
  ['it comes to rest', 'turn/ending.ts', "spend(turn, wake, kind === 'done' ? undefined : kind);", ''],
  ['nothing fails but what was made to', 'turn/hear.ts', 'await conversation.inbox.lock()', '() => {}'],
];

let missed = 0;
for (const [index, [invariant, file, sound, faulty]] of FAULTS.entries()) {
  const plant = async ({ path }) => {
    const source = await readFile(path, 'utf8');
    if (!source.includes(sound)) throw new Error(`src/${file} no longer has ${sound}. Plant another fault.`);
    return { contents: source.replace(sound, faulty), loader: 'ts' };
  };
  const name = `planted-${index}`;
  await build({
    ...bundle,
    config: false,
    entry: { [name]: 'test/simulation/simulate.ts' },
    esbuildPlugins: [{ name, setup: ({ onLoad }) => onLoad({ filter: RegExp(`src/${file}$`) }, plant) }],
  });
  const { simulate } = await import(pathToFileURL(resolve(bundle.outDir, `${name}.mjs`)).href);
  let seed = 0;
  while (seed < SEEDS && !(await simulate(seed)).some((found) => found.invariant === invariant)) seed++;
  console.log(`${invariant}: ${seed < SEEDS ? `caught by seed ${seed}` : 'MISSED'} (${file})`);
  if (seed === SEEDS) missed++;
}
process.exitCode = missed > 0 ? 1 : 0;
