import type { Conversation } from '../agent/conversation.js';
import type { Wake } from '../agent/wakes.js';
import { nextTick } from '../core/clock.js';
import { channelOf, destinationKey, type Locus, locusKey } from '../core/destination.js';
import type { DropReason } from '../core/records.js';
import { deferredWriteDone } from './deferred-write-done.js';
import { failureHold, noteTry } from './failures.js';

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
  readonly #runTurn: RunTurn;
  /** The conversations being served, and whether each changed since the scheduler last looked. */
  readonly #serving = new Map<Conversation, { changed: boolean }>();

  constructor(runTurn: RunTurn) {
    this.#runTurn = runTurn;
  }

  poke(conversation: Conversation): void {
    const serving = this.#serving.get(conversation);
    if (serving) serving.changed = true;
    else void conversation.spawn(() => this.#serve(conversation));
  }

  async #serve(conversation: Conversation): Promise<void> {
    const serving = { changed: true };
    this.#serving.set(conversation, serving);
    try {
      for (let turns = 1; serving.changed; turns++) {
        serving.changed = false;
        await conversation.wakes.locate();
        if (conversation.state !== 'active') return;
        const cut = conversation.turn.value;
        const plan = cut ? undefined : nextTurn(conversation);
        if (cut || plan) {
          await this.#runTurn(conversation, plan);
          serving.changed = true;
        }
        await conversation.journal.commit();
        if (turns % TURNS_BETWEEN_YIELDS === 0) await nextTick();
      }
    } finally {
      this.#serving.delete(conversation);
    }
  }
}

/** Drops the due wakes that are done, and plans a turn for the rest or sets the alarm. */
function nextTurn(conversation: Conversation): TurnPlan | undefined {
  const { wakes, asks, alarm } = conversation;
  const now = conversation.runtime.clock.now();
  const hold = failureHold(conversation);
  const due: Wake[] = [];
  let next = Infinity;
  for (const wake of wakes.values()) {
    const dueAt = Math.max(wake.dueAt, hold.until);
    if (dueAt <= now) {
      const verdict = judge(conversation, wake);
      if (verdict === 'run') due.push(wake);
      else if (verdict !== 'wait') dropWake(conversation, wake, verdict);
    } else if (hold.refusal && asks.callersOf(wake.id)) asks.reject(wake, hold.refusal());
    else next = Math.min(next, dueAt);
  }
  alarm.set(next);

  const locus = due.find((wake) => wake.locus)?.locus;
  const key = locus && locusKey(locus);
  const [first, ...rest] = due.filter((wake) =>
    wake.locus ? locusKey(wake.locus) === key : locus?.kind !== 'ask',
  );
  if (!first) return undefined;
  noteTry(conversation);
  return { locus, wakes: [first, ...rest] };
}

function judge(conversation: Conversation, wake: Wake): 'run' | 'wait' | DropReason {
  const { watermarks, wakes, posts } = conversation;
  const where = wakes.whereIs(wake);
  // It came a moment ago, and has brought the scheduler back for another look.
  if (wake.write && where === undefined) return 'wait';
  const mark = wake.readsDeferredWrite;
  if (!mark || where === undefined) return 'run';
  const done = deferredWriteDone(mark, where, watermarks);
  if (done) return done;
  if (mark.channel && typeof where === 'number') {
    const key = destinationKey(mark.channel);
    for (const post of posts.values()) {
      if (watermarks.covers(post.reading, where) && destinationKey(post.to) === key) return 'wait';
    }
  }
  return 'run';
}

export function dropWake(conversation: Conversation, wake: Wake, reason: DropReason): void {
  conversation.wakes.remove(wake, { kind: 'dropped', reason, at: conversation.runtime.clock.now() });
  conversation.announce('wake:dropped', { reason, writeId: wake.id, locus: channelOf(wake.locus) });
}
