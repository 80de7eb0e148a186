import type { Agents } from '../agent/agents.js';
import { scopeOf } from '../agent/names.js';
import { BATCH_KIND } from '../agent/state.js';
import type { Wake } from '../agent/wakes.js';
import { newWrite } from '../agent/writes.js';
import { inherit } from '../coalescer/identity.js';
import type { RenderSteps } from '../coalescer/renders.js';
import {
  afterReading,
  type Fold,
  fold,
  freeze,
  type Mode,
  outcomeOf,
  plan,
  type Reader,
  type Slot,
  type Step,
  SUBJECT_KIND,
  type SubjectState,
  unreadOf,
} from '../coalescer/subject.js';
import type { ContentBlock } from '../core/blocks.js';
import { destination } from '../core/destination.js';
import { EarshotError } from '../core/errors.js';
import { isEmpty } from '../core/payload.js';
import type { Poster, Write } from '../core/records.js';
import { FRAMEWORK_SCOPE } from '../core/runtime.js';
import type { Coalesce, Receipt } from '../core/server.js';
import { AMBIENT, hasTag } from '../core/tags.js';
import { type Addressing, type Arrival, hasCopy } from './arrival.js';
import type { Batch, Delivery } from './batch.js';
import type { Intake } from './intake.js';

/** No turn reads this lane. A batch waits in it until it is rendered, so that its wake has a write to stand for. */
const UNRENDERED_LANE = 'unrendered';

export type Occurrence = Arrival & { eventId: string; coalesce: Coalesce };

/** Carries out the coalescer's decisions in the intake's transactions, which puts all changes of a subject in one order. */
export class Coalescing implements RenderSteps {
  readonly #agents: Agents;
  readonly #addressing: Addressing;
  readonly #intake: Intake;

  constructor(agents: Agents, addressing: Addressing, intake: Intake) {
    this.#agents = agents;
    this.#addressing = addressing;
    this.#intake = intake;
  }

