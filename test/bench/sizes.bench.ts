import { type Benchmark, figure, interleave, median, ratio, table, time } from './frame.js';
import { history } from './sizes/history.js';
import { integrations } from './sizes/integrations.js';
import { recovery } from './sizes/recovery.js';
import { replies } from './sizes/replies.js';
import { type Case, Rig } from './sizes/rig.js';
import { tools } from './sizes/tools.js';

const ROUNDS = 5;
/** The most that a unit of the large input may cost, against one of the usual input. */
const TARGET = 1.5;

async function sample({ prepare }: Case, size: number): Promise<number> {
  const rig = new Rig();
  try {
    return await time(1, await prepare(size, rig));
  } finally {
    await rig.close();
  }
}

export default {
  title: 'Usual and large inputs',
  options: ['times', 'case'],
  async run({ times = '10', case: wanted = '' }) {
    const factor = Number(times);
    if (!Number.isInteger(factor) || factor < 2) throw new Error('--times takes a whole number from 2 up.');
    const cases = [...replies, ...tools, ...history, ...recovery, ...integrations].filter(({ name }) =>
      name.includes(wanted),
    );
    if (cases.length === 0) throw new Error(`No case has "${wanted}" in its name.`);

    const rows = [
      ['Case', 'Usual size', 'Usual, ms', `${factor} times, ms`, `Growth per unit, at most ${TARGET}`],
    ];
    const violations: string[] = [];
    for (const of of cases) {
      try {
        const sizes = [of.usual, of.usual * factor];
        const [usual = [], large = []] = await interleave(sizes, ROUNDS, (size) => sample(of, size));
        const growth = ratio(large, usual) / factor;
        rows.push([
          of.name,
          `${figure(of.usual)} ${of.unit}`,
          ...[usual, large].map((micros) => figure(median(micros) / 1000, 1)),
          `${figure(growth, 2)}${growth > TARGET ? ' (missed)' : ''}`,
        ]);
      } catch (error) {
        violations.push(`${of.name}: ${error}`);
      }
    }
    return { output: [table(rows), `Medians of ${ROUNDS} samples, each in a new SQLite store.`], violations };
  },
} satisfies Benchmark;
