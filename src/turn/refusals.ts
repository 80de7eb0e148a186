import { without } from '../agent/branch.js';
import { currentBranch, enterBranch, nextBranchName } from '../agent/branches.js';
import type { Conversation } from '../agent/conversation.js';
import type { WindowState } from '../agent/state.js';
import { newNotice } from '../agent/writes.js';
import { newId } from '../core/ids.js';
import type { Reading } from '../core/records.js';
import { dropDoneWakes } from '../wake/scheduler.js';
import type { Turn } from './turn.js';

/** So many rewinds in a row have not helped, so the cause lies in older history. */
const REWINDS_BEFORE_STARTING_AFRESH = 3;

const WITHHELD =
  '[withheld] The provider refused to go on from some input here, so it was taken out, with any tool calls around it. ' +
  'Those calls had run. The input was not answered.';

/** Counts the provider's refusals in a row. Call it before the answered watermark moves. */
export function noteResponse(
  { refusals, watermarks }: Conversation,
  reading: Reading,
  refused: boolean,
): void {
  const before = refusals.value;
  if (!refused) {
    if (before) refusals.reset();
    return;
  }
  const { count = 0, rewinds = 0, since = watermarks.answered } = before ?? {};
  refusals.set({
    count: count + 1,
    rewinds,
    since,
    through: before && count > 0 ? before.through : reading.position,
  });
}

/** Whether this turn's refusal leads to a rewind that it was only a bystander to, so that it runs again. */
export function getsAnotherTry(conversation: Conversation): boolean {
  return isDue(conversation) && (conversation.refusals.value?.count ?? 0) > 1;
}

function isDue({ agent, refusals }: Conversation): boolean {
  const { autoRewind = 2 } = agent.config;
  return autoRewind !== false && (refusals.value?.count ?? 0) >= autoRewind;
}

/**
 * A refused input stays in the history, so every later request would be refused too. This goes on from a branch
 * without what the first refused request added, but for the messages that still wait for a turn of their own.
 * Each rewind takes new refusals, and so new input, which bounds the tries.
 */
export function rewindIfDue(turn: Turn): void {
  const { conversation } = turn;
  const { refusals, wakes, inbox, runtime } = conversation;
  const streak = refusals.value;
  if (!streak || !isDue(conversation)) return;
  const { since, through } = streak;
  dropDoneWakes(conversation, new Set(turn.state.wakes));
  const waiting = new Set(wakes.placed.values());
  const refusedRows = turn.prompt.window.rows
    .filter(({ position }) => since < position && position <= through && !waiting.has(position))
    .filter(({ role, content }) => role !== 'assistant' || content.some(({ type }) => type === 'tool-call'))
    .map(({ position }) => position);

  const current = currentBranch(conversation);
  const rewinds = streak.rewinds + 1;
  const window =
    rewinds % REWINDS_BEFORE_STARTING_AFRESH === 0 ? afresh(current.window, since) : current.window;
  const ranges = without(current.ranges, refusedRows);
  const name = nextBranchName(conversation);
  enterBranch(
    conversation,
    { name, parent: current.name, forkedAt: since, ranges, consumed: since, answered: since, window },
    'refusal',
  );
  refusals.set({ ...streak, count: 0, rewinds });
  inbox.accept(newNotice(WITHHELD, runtime.clock.now()));
}

/** The empty summary keeps the next compaction from bringing the old rows back. */
function afresh(window: WindowState, through: number): WindowState {
  const summary = { id: newId(), text: '', through, previous: window.summary?.id };
  return { ...window, from: Math.max(window.from, through + 1), kept: [], summary, ready: undefined };
}
