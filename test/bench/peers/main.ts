import type { Benchmark } from '../frame.js';

// Runs one part on Node 24 for `peers.bench.ts`, which may itself be on an older Node.
const benchmark: Benchmark = (await import(`./${process.argv[2]}`)).default;

process.once('message', async (options: Parameters<Benchmark['run']>[0]) => {
  const { output, violations } = await benchmark.run(options);
  process.send?.({ output: [`### ${benchmark.title}`, ...output], violations });
});
