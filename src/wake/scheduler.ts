import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import type { Wake, Whereabouts } from '../agent/wakes.js';
import { nextTick } from '../core/clock.js';
import { channelOf, destinationKey, type Locus } from '../core/destination.js';
import { EarshotError } from '../core/errors.js';
import type { ConversationEvents } from '../core/events.js';
import type { DropReason } from '../core/records.js';
import { deferredWriteDone } from './deferred-write-done.js';
import { noteTry } from './failures.js';
import { dueTimes, holdOn, rouse } from './holds.js';
import { countTurn, guardedUntil } from './loop-guards.js';

/** The wakes that one turn takes, oldest first. With no locus, the turn speaks where the conversation does. */
export interface TurnPlan {
  locus: Locus | undefined;
  wakes: readonly [Wake, ...Wake[]];
}

/** Without a plan, it resumes the conversation's cut turn. */
export type RunTurn = (conversation: Conversation, plan?: TurnPlan) => Promise<void>;

/** A model and a store that never wait would otherwise keep the event loop from all else. */
const TURNS_BETWEEN_YIELDS = 64;

/** Holds each wake, drops it, or starts a turn for it. A conversation has one turn at a time. */
export class WakeScheduler {
  readonly #directory: Directory;
  readonly #runTurn: RunTurn;
  /** The conversations being served, and whether each changed since the scheduler last looked. */
  readonly #serving = new Map<Conversation, { changed: boolean }>();

  constructor(directory: Directory, runTurn: RunTurn) {
    this.#directory = directory;
    this.#runTurn = runTurn;
  }

  poke(conversation: Conversation): void {
    const serving = this.#serving.get(conversation);
    if (serving) serving.changed = true;
    else void conversation.spawn(() => this.#serve(conversation));
  }

  async #serve(conversation: Conversation): Promise<void> {
    const serving = { changed: true };
    const { workload } = this.#directory;
    this.#serving.set(conversation, serving);
    workload.begin(conversation);
    try {
      for (let turns = 1; serving.changed; turns++) {
        serving.changed = false;
        await conversation.wakes.locate();
        if (conversation.state !== 'active') return;
        if (rouse(conversation, conversation.runtime.clock.now())) this.#directory.shareChange(conversation);
        const cut = conversation.turn.value;
        const errand = cut ? undefined : conversation.errands.shift();
        if (errand) await errand();
        if (!cut && !errand && workload.declines(conversation)) return conversation.changed();
        const plan = cut || errand ? undefined : nextTurn(conversation);
        if (cut || plan) await this.#runTurn(conversation, plan);
        if (cut || plan || errand) serving.changed = true;
        await conversation.journal.commit();
        if (turns % TURNS_BETWEEN_YIELDS === 0) await nextTick();
      }
    } finally {
      this.#serving.delete(conversation);
      workload.end(conversation);
    }
  }
}

/** Goes through the due wakes, oldest first, dropping those that are done, until it has a turn. Else sets the alarm. */
function nextTurn(conversation: Conversation): TurnPlan | undefined {
  const { wakes, asks, alarm } = conversation;
  const now = conversation.runtime.clock.now();
  const hold = holdOn(conversation, now);
  if (hold.until > now) {
    if (hold.refusal) asks.refuseWaiting(hold.refusal);
    alarm.set(wakes.size > 0 ? hold.until : Infinity);
    return undefined;
  }

  const dueAt = dueTimes(conversation, now);
  let next = Infinity;
  const runs = (wake: Wake) => {
    // Another turn has read it, and that was undone. A turn of its own would answer without seeing it.
    if (wake.ask && wakes.whereIs(wake) === 'gone') {
      asks.reject(
        wake,
        new EarshotError('aborted', 'The conversation left the branch that had this ask. Ask again.'),
      );
      return false;
    }
    const due = dueAt(wake);
    if (due > now) next = Math.min(next, due);
    const verdict = due > now ? 'wait' : judge(conversation, wake);
    if (verdict !== 'run' && verdict !== 'wait') dropWake(conversation, wake, verdict);
    const guarded = verdict === 'run' ? guardedUntil(conversation, wake, now) : 0;
    if (guarded > now) next = Math.min(next, guarded);
    return verdict === 'run' && guarded <= now;
  };
  let locus: Locus | undefined;
  for (const wake of wakes.values()) {
    if (!wake.locus || !runs(wake)) continue;
    locus = wake.locus;
    break;
  }
  const candidates = [
    ...(locus ? wakes.of(locus) : []),
    ...(locus?.kind === 'ask' ? [] : wakes.of(undefined)),
  ];
  const [first, ...rest] = candidates.filter(runs).sort((a, b) => a.at - b.at);
  alarm.set(first ? Infinity : next);
  if (!first) return undefined;
  noteTry(conversation);
  countTurn(conversation, [first, ...rest], now);
  return { locus, wakes: [first, ...rest] };
}

function judge(conversation: Conversation, wake: Wake): 'run' | 'wait' | DropReason {
  const { watermarks, wakes } = conversation;
  const where = wakes.whereIs(wake);
  // It came a moment ago, and has brought the scheduler back for another look.
  if (wake.write && where === undefined) return 'wait';
  const mark = wake.readsDeferredWrite;
  if (!mark || where === undefined) return 'run';
  const done = deferredWriteDone(mark, where, watermarks);
  if (done) return done;
  return awaitsPost(conversation, wake, where) ? 'wait' : 'run';
}

/** Whether a post is on its way to the channel of a wake's write, written after reading it. */
export function awaitsPost(
  { watermarks, posts }: Conversation,
  wake: Wake,
  where: Whereabouts | undefined,
): boolean {
  const channel = wake.readsDeferredWrite?.channel;
  if (!channel || typeof where !== 'number') return false;
  const key = destinationKey(channel);
  return [...posts.values()].some(
    (post) => watermarks.covers(post.reading, where) && destinationKey(post.to) === key,
  );
}

/** Judges now, due or not, each wake whose write has been placed. */
export function dropDoneWakes(conversation: Conversation, except?: ReadonlySet<string>): void {
  const { wakes, watermarks } = conversation;
  for (const [id, position] of [...wakes.placed]) {
    const wake = except?.has(id) ? undefined : wakes.get(id);
    const done = wake?.readsDeferredWrite && deferredWriteDone(wake.readsDeferredWrite, position, watermarks);
    if (wake && done) dropWake(conversation, wake, done);
  }
}

export function dropWake(conversation: Conversation, wake: Wake, reason: DropReason): void {
  conversation.wakes.remove(wake, { kind: 'dropped', reason, at: conversation.runtime.clock.now() });
  conversation.announce('wake:dropped', describeDrop(wake, reason));
}

export function describeDrop(wake: Wake, reason: DropReason): ConversationEvents['wake:dropped'] {
  const locus = channelOf(wake.locus);
  return { reason, writeId: wake.id, locus: locus && { ...locus } };
}
