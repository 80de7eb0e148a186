import type { Lineage, Range } from './branch.js';
import type { Conversation } from './conversation.js';
import type { Summary, WindowState } from './state.js';

export const PARKED_KIND = 'parked';
export const SUMMARY_KIND = 'summary';

/** All that belongs to a branch. Drafts, posts, timers and unread writes belong to its conversation instead. */
export interface BranchRecord extends Lineage {
  name: string;
  ranges: readonly Range[];
  consumed: number;
  answered: number;
  window: WindowState;
}

export function currentBranch({ branch, watermarks, window }: Conversation): BranchRecord {
  const { name, ranges, lineage } = branch;
  return {
    name,
    ranges,
    ...lineage,
    consumed: watermarks.consumed,
    answered: watermarks.answered,
    window: window.value,
  };
}

/** The branches that are not the current one. */
export async function parkedBranches({ journal, runtime, scope }: Conversation): Promise<BranchRecord[]> {
  await journal.commit();
  return (await runtime.store.entries(scope, [PARKED_KIND])).map(({ value }) => value as BranchRecord);
}

export async function parkedBranch(
  { journal, runtime, scope }: Conversation,
  name: string,
): Promise<BranchRecord | undefined> {
  await journal.commit();
  const [record] = await runtime.store.lookup(scope, PARKED_KIND, [name]);
  return record as BranchRecord | undefined;
}

/** Names the next branch that nobody names. A host's names cannot take this form. */
export function nextBranchName({ counters }: Conversation): string {
  const branches = (counters.value.branches ?? 0) + 1;
  counters.update({ branches });
  return `~${branches}`;
}

/** Parks the current branch and goes on from `target`. No turn may make a request meanwhile. */
export function enterBranch(
  conversation: Conversation,
  target: BranchRecord,
  reason: 'fork' | 'switch' | 'undo' | 'refusal',
): void {
  const { branch, journal, watermarks, wakes, window } = conversation;
  const { name, ranges, parent, forkedAt } = target;
  journal.put(PARKED_KIND, branch.name, currentBranch(conversation));
  journal.delete(PARKED_KIND, name);
  branch.become(ranges, parent === undefined ? {} : { parent, forkedAt });
  watermarks.enter(name, target);
  window.set(target.window);
  wakes.forgetPlaced();
  conversation.rewritten('branch');
  conversation.announce('branch:changed', { branch: name, reason });
}

/** The newest of a chain of summaries that tells of nothing after `position`. */
export async function summaryUpTo(
  { runtime, scope }: Conversation,
  newest: Summary | undefined,
  position: number,
): Promise<Summary | undefined> {
  let summary = newest;
  while (summary && summary.through > position) {
    const [previous] =
      summary.previous === undefined
        ? []
        : await runtime.store.lookup(scope, SUMMARY_KIND, [summary.previous]);
    summary = previous as Summary | undefined;
  }
  return summary;
}

/** Deletes every summary, of any branch, that may tell of the row at `position`. */
export async function forgetSummaries(conversation: Conversation, position: number): Promise<void> {
  const { journal, runtime, scope, window } = conversation;
  const cleaned = async (state: WindowState): Promise<WindowState> => ({
    ...state,
    summary: await summaryUpTo(conversation, state.summary, position - 1),
    ready: undefined,
  });
  // A summary that is being written is dropped when it finds that the conversation has been rewritten.
  conversation.epoch++;
  const parked = await parkedBranches(conversation);
  const windows = await Promise.all(parked.map((record) => cleaned(record.window)));
  const current = await cleaned(window.value);
  const summaries = await runtime.store.entries(scope, [SUMMARY_KIND]);

  for (const [index, record] of parked.entries())
    journal.put(PARKED_KIND, record.name, { ...record, window: windows[index] });
  window.set(current);
  // It can hold a summary too.
  conversation.refusals.reset();
  for (const { key, value } of summaries)
    if ((value as Summary).through >= position) journal.delete(SUMMARY_KIND, key);
}
