import type { Wake } from '../agent/wakes.js';
import { plainWake } from '../agent/writes.js';
import { leaveReceipt } from '../channels/receipts.js';
import { locusKey } from '../core/destination.js';
import { failure } from '../core/errors.js';
import type { TurnOutcome } from '../core/events.js';
import type { CutShort } from '../core/records.js';
import { noteFailure, noteSuccess } from '../wake/failures.js';
import { dropWake } from '../wake/scheduler.js';
import { ROUND_BREAK } from './progress.js';
import { endRefused } from './refusals.js';
import type { Turn } from './turn.js';

export type Ending =
  | { kind: 'done' | 'refused' | 'limit' }
  | { kind: 'failed'; cause: unknown }
  | { kind: 'aborted' | 'given-up' | 'braked'; error: Error };

interface Broken {
  kind: CutShort;
  error: Error;
}

/** Ends a turn in one step, so that all of it is one commit. */
export function endTurn(turn: Turn, ending: Ending): void {
  const { conversation } = turn;
  turn.parts.speech.finish(conversation, turn.state, ending.kind !== 'done' && ending.kind !== 'limit');
  const { state } = turn;
  const taken = conversation.wakes.among(state.wakes);
  if (ending.kind === 'failed') fail(turn, taken, ending.cause);
  else if (ending.kind === 'braked') leaveForLater(turn, taken, ending, 'a turn here that was paused');
  else if ('error' in ending) breakOff(turn, taken, ending);
  else if (ending.kind === 'refused') endRefused(turn, taken, () => finish(turn, taken, 'refused'));
  else finish(turn, taken, ending.kind);

  const outcome = outcomeOf(ending, state.spoke !== 'no');
  const asked = taken.filter(({ readsDeferredWrite: mark }) => mark?.channel && !mark.ambient);
  const unanswered = state.spoke === 'locus' ? 0 : asked.length;
  conversation.turn.reset();
  leaveReceipt(conversation, turn.id);
  conversation.announce('turn:ended', { turn: turn.id, outcome, rounds: state.rounds, unanswered });
}

function outcomeOf({ kind }: Ending, spoke: boolean): TurnOutcome {
  if (kind === 'done') return spoke ? 'spoke' : 'silent';
  if (kind === 'braked') return 'limit';
  return kind === 'given-up' ? 'failed' : kind;
}

function finish(turn: Turn, taken: readonly Wake[], kind: 'done' | 'refused' | 'limit'): void {
  const { conversation, state } = turn;
  const { wakes, asks } = conversation;
  const answer = (since: number) => {
    const text = state.said
      .filter(({ read }) => read >= since)
      .map(({ text }) => text)
      .join(ROUND_BREAK);
    return kind === 'done' ? { text } : { text, incomplete: kind };
  };
  noteSuccess(conversation);
  for (const wake of taken) {
    // Its write did not fit, so it has yet to have its turn.
    if (wakes.whereIs(wake) === 'unread') continue;
    spend(turn, wake, kind === 'done' ? undefined : kind);
    if (wake.locus?.kind === 'ask') asks.resolve(wake, answer(0));
  }
  if (state.said.length === 0) return;
  for (const [id, position] of wakes.placed) {
    const wake = wakes.get(id);
    const steered = wake?.ask?.steer ? answer(position) : undefined;
    if (!wake || !steered?.text) continue;
    dropWake(conversation, wake, 'heard');
    asks.resolve(wake, steered);
  }
}

function fail(turn: Turn, taken: readonly Wake[], cause: unknown): void {
  const { conversation } = turn;
  const error = failure('turn-failed', `The turn of agent "${conversation.agent.name}" failed`, cause);
  if (noteFailure(conversation, cause)) conversation.journal.afterCommit(() => conversation.report(error));
  leaveForLater(turn, taken, { kind: 'failed', error }, 'an earlier turn here that failed');
}

/** The turn's wakes stay, and a plain one makes sure of another turn. A caller cannot wait for that. */
function leaveForLater(turn: Turn, taken: readonly Wake[], broken: Broken, reason: string): void {
  const { conversation, locus } = turn;
  if (locus.kind === 'ask') {
    breakOff(turn, taken, broken);
    return;
  }
  // One such wake per locus is enough, however many turns fail.
  const retry = plainWake(reason, conversation.runtime.clock.now(), locus);
  // The turn's own wakes may be dropped as heard, so this one carries who asked.
  const write = { authors: turn.state.askedBy, context: turn.context };
  const cause = taken.find((wake) => wake.cause === 'person')?.cause;
  conversation.wakes.add({ ...retry, id: `retry:${locusKey(locus)}`, write, cause });
}

/** The wakes are spent and callers are rejected, but a write that the turn never read keeps its wake. */
function breakOff(turn: Turn, taken: readonly Wake[], { kind, error }: Broken): void {
  const { wakes, asks } = turn.conversation;
  for (const wake of taken) {
    const unread = wakes.whereIs(wake) === 'unread';
    if (!unread) spend(turn, wake, kind);
    if (wake.locus?.kind !== 'ask') continue;
    asks.reject(wake, error);
    if (!unread && turn.prepared)
      turn.notice('[api] That caller has gone without an answer. Do not answer it anywhere else.');
  }
}

function spend({ conversation, id }: Turn, wake: Wake, cutShort: CutShort | undefined): void {
  conversation.wakes.remove(wake, { kind: 'turn', turn: id, cutShort, at: conversation.runtime.clock.now() });
}
