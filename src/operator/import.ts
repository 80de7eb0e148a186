import { z } from 'zod';
import { type BranchRecord, PARKED_KIND, SUMMARY_KIND } from '../agent/branches.js';
import type { Conversation } from '../agent/conversation.js';
import { parseScope } from '../agent/names.js';
import {
  BRANCH_KIND,
  COUNTERS_KIND,
  PIN_KIND,
  TIMER_KIND,
  WATERMARKS_KIND,
  WINDOW_KIND,
} from '../agent/state.js';
import { newWrite } from '../agent/writes.js';
import { nextTick } from '../core/clock.js';
import { HeldElsewhere } from '../core/cluster.js';
import { EarshotError } from '../core/errors.js';
import { saidKind } from '../core/records.js';
import { STAGING } from '../core/scopes.js';
import type { Change, Store } from '../core/store.js';
import { quoted } from '../core/text.js';
import { describeIssues } from '../core/validate.js';
import { type ArchiveLine, archiveLine, FORMAT } from './archive.js';
import { badLine, jsonLines, type TextSource } from './json-lines.js';

const BATCH = { lines: 1000, weight: 4_000_000 };

/** Where an import is built, unseen, until it takes its conversation's place in one step. */
export function stagingOf(scope: string): string {
  const { agent, conversation } = parseScope(scope);
  return agent + STAGING + conversation;
}

export async function assertEmpty(conversation: Conversation): Promise<void> {
  const { journal, runtime, scope, key, watermarks, wakes, posts, counters } = conversation;
  await journal.commit();
  const unread = await runtime.store.writes(scope, { at: 'unread', order: 'oldest', limit: 1 });
  if (unread.length + watermarks.end + wakes.size + posts.size + counters.value.drafts === 0) return;
  throw new EarshotError(
    'invalid-input',
    `Nothing was imported, because the conversation ${quoted(key)} is not empty. Erase it first, or choose another.`,
  );
}

/** What gives a conversation the staged import. It keeps its timers, and the pins that the import does not set. */
export async function adoption({ runtime, scope, pins, timers }: Conversation): Promise<Change[]> {
  const from = stagingOf(scope);
  const imported = new Set((await runtime.store.entries(from, [PIN_KIND])).map(({ key }) => key));
  const put = (kind: string, key: string, value: unknown, dueAt?: number): Change => ({
    op: 'put',
    scope,
    kind,
    key,
    value,
    dueAt,
  });
  return [
    { op: 'move', scope, from },
    ...[...pins.keys()]
      .filter((name) => !imported.has(name))
      .map((name) => put(PIN_KIND, name, pins.get(name))),
    ...[...timers.values()].map((timer) => put(TIMER_KIND, timer.id, timer, timer.dueAt)),
  ];
}

export const importUnderWay = (): EarshotError =>
  new EarshotError(
    'invalid-input',
    'Nothing was imported: another import into that conversation is under way.',
  );

/** Stages an export between the `check` that the conversation is empty and its adoption. Returns its number of rows. */
export async function importInto(
  store: Store,
  scope: string,
  source: TextSource,
  steps: { check(): Promise<void>; adopt(): Promise<void> },
): Promise<number> {
  // Two imports would mix their rows where they are built.
  const fence = await store.claim(stagingOf(scope)).catch((error) => {
    throw error instanceof HeldElsewhere ? importUnderWay() : error;
  });
  try {
    await steps.check();
    const rows = await stage(store, stagingOf(scope), source);
    await steps.adopt();
    // Builds the index now, so that the agent's first search does not wait for it. That search would do it too.
    await store
      .search(scope, { text: '', from: 1, before: { position: 1, seq: 0 }, limit: 1 })
      .catch(() => {});
    return rows;
  } catch (error) {
    // If the store is what failed, the next import or erasure of this conversation clears it.
    await store.commit([{ op: 'clear', scope: stagingOf(scope) }]).catch(() => {});
    throw error;
  } finally {
    await store.release(fence).catch(() => {});
  }
}

/** Checks an export and stores it in `scope`, a batch at a time. */
async function stage(store: Store, scope: string, source: TextSource): Promise<number> {
  const reader = new Reader(scope);
  let batch: [number, Change[]][] = [];
  let weight = 0;
  let last = 0;
  await store.commit([{ op: 'clear', scope }]);
  for await (const [value, number, length] of jsonLines(source)) {
    if (last === 0) checkFormat(value, number);
    else batch.push([number, reader.read(value, number)]);
    last = number;
    weight += length;
    if (batch.length < BATCH.lines && weight < BATCH.weight) continue;
    await commit(store, batch);
    batch = [];
    weight = 0;
    await nextTick();
  }
  if (last === 0) throw badLine(1, 'the file is empty');
  await commit(store, batch);
  if (!reader.ended) throw badLine(last, 'the file stops here with no "end" line, so it may be cut short');
  return reader.rows;
}

function checkFormat(value: unknown, number: number): void {
  const { data } = z.object({ format: z.literal(FORMAT.format), version: z.number() }).safeParse(value);
  if (!data) throw badLine(number, `an export begins with ${JSON.stringify(FORMAT)}`);
  if (data.version !== FORMAT.version)
    throw badLine(
      number,
      `the file has version ${data.version}, and this release of earshot reads version ${FORMAT.version}`,
    );
}

