import { fileURLToPath } from 'node:url';

/** The tests that run in one process. Those of scripts are left out because each starts a sandbox. */
export const TEST_FILES = /^test\/(agent|channels|gate|intake|scenarios|wake)\/(?!scripts).*\.test\.ts$/;

/** Each of these takes as long as a hundred others. */
export const LEFT_OUT = /a megabyte of|whenever edits race|whatever the sizes|10,000 waiting/;

/** The scout passes over a test that takes longer. */
export const SLOW_MS = 400;

/** How long a mutant is tried by itself before it counts as a survivor. */
export const BUDGET_MS = Number(process.env.BUDGET_MS ?? 100);

export const WORKERS = Number(process.env.WORKERS ?? 1);

const report = (name) => fileURLToPath(new URL(`reports/${name}`, import.meta.url));

export const BASELINE = report('baseline.json');
export const HISTORY = report('history.jsonl');
export const PLAN = report('plan.json');
