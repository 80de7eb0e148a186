import type { Benchmark } from '../frame.js';

// Runs one part for `peers.bench.ts`, in a process of its own.
const benchmark: Benchmark = (await import(`./${process.argv[2]}`)).default;

process.once('message', async (options: Parameters<Benchmark['run']>[0]) => {
  const { output, violations } = await benchmark.run(options);
  process.send?.({ output: [`### ${benchmark.title}`, ...output], violations });
});
