import { Unanswered } from '../core/call-failure.js';
import { EarshotError } from '../core/errors.js';
import type { Conversation } from './conversation.js';
import { ANSWER_KIND } from './state.js';
import type { Wake } from './wakes.js';

export interface Answer {
  text: string;
  /** Present if the provider refused or a limit ended the turn, so `text` may be no answer. */
  incomplete?: 'refused' | 'limit';
}

export type Progress =
  | { type: 'delta'; text: string }
  | { type: 'tool'; callId: string; name: string; status: 'started'; input: unknown }
  | { type: 'tool'; callId: string; name: string; status: 'finished'; isError: boolean }
  /** The deltas of this round turned out private or failed. `text` is all that was taken back. */
  | { type: 'retract'; text: string };

/** Somebody who waits for an `ask`. */
export interface Caller {
  resolve(answer: Answer): void;
  reject(error: unknown): void;
  onProgress?(progress: Progress): void;
  /** It waits in another process, and follows the `ask` to wherever its turn goes on. */
  remote?: boolean | undefined;
  /** The feed that it has caught up with. */
  following?: object;
}

/** A conversation's API input: who waits for which wake, and the answers kept for repeated ids. */
export class Asks {
  readonly #conversation: Conversation;
  readonly #callers: Map<string, Set<Caller>>;
  /** The wakes whose callers have not been told yet, which outlast the wakes' removal by one commit. */
  readonly #untold = new Map<string, Wake>();

  #lastLookup: Promise<unknown> | undefined;

  /** Rises with each answer that is kept for an id, which outdates any `answerTo` under way. */
  kept = 0;

  constructor(conversation: Conversation, callers: Map<string, Set<Caller>>) {
    this.#conversation = conversation;
    this.#callers = callers;
  }

  /** Calls resolve in their order, however the store's answers come, so that asks keep theirs. */
  answerTo(id: string): Promise<Answer | undefined> {
    const answer = Promise.all([this.#lookUp(id), this.#lastLookup]).then(([found]) => found);
    this.#lastLookup = answer.catch(() => {});
    return answer;
  }

  get waiting(): boolean {
    return this.#untold.size > 0;
  }

  callersOf(wakeId: string): ReadonlySet<Caller> | undefined {
    return this.#callers.get(wakeId);
  }

  join(wake: Wake, caller: Caller): void {
    this.#untold.set(wake.id, wake);
    this.#callers.getOrInsertComputed(wake.id, () => new Set()).add(caller);
  }

  /** When its last caller has left, the `ask` is withdrawn. */
  leave(wake: Wake, caller: Caller): void {
    const callers = this.#callers.get(wake.id);
    if (callers?.delete(caller) && callers.size === 0) this.#withdraw(wake);
  }

  /** The `ask` goes on without this caller, as after a crash. */
  detach(wake: Wake, caller: Caller): void {
    const callers = this.#callers.get(wake.id);
    if (callers?.delete(caller) && callers.size === 0) this.#callers.delete(wake.id);
  }

  /** An answer whose caller died in a crash goes to the host. */
  resolve(wake: Wake, answer: Answer): void {
    const { journal } = this.#conversation;
    const askId = wake.ask?.id;
    if (askId !== undefined) {
      journal.put(ANSWER_KIND, askId, answer);
      this.kept++;
    }
    this.#settle(wake, (callers) => {
      if (!callers && answer.text) this.#conversation.emit('speech', { text: answer.text, askId });
      for (const caller of callers ?? []) caller.resolve({ ...answer });
    });
  }

  /** Rejects once the wake is gone from the store, so that a caller who tries again is not answered twice. */
  reject(wake: Wake, error: unknown): void {
    this.#conversation.inbox.withdraw(wake.id);
    this.#conversation.wakes.remove(wake);
    this.#settle(wake, (callers) => {
      for (const caller of callers ?? []) caller.reject(error);
    });
  }

  /** Rejects at once all who wait. If that cannot be stored now, it is when the conversation next loads. */
  dismissAll(error: unknown, goesOn = true): void {
    const { wakes, writable } = this.#conversation;
    for (const wake of this.#untold.values()) {
      // Its answer is on its way to the store, and then to its callers.
      if (writable && !wakes.get(wake.id)) continue;
      for (const caller of this.#callers.get(wake.id) ?? []) {
        const follows = goesOn && caller.remote;
        caller.reject(follows ? new Unanswered(true) : error);
        if (follows) this.detach(wake, caller);
        else this.leave(wake, caller);
      }
    }
  }

  /** Rejects those who wait for a turn that is not going to start soon. */
  refuseWaiting(refusal: () => Error): void {
    for (const wake of this.#untold.values())
      if (this.#conversation.wakes.get(wake.id)) this.reject(wake, refusal());
  }

  withdrawAbandoned(): void {
    for (const wake of this.#conversation.wakes.values()) {
      if (this.#callers.get(wake.id)?.size === 0) this.#withdraw(wake);
    }
  }

  async #lookUp(id: string): Promise<Answer | undefined> {
    const { journal, runtime, scope } = this.#conversation;
    await journal.commit();
    const [answer] = (await runtime.store.lookup(scope, ANSWER_KIND, [id])) as (Answer | undefined)[];
    return answer && { ...answer };
  }

  /**
   * The wake of a running turn stays until that turn has ended. It loses its `ask` at once, so that neither a
   * repeat of its id nor a restart takes it up.
   */
  #withdraw(wake: Wake): void {
    const conversation = this.#conversation;
    const error = new EarshotError('aborted', 'The caller of the ask has gone.');
    if (conversation.turn.value?.wakes.includes(wake.id)) {
      conversation.wakes.add({ ...wake, ask: undefined });
      conversation.running?.cancel(error);
    } else this.reject(wake, error);
    conversation.changed();
  }

  #settle(wake: Wake, tell: (callers: ReadonlySet<Caller> | undefined) => void): void {
    this.#conversation.journal.afterCommit(() => {
      const callers = this.#callers.get(wake.id);
      this.#callers.delete(wake.id);
      this.#untold.delete(wake.id);
      tell(callers);
    });
  }
}
