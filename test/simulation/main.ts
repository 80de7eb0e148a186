import { parseArgs } from 'node:util';
import { explain, simulate } from './simulate.js';

const { values } = parseArgs({
  options: {
    from: { type: 'string', default: '0' },
    count: { type: 'string', default: '10000' },
    /** Lists every seed that fails, in place of stopping to shrink the first. */
    list: { type: 'boolean', default: false },
  },
});
const [from, count] = [Number(values.from), Number(values.count)];
if (!Number.isSafeInteger(from) || !Number.isSafeInteger(count) || count < 1) {
  console.error('Nothing was run: --from takes a whole number, and --count one of 1 or more.');
  process.exit(2);
}

const coverage = new Map<string, number>();
let ran = 0;
let failed = 0;
// A rejection that nobody handles ends the process, and the seed is what it takes to see it again.
process.on('uncaughtExceptionMonitor', () => console.error(`Seed ${from + ran} threw:`));
for (let seed = from; seed < from + count && (values.list || failed === 0); seed++) {
  const [violation] = await simulate(seed, coverage);
  if (violation) {
    failed++;
    const { invariant, what } = violation;
    console.log(
      values.list ? `${seed} ${invariant}: ${what.split('\n')[0]}` : await explain(seed, invariant),
    );
  }
  if (++ran % 5000 === 0) console.log(`${ran} seeds, ${failed} failed`);
}

if (values.list || failed === 0)
  for (const feature of [...coverage.keys()].sort())
    console.log(`${String(coverage.get(feature)).padStart(9)} ${feature}`);
const { user, system } = process.cpuUsage();
console.log(
  `${ran} seeds from ${from}, ${failed} failed, ${((user + system) / 1000 / ran).toFixed(1)} ms of CPU each`,
);
process.exitCode = failed > 0 ? 1 : 0;