/** Only the store knows every id so far. When it refuses a batch, the lines are tried singly to find the one. */
async function commit(store: Store, batch: readonly [number, Change[]][]): Promise<void> {
  try {
    await store.commit(batch.flatMap(([, changes]) => changes));
  } catch {
    for (const [number, changes] of batch) {
      const [first] = changes;
      if (first?.op === 'accept' && (await store.locate(first.scope, [first.write.id]))[0])
        throw badLine(number, `an earlier line has the write ${quoted(first.write.id)} already`);
      await store.commit(changes);
    }
  }
}

/** Turns lines into changes, and checks what must hold between lines. */
class Reader {
  rows = 0;
  ended = false;
  readonly #scope: string;
  readonly #summaries = new Set<string>();
  readonly #branches = new Set<string>();
  #current: BranchRecord | undefined;

  constructor(scope: string) {
    this.#scope = scope;
  }

  read(value: unknown, number: number): Change[] {
    const { data, error } = archiveLine.safeParse(value);
    if (!data) throw badLine(number, describeIssues(error));
    const fault = this.#faultIn(data);
    if (fault) throw badLine(number, fault);
    return this.#changesOf(data);
  }

  #faultIn(line: ArchiveLine): string | false {
    const { rows } = this;
    if (this.ended) return 'it comes after the "end" line';
    switch (line.type) {
      case 'row':
        if (this.#current) return 'rows must come before branches';
        return line.row.position !== rows + 1 && `the next row is ${rows + 1}, not ${line.row.position}`;
      case 'said':
        return line.position > rows && `there is no row ${line.position} yet`;
      case 'summary': {
        // A chain that ran in a circle would never be read to its end.
        const { id, previous } = line.summary;
        if (this.#summaries.has(id)) return `there is a summary ${quoted(id)} already`;
        return (
          previous !== undefined &&
          !this.#summaries.has(previous) &&
          'its previous summary is on no earlier line'
        );
      }
      case 'branch':
        if (this.#branches.has(line.branch.name))
          return `there is a branch ${quoted(line.branch.name)} already`;
        return !isOrderly(line.branch, rows) && `its positions must rise, and lie within the ${rows} rows`;
      case 'end':
        return line.rows !== rows && `it counts ${line.rows} rows, and the file has ${rows}`;
      default:
        return false;
    }
  }

  #changesOf(line: ArchiveLine): Change[] {
    const scope = this.#scope;
    switch (line.type) {
      case 'write':
        return [{ op: 'accept', scope, write: newWrite(line.write) }];
      case 'row': {
        const { row } = line;
        this.rows++;
        if (row.kind === 'left-out')
          return [{ op: 'append', scope, row: { ...row, through: Number.MAX_SAFE_INTEGER } }];
        if (row.kind !== 'write') return [{ op: 'append', scope, row }];
        const write = newWrite(row.write);
        return [
          { op: 'accept', scope, write },
          { op: 'append', scope, row: { ...row, write } },
        ];
      }
      case 'said':
        return [this.#put(saidKind(line.position), line.said, line.said.id)];
      case 'summary':
        this.#summaries.add(line.summary.id);
        return [this.#put(SUMMARY_KIND, line.summary, line.summary.id)];
      case 'pin':
        return [this.#put(PIN_KIND, line.text, line.name)];
      case 'branch':
        this.#branches.add(line.branch.name);
        if (this.#current) return [this.#put(PARKED_KIND, line.branch, line.branch.name)];
        this.#current = line.branch;
        return [];
      case 'end':
        this.ended = true;
        return this.#state();
    }
  }

  /** The entries that a conversation is loaded from. With no branch line, all rows are one branch, and answered. */
  #state(): Change[] {
    const end = this.rows;
    const { name, ranges, consumed, answered, window, ...lineage } = this.#current ?? {
      name: 'main',
      ranges: end > 0 ? [[1, end] as const] : [],
      consumed: end,
      answered: end,
      window: { from: 1, kept: [] },
    };
    const open = ranges.at(-1)?.[1] === end ? ranges.at(-1) : undefined;
    const branches = [...this.#branches].reduce(
      (most, each) => Math.max(most, Number(/^~(\d{1,9})$/.exec(each)?.[1] ?? 0)),
      0,
    );
    return [
      this.#put(WATERMARKS_KIND, { branch: name, end, consumed, answered }),
      this.#put(BRANCH_KIND, {
        ...lineage,
        closed: open ? ranges.slice(0, -1) : ranges,
        from: open?.[0] ?? end + 1,
      }),
      this.#put(WINDOW_KIND, window),
      this.#put(COUNTERS_KIND, { drafts: 0, bounces: 0, branches }),
    ];
  }

  #put(kind: string, value: unknown, key = ''): Change {
    return { op: 'put', scope: this.#scope, kind, key, value };
  }
}

function isOrderly({ ranges, consumed, answered, window }: BranchRecord, rows: number): boolean {
  const rises = (...positions: (readonly number[])[]) =>
    positions.flat().every((position, index, all) => position >= (all[index - 1] ?? 0));
  return (
    rises(
      ranges.flatMap(([first, last]) => [first, last, last + 1]),
      [rows + 1],
    ) &&
    rises([answered, consumed, rows]) &&
    rises(
      window.kept.flatMap((position) => [position, position + 1]),
      [window.from, rows + 1],
    ) &&
    [window.summary, window.ready?.summary].every((summary) => (summary?.through ?? 0) <= rows)
  );
}