  async enter(batch: Batch, given: Occurrence, echoOf: Poster | undefined): Promise<Receipt> {
    const { from, coalesce, eventId } = given;
    const subject = {
      key: coalesce.key,
      channelId: from?.channelId,
      scope: from ? undefined : coalesce.scope,
    };
    const key = JSON.stringify([given.sender, from?.serverId, subject.channelId, subject.scope, subject.key]);
    const before = await this.#read(batch, key);
    const identity = inherit({ ...given, postedBy: echoOf, threadId: from?.threadId }, before?.identity);
    const { threadId, postedBy, ...inherited } = identity;
    const occurrence = {
      ...given,
      ...inherited,
      from: from && destination(from.serverId, from.channelId, threadId),
    };
    const readers = this.#addressing.readersOf(occurrence);
    const mode = await this.#modeOf(batch, coalesce, before, readers);
    const complete = before?.complete ?? coalesce.initial === true;

    // The copy that an agent has of its own post stands for the first version, which cannot be taken back.
    const copied = mode === 'plain' && !before;
    const steps = plan({ complete, slots: before?.slots ?? [] }, readers, mode, !isEmpty(given.content)).map(
      (step) =>
        copied && hasCopy(step.slot.agent, postedBy)
          ? { ...step, slot: afterReading(step.slot), deliver: false }
          : step,
    );
    const displaces = before?.slots.some(({ occupant }) => occupant && !occupant.rendered) && before.identity;
    const ambient = hasTag(occurrence, AMBIENT) && (!displaces || hasTag(displaces, AMBIENT));
    const pending =
      mode === 'deferred' && steps.some(({ deliver }) => deliver)
        ? fold(before?.pending, { eventId, at: given.at, data: coalesce.data }, given.content, ambient)
        : undefined;

    const changes = [];
    for (const step of steps)
      changes.push(await this.#carryOut(batch, step, occurrence, postedBy, mode, pending));
    const receipt = await batch.deliver(changes.map(({ delivery }) => delivery));
    if (!receipt.accepted) return receipt;

    // An agent whose conversation has changed has two steps, and the later is its slot.
    const slots = [...new Map(changes.map(({ slot }) => [slot.agent, slot])).values()];
    const rendering = coalesce.deferred ? before?.rendering : undefined;
    await this.#write(batch, key, before, {
      serverId: given.sender.serverId,
      subject,
      complete,
      eventId,
      identity,
      slots,
      pending,
      rendering,
    });
    const outcome = outcomeOf(steps, mode);
    return {
      accepted: true,
      coalesce: before && outcome !== 'first' ? { outcome, priorEventId: before.eventId } : { outcome },
    };
  }

  async freeze(key: string): ReturnType<RenderSteps['freeze']> {
    let frozen: Awaited<ReturnType<RenderSteps['freeze']>>;
    await this.#change(async (batch) => {
      frozen = undefined;
      const before = await this.#read(batch, key);
      if (before?.rendering) frozen = { state: before, interrupted: true };
      else if (before?.pending) {
        frozen = { state: freeze(before), interrupted: false };
        await this.#write(batch, key, before, frozen.state);
      }
    });
    return frozen;
  }

  materialize(key: string, rendered: Fold, content: readonly ContentBlock[]): Promise<void> {
    return this.#change(async (batch) => {
      const before = await this.#read(batch, key);
      if (before?.rendering?.eventId !== rendered.eventId) return;
      const slots: Slot[] = [];
      for (const { rendering: blank, ...slot } of before.slots) {
        const agent = this.#agents.get(slot.agent);
        const write = blank && !isEmpty(content) ? newWrite({ ...blank, content }) : undefined;
        const wake = write && batch.wake(await batch.lock(agent, slot.conversation), write.id);
        if (blank)
          await batch.deliver([
            {
              agent,
              conversation: slot.conversation,
              withdraw: [blank.id],
              write,
              wakes: wake ? [wake] : [],
            },
          ]);
        // An earlier render that is still unread stays, and nothing tracks it from here on.
        slots.push(
          write
            ? { ...(slot.occupant ? afterReading(slot) : slot), occupant: { id: write.id, rendered: true } }
            : slot,
        );
      }
      await this.#write(batch, key, before, { ...before, slots, rendering: undefined });
    });
  }

  async #modeOf(
    batch: Batch,
    { retract, deferred }: Coalesce,
    before: SubjectState | undefined,
    readers: readonly Reader[],
  ): Promise<Mode> {
    if (!deferred) return retract ? 'retract' : 'plain';
    if (before?.pending) return 'deferred';
    for (const { agent, conversation, hears } of readers)
      if (hears && !(await batch.hasRoomForBatch(this.#agents.get(agent), conversation))) return 'overflow';
    return 'deferred';
  }

  async #carryOut(
    batch: Batch,
    { slot, withdraw, deliver }: Step,
    occurrence: Occurrence,
    postedBy: Poster | undefined,
    mode: Mode,
    open: Fold | undefined,
  ): Promise<{ slot: Slot; delivery: Delivery }> {
    const agent = this.#agents.get(slot.agent);
    if (!deliver) return { slot, delivery: { agent, conversation: slot.conversation, withdraw, wakes: [] } };
    const [reused] = mode === 'retract' ? [] : withdraw;
    const fresh = this.#addressing.deliveryFor(agent, occurrence, postedBy, reused);
    fresh.write.replaceable = true;
    const queued =
      reused === undefined ? undefined : batch.wake(await batch.lock(agent, slot.conversation), reused);
    let wakes = fresh.wakes.map((wake) => (queued?.id === wake.id ? inPlaceOf(queued, wake) : wake));
    if (!open) {
      const occupant = mode === 'plain' ? { id: fresh.write.id, rendered: false } : undefined;
      return { slot: { ...slot, occupant }, delivery: { ...fresh, withdraw, wakes } };
    }

    const ambient = open.allAmbient === true;
    // Chatter that joins a batch must not talk it out of the turn that an earlier notice asked for. The wake follows
    // the batch to where it is now, since only a turn there is sure to read it.
    if (queued && !ambient && hasTag(occurrence, AMBIENT) && !wakes.some(({ id }) => id === queued.id))
      wakes.push({ ...queued, locus: fresh.locus });
    wakes = wakes.map((wake) =>
      wake.readsDeferredWrite ? { ...wake, readsDeferredWrite: { channel: occurrence.from, ambient } } : wake,
    );
    const tags = ambient ? fresh.write.tags : fresh.write.tags?.filter((tag) => tag !== AMBIENT);
    const blank: Write = { ...fresh.write, content: [], tags, backlog: ambient || wakes.length === 0 };
    const write = { ...blank, lane: UNRENDERED_LANE, backlog: false };
    return { slot: { ...slot, pending: blank }, delivery: { ...fresh, withdraw, write, wakes } };
  }

  /** The subject as it is now, with each conversation that has something unread of it locked. */
  async #read(batch: Batch, key: string): Promise<SubjectState | undefined> {
    const state = (await batch.get(FRAMEWORK_SCOPE, SUBJECT_KIND, key)) as SubjectState | undefined;
    if (!state) return undefined;
    const slots: Slot[] = [];
    for (const slot of state.slots) {
      const agent = this.#agents.find(slot.agent);
      if (!agent) {
        abandon(batch, slot);
        continue;
      }
      const conversation = unreadOf(slot).length > 0 && (await batch.lock(agent, slot.conversation));
      const wasRead =
        conversation && slot.occupant && !(await batch.isUnread(conversation, slot.occupant.id));
      slots.push(wasRead ? afterReading(slot) : slot);
    }
    return { ...state, slots, complete: state.complete && slots.length === state.slots.length };
  }

  /** Stores a subject, and keeps each conversation's list of its unrendered batches in step with it. */
  async #write(
    batch: Batch,
    key: string,
    before: SubjectState | undefined,
    after: SubjectState,
  ): Promise<void> {
    await batch.put(FRAMEWORK_SCOPE, SUBJECT_KIND, key, after);
    for (const [state, listed] of [
      [before, false],
      [after, true],
    ] as const) {
      for (const { agent, conversation, pending, rendering } of state?.slots ?? []) {
        for (const { id, lane } of [pending, rendering].filter((write) => write !== undefined)) {
          await batch.listBatch(
            this.#agents.get(agent),
            conversation,
            id,
            listed ? { subject: key, lane } : undefined,
          );
        }
      }
    }
  }

  async #change(change: (batch: Batch) => Promise<void>): Promise<void> {
    const { accepted, reason = '' } = await this.#intake.accept({
      enter: (batch) => change(batch).then(() => ({ accepted: true })),
    });
    if (!accepted) throw new EarshotError('store-failed', reason);
  }
}

/** A replacement keeps its forerunner's place in line and its deadline, so no stream of edits can starve it. */
function inPlaceOf(queued: Wake, wake: Wake): Wake {
  return { ...wake, at: queued.at, dueAt: Math.min(queued.dueAt, wake.dueAt) };
}

/** An agent that the host has removed would come back to batches that nothing renders, and to wakes that never end. */
function abandon(batch: Batch, { agent, conversation, pending, rendering }: Slot): void {
  const scope = scopeOf(agent, conversation);
  for (const { id } of [pending, rendering].filter((write) => write !== undefined)) {
    batch.stage({ op: 'withdraw', scope, id });
    batch.stage({ op: 'delete', scope, kind: BATCH_KIND, key: id });
  }
}
