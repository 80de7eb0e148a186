import { readdirSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { parseArgs } from 'node:util';
import type { Benchmark } from './frame.js';

const SUFFIX = '.bench.ts';

/** Every `<name>.bench.ts` in this folder is a benchmark. */
async function discover(): Promise<Map<string, Benchmark>> {
  const benchmarks = new Map<string, Benchmark>();
  for (const file of readdirSync(new URL('.', import.meta.url)).sort()) {
    if (file.endsWith(SUFFIX))
      benchmarks.set(file.slice(0, -SUFFIX.length), (await import(`./${file}`)).default);
  }
  return benchmarks;
}

async function main(): Promise<void> {
  const benchmarks = await discover();
  const flags = [...benchmarks.values()].flatMap(({ options = [] }) => options);
  const { values, positionals: filters } = parseArgs({
    options: Object.fromEntries(flags.map((flag) => [flag, { type: 'string' } as const])),
    allowPositionals: true,
  });
  const names = [...benchmarks.keys()];
  const unknown = filters.find((filter) => !names.some((name) => name.includes(filter)));
  if (unknown) {
    const options = flags.map((flag) => `--${flag}`).join(', ');
    throw new Error(`No benchmark matches "${unknown}". Names: ${names.join(', ')}. Options: ${options}.`);
  }

  const machine = `${cpus()[0]?.model}, ${availableParallelism()} cores, ${process.platform} ${process.arch}`;
  console.log(`Node ${process.versions.node} on ${machine}`);
  for (const [name, benchmark] of benchmarks) {
    if (filters.length > 0 && !filters.some((filter) => name.includes(filter))) continue;
    const { output, violations = [] } = await benchmark.run(values);
    console.log(`\n## ${benchmark.title}\n\n${output.join('\n\n')}`);
    for (const violation of violations) console.error(`VIOLATION: ${violation}`);
    if (violations.length > 0) process.exitCode = 1;
  }
}

await main().catch((error) => {
  console.error(error.message);
  process.exit(2);
});
