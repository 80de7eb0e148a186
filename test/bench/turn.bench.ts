import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { memoryStore, type Store, sqliteStore } from 'earshot';
import { type Benchmark, figure, interleave, median, ratio, table, time } from './frame.js';
import { INTERFACES, type Interface, TurnRig } from './turn-rig.js';

const SIZES = [0, 1000, 100_000];
const ROUNDS = 25;
const TURNS_PER_SAMPLE = 20;
const WARM_UP_TURNS = 4;
/**
 * SQLite checkpoints about every 180 turns, and a history built anew would meet that at the same turn each time.
 * With starts spread over this many turns, fewer than half of the samples can meet one, so no median has one.
 */
const PHASES = 50;
/** Enough turns in a row to pay for several checkpoints. Only the longest history has room for them. */
const SUSTAINED_TURNS = 1500;
/** The most that a turn adds to a history. */
const ROWS_PER_TURN = 5;
const DRIFT = 0.1;
const TARGET = 1.5;

/** A history that is built anew whenever one more sample would take it too far past its size. */
class History {
  /** The most rows that a timed turn has seen. */
  longest = 0;
  #rig: TurnRig | undefined;
  #samples = 0;

  constructor(
    readonly size: number,
    readonly newStore: () => Store,
  ) {}

  async sample(through: Interface, turns = TURNS_PER_SAMPLE): Promise<number> {
    const rig = await this.#ready(ROWS_PER_TURN * (turns + WARM_UP_TURNS + PHASES));
    // A history just built is in the processor's caches. These turns give a kept one the same start.
    if (this.size > 0) await time(WARM_UP_TURNS + ((2 * this.#samples++) % PHASES), rig[through]);
    const before = rig.replies;
    const micros = await time(turns, rig[through]);
    assert.equal(rig.replies - before, turns, `A turn through ${through} gave no reply.`);
    this.longest = Math.max(this.longest, await rig.rows());
    return micros;
  }

  async close(): Promise<void> {
    await this.#rig?.stop();
  }

  async #ready(moreRows: number): Promise<TurnRig> {
    if (this.#rig && (await this.#rig.rows()) + moreRows <= this.size * (1 + DRIFT)) return this.#rig;
    await this.close();
    const rig = await TurnRig.start(this.newStore());
    this.#rig = rig;
    while ((await rig.rows()) < this.size) for (const through of INTERFACES) await rig[through]();
    return rig;
  }
}

async function measure(store: string, histories: History[]): Promise<string[][]> {
  const rows: string[][] = [];
  for (const through of INTERFACES) {
    const samples = await interleave(histories, ROUNDS, (history) => history.sample(through));
    const [, short = [], long = []] = samples;
    const growth = ratio(long, short);
    const sustained = await histories.at(-1)?.sample(through, SUSTAINED_TURNS);
    rows.push([
      store,
      through,
      ...samples.map((micros) => `${figure(median(micros))} µs`),
      `${figure(growth, 2)} (${growth <= TARGET ? 'met' : 'MISSED'})`,
      `${figure(sustained ?? Number.NaN)} µs`,
    ]);
  }
  return rows;
}

export default {
  title: 'The cost of a turn',
  async run() {
    const folder = mkdtempSync(join(tmpdir(), 'earshot-bench-'));
    const stores = { memory: memoryStore, SQLite: () => sqliteStore(mkdtempSync(join(folder, 'store-'))) };
    const sizes = SIZES.map((size) => `${figure(size)} rows`);
    const rows = [
      ['Store', 'Through', ...sizes, `100,000 / 1,000 (at most ${TARGET})`, 'Sustained at 100,000'],
    ];
    const all: History[] = [];
    try {
      for (const [name, newStore] of Object.entries(stores)) {
        const histories = SIZES.map((size) => new History(size, newStore));
        all.push(...histories);
        rows.push(...(await measure(name, histories)));
      }
    } finally {
      for (const history of all) await history.close();
      rmSync(folder, { recursive: true });
    }
    const longest = SIZES.map((size) =>
      figure(Math.max(...all.filter((history) => history.size === size).map((history) => history.longest))),
    );
    const method = `Medians of ${ROUNDS} samples of ${TURNS_PER_SAMPLE} turns, which leave out SQLite's checkpoints. The last column has them: it is the mean of ${figure(SUSTAINED_TURNS)} turns in a row. While timed, the histories grew to at most ${longest.join(' / ')} rows.`;
    return { output: [table(rows), method] };
  },
} satisfies Benchmark;
