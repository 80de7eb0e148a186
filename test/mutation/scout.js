// Looks for a test that kills each mutant, and notes it in the history for Stryker to try first.
// Most tests pass with most mutants, so it turns many on at once and searches only when a test fails.
import { readFileSync } from 'node:fs';
import { History } from './history.js';
import { likeliestFirst } from './order.js';
import { BASELINE, HISTORY, PLAN, SLOW_MS, WORKERS } from './settings.js';
import { bundle } from './suite.js';
import { activate, catchStrays, trial } from './trial.js';

const baseline = JSON.parse(readFileSync(BASELINE, 'utf8'));
const { costs, coverage, variety } = baseline;
const history = new History(HISTORY);
const tests = variety.filter((test) => costs[test].ms < SLOW_MS);

catchStrays();
process.chdir(baseline.sandbox);
const load = bundle();
const clean = load();
let reloaded = { key: '', suite: clean };

const reaches = (test, mutant) => mutant.static || coverage[test]?.[mutant.id];

/** A static mutant acts on import, so it needs the code evaluated with it on. */
async function suiteWith(mutants) {
  const key = mutants.flatMap((mutant) => (mutant.static ? mutant.id : [])).join();
  if (key === '') return clean;
  if (key !== reloaded.key) {
    if (reloaded.suite !== clean) await reloaded.suite.close();
    activate(mutants);
    reloaded = { key, suite: load() };
  }
  return reloaded.suite;
}

async function fails(test, mutants) {
  const suite = await suiteWith(mutants).catch(() => undefined);
  const prepare = suite?.tests.get(costs[test].name);
  return !prepare || (await trial(prepare, mutants, costs[test])).failure !== undefined;
}

async function killsAlone(test, mutant) {
  const killed = await fails(test, [mutant]);
  if (killed && (await fails(test, []))) {
    // Something that a mutant started is still running, and a new process goes on from the history.
    history.note(mutant, [test]);
    if (await fails(test, [])) process.exit(1);
    return false;
  }
  history.note(mutant, killed ? [] : [test], killed ? test : undefined);
  return killed;
}

/** The length of the shortest start of `group` that fails, given that all of it does. */
async function firstFailing(test, group) {
  let [passing, failing] = [0, group.length];
  while (failing - passing > 1) {
    const middle = (passing + failing) >> 1;
    if (await fails(test, group.slice(0, middle))) failing = middle;
    else passing = middle;
  }
  return failing;
}

/** Runs every test against a group. Returns those that fail a test only in company, for a later group. */
async function sweep(mutants) {
  const left = new Set(mutants);
  const deferred = [];
  const passed = new Map(mutants.map((mutant) => [mutant, history.of(mutant).passed]));
  const untried = (test, mutant) => reaches(test, mutant) && !passed.get(mutant).has(test);
  for (const test of tests) {
    let group = [...left].filter((mutant) => untried(test, mutant));
    while (group.length > 0 && (await fails(test, group))) {
      const length = await firstFailing(test, group);
      const suspect = group[length - 1];
      const killed = await killsAlone(test, suspect);
      if (killed || length > 1) left.delete(suspect);
      if (!killed && length > 1) deferred.push(suspect);
      group = group.slice(length);
    }
  }
  for (const mutant of left)
    history.note(
      mutant,
      tests.filter((test) => untried(test, mutant)),
    );
  return deferred;
}

const before = (a, b) => a.line < b.line || (a.line === b.line && a.column <= b.column);

/** A mutant hides those inside it, so no two of a group overlap. */
const apart = (a, b) =>
  a.fileName !== b.fileName ||
  before(a.location.end, b.location.start) ||
  before(b.location.end, a.location.start);

let pending = [];
for (const mutant of JSON.parse(readFileSync(PLAN, 'utf8'))) {
  const { killer, passed } = history.of(mutant);
  if (mutant.id % WORKERS !== Number(process.argv[2]) || killer in costs) continue;
  const reaching = tests.filter((test) => reaches(test, mutant));
  let killed = false;
  for (const test of likeliestFirst(mutant, reaching, baseline, history).slice(0, passed.size ? 0 : 3)) {
    killed ||= await killsAlone(test, mutant);
  }
  if (!killed) pending.push(mutant);
}

while (pending.length > 0) {
  console.log(`Scouting: ${pending.length} mutants to go.`);
  const [group, rest] = [[], []];
  for (const mutant of pending) {
    const fits = group.every((other) => other.static === mutant.static && apart(other, mutant));
    (fits ? group : rest).push(mutant);
  }
  pending = [...rest, ...(await sweep(group))];
}
await clean.close();
process.exit(0);
