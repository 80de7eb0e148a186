import { expect, test } from 'vitest';
import { transcript } from './log.js';
import { play } from './play.js';
import { explain, planOf, simulate } from './simulate.js';

const BATCH = 250;
const SEEDS = process.env.CI === 'true' ? 4000 : BATCH;

/** Too slow a machine must not pass for a fault. */
const TIMEOUT = 10 * 60_000;

test.for(Array.from({ length: SEEDS / BATCH }, (_, batch) => batch * BATCH))(
  'the promise holds under the faults of the seeds from %i',
  { timeout: TIMEOUT },
  async (from) => {
    const coverage = new Map();
    for (let seed = from; seed < from + BATCH; seed++) {
      const [violation] = await simulate(seed, coverage);
      if (violation) expect.fail(await explain(seed, violation.invariant));
    }

    // A simulation in which nothing happens would pass too.
    expect([...coverage.keys()]).toEqual(
      expect.arrayContaining([
        'ask answered',
        'branched undo',
        'break compaction',
        'dropped answered',
        'fault commit fails',
        'fault commit fails-applied',
        'fault crash',
        'handed lands late',
        'handed vanishes',
        'receipt replaced',
        'response stall',
        'turn resumed',
      ]),
    );
  },
);

test('a seed plays the same way each time', async () => {
  const story = async (seed) => transcript(await play(await planOf(seed))).replace(/(turn|key)="[^"]*"/g, '');
  for (let seed = 0; seed < 20; seed++) expect(await story(seed)).toBe(await story(seed));
});
