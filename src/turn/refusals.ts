import { without } from '../agent/branch.js';
import { currentBranch, enterBranch, nextBranchName, SUMMARY_KIND } from '../agent/branches.js';
import type { Conversation } from '../agent/conversation.js';
import type { Refusals } from '../agent/state.js';
import type { Wake } from '../agent/wakes.js';
import { newNotice } from '../agent/writes.js';
import { newId } from '../core/ids.js';
import type { Reading } from '../core/records.js';
import { dropDoneWakes } from '../wake/scheduler.js';
import type { Turn } from './turn.js';

/** After so many rewinds in a row that have not helped, older history is under suspicion. */
const REWINDS_BEFORE_TRYING_AFRESH = 2;

const WITHHELD =
  '[withheld] The provider refused some earlier input, so it was taken out, with any tool calls around it. ' +
  'Those calls had run. That input was not answered.';

/** Counts the provider's refusals in a row. Call it before the answered watermark moves. */
export function noteResponse(
  { refusals, watermarks }: Conversation,
  { position }: Reading,
  refused: boolean,
): void {
  const streak = refusals.value ?? { count: 0, rewinds: 0, since: watermarks.answered, through: position };
  if (!refused) refusals.reset();
  else refusals.set({ ...streak, count: streak.count + 1, ...(streak.count === 0 && { through: position }) });
}

/**
 * Ends a refused turn. The refused input stays in the history, where it would have every later request refused too.
 * So only the first refusal counts against its own turn, and a later one leads to a rewind and another try. Each
 * rewind takes a first refusal, which spends its wakes, and that bounds the tries.
 */
export function endRefused(turn: Turn, taken: readonly Wake[], spendWakes: () => void): void {
  const { conversation } = turn;
  const { agent, refusals, wakes, window } = conversation;
  const { autoRewind = 2 } = agent.config;
  const streak = refusals.value;
  if (!streak || autoRewind === false) {
    spendWakes();
    return;
  }

  if (streak.setAside) {
    // Refused without the older history too, which clears it.
    window.set(streak.setAside);
    conversation.rewritten('window');
    refusals.update({ setAside: undefined });
  } else if (streak.count === 1 && streak.rewinds >= REWINDS_BEFORE_TRYING_AFRESH) {
    tryAfresh(turn, streak);
    return;
  }

  const { count } = streak;
  if (count === 1) spendWakes();
  else if (count < autoRewind) {
    const spent = taken.flatMap((wake) => {
      const position = wakes.placed.get(wake.id) ?? 0;
      return position > (streak.rewoundAt ?? 0) && wake.locus?.kind !== 'ask' ? { wake, position } : [];
    });
    refusals.update({ bystanders: [...(streak.bystanders ?? []), ...spent] });
    spendWakes();
  }
  if (count >= autoRewind) rewind(turn, streak);
}

/** Goes on without what the first refused request added, but for the messages that still wait for a turn. */
function rewind(turn: Turn, { since, through, rewinds, bystanders = [] }: Refusals): void {
  const { conversation } = turn;
  const { refusals, wakes, inbox, runtime } = conversation;
  dropDoneWakes(conversation, new Set(turn.state.wakes));
  for (const { wake } of bystanders) wakes.add(wake);
  const waiting = new Set([...wakes.placed.values(), ...bystanders.map(({ position }) => position)]);
  const refusedRows = turn.prompt.window.rows
    .filter(({ position }) => since < position && position <= through && !waiting.has(position))
    .filter(({ role, content }) => role !== 'assistant' || content.some(({ type }) => type === 'tool-call'))
    .map(({ position }) => position);
  branchOff(conversation, since, refusedRows);
  refusals.set({ count: 0, rewinds: rewinds + 1, since, through, rewoundAt: conversation.watermarks.end });
  inbox.accept(newNotice(WITHHELD, runtime.clock.now()));
}

/** Has the turn run again with nothing changed but that older history is out of view. If that helps, it stays so. */
function tryAfresh(turn: Turn, streak: Refusals): void {
  const { conversation } = turn;
  const { refusals, window, journal } = conversation;
  const { since } = streak;
  const before = window.value;
  dropDoneWakes(conversation, new Set(turn.state.wakes));
  branchOff(conversation, since, []);
  // The empty summary keeps the next compaction from bringing the old rows back.
  const summary = { id: newId(), text: '', through: since, previous: before.summary?.id };
  journal.put(SUMMARY_KIND, summary.id, summary);
  window.update({ from: Math.max(before.from, since + 1), kept: [], summary, ready: undefined });
  refusals.set({ ...streak, count: 0, setAside: before });
}

function branchOff(conversation: Conversation, since: number, leftOut: readonly number[]): void {
  const { name: parent, ranges, window } = currentBranch(conversation);
  const lineage = { name: nextBranchName(conversation), parent, forkedAt: since };
  enterBranch(
    conversation,
    { ...lineage, ranges: without(ranges, leftOut), consumed: since, answered: since, window },
    'refusal',
  );
}
