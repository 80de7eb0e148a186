export interface Benchmark {
  title: string;
  /** The names of its `--name VALUE` options. */
  options?: string[];
  run(options: Record<string, string | undefined>): Promise<Report>;
}

export interface Report {
  /** Paragraphs and tables, in Markdown. */
  output: string[];
  /** Wrong behaviour, which fails the run. A missed time is only printed, since it may be the machine's. */
  violations?: string[];
}

/**
 * Takes one sample of each case per round, in rotating order, so that a slow spell of the machine falls on all
 * of them alike. The first round only warms up. Returns the samples of each case.
 */
export async function interleave<Case, Sample>(
  cases: readonly Case[],
  rounds: number,
  sample: (of: Case) => Promise<Sample>,
): Promise<Sample[][]> {
  const runs = cases.map((of) => ({ of, samples: [] as Sample[] }));
  for (let round = 0; round <= rounds; round++) {
    const first = round % runs.length;
    for (const { of, samples } of [...runs.slice(first), ...runs.slice(0, first)])
      samples.push(await sample(of));
  }
  return runs.map(({ samples }) => samples.slice(1));
}

/** The mean microseconds of one call, over `times` calls in a row. */
export async function time(times: number, work: () => unknown): Promise<number> {
  const start = performance.now();
  for (let done = 0; done < times; done++) await work();
  return ((performance.now() - start) * 1000) / times;
}

export const mean = (values: readonly number[]) =>
  values.reduce((sum, value) => sum + value, 0) / values.length;

export function median(values: readonly number[]): number {
  const middle = (values.length - 1) / 2;
  return mean(values.toSorted((a, b) => a - b).slice(Math.floor(middle), Math.ceil(middle) + 1));
}

/** The median over the rounds of `a / b`, so that each ratio compares samples taken side by side. */
export const ratio = (a: readonly number[], b: readonly number[]) =>
  median(a.map((value, round) => value / (b[round] ?? Number.NaN)));

export const figure = (value: number, digits = 0) =>
  value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });

/** A Markdown table that also lines up in a terminal. The first row is its head. */
export function table([head = [], ...body]: readonly (readonly string[])[]): string {
  const widths = head.map((_, at) => Math.max(...[head, ...body].map((row) => row[at]?.length ?? 0)));
  return [head, widths.map((width) => '-'.repeat(width)), ...body]
    .map((row) => `| ${widths.map((width, at) => (row[at] ?? '').padEnd(width)).join(' | ')} |`)
    .join('\n');
}
