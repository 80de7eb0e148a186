import type { Agent } from '../agent/agent.js';
import type { Agents } from '../agent/agents.js';
import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import { scopeOf } from '../agent/names.js';
import { newNotice, plainWake } from '../agent/writes.js';
import type { Rooms } from '../channels/rooms.js';
import type { Remote } from '../core/calls.js';
import type { Locus } from '../core/destination.js';
import type { Runtime } from '../core/runtime.js';
import { SELF_WAKE_TIMER } from '../core/self-wake.js';
import { SELF_WAKE_REASON } from '../gate/event-gate.js';

/** What a gate does to a conversation, as JSON. With no locus, it is the conversation's home. */
export type GateStep = { locus: Locus | undefined } & (
  | { kind: 'message'; writeId: string; content: string; at: number }
  | { kind: 'wake'; writeId: string | undefined; reason: string; at: number }
  | { kind: 'self-wake'; notice: string; dueAt: number }
);

interface Visit {
  agent: string;
  key: string;
  steps: GateStep[];
}

export interface StepParts {
  runtime: Runtime;
  agents: Agents;
  directory: Directory;
  rooms: Rooms;
}

/** Carries out a gate's steps in order, in whichever process holds their conversation. */
export class GateSteps {
  readonly #parts: StepParts;
  readonly #there: Remote<Visit, void> | undefined;
  /** The steps that wait behind a visit, by the scope of each conversation that has one under way. */
  readonly #waiting = new Map<string, GateStep[]>();

  constructor(parts: StepParts) {
    this.#parts = parts;
    this.#there = parts.runtime.calls?.define('gate', (visit: Visit) => this.#here(visit));
  }

  take(agent: Agent, key: string, step: GateStep): void {
    const { runtime, directory } = this.#parts;
    const scope = scopeOf(agent.name, key);
    const waiting = this.#waiting.get(scope);
    if (waiting) waiting.push(step);
    else if (!runtime.calls || directory.peek(agent, key))
      directory.visit(agent, key, (conversation) => this.#apply(conversation, step));
    else void runtime.activity.during(this.#visit(agent, key, [step]));
  }

  async #visit(agent: Agent, key: string, waiting: GateStep[]): Promise<void> {
    const { runtime, directory } = this.#parts;
    const scope = scopeOf(agent.name, key);
    this.#waiting.set(scope, waiting);
    await undefined;
    while (waiting.length > 0) {
      const visit = { agent: agent.name, key, steps: waiting.splice(0) };
      const there = async (holder: string) => this.#there?.(holder, visit);
      await runtime.calls
        ?.atHolder(() => this.#here(visit), there, true)
        .catch((cause) => directory.reportLost(agent, key, cause));
    }
    this.#waiting.delete(scope);
  }

  #here({ agent: name, key, steps }: Visit): Promise<void> {
    const { runtime, agents, directory } = this.#parts;
    const agent = agents.get(name);
    return directory.use(agent, key, async ({ scope }) => {
      // A holder may have stored the visit, and been lost before it could say so.
      const message = steps.find((step) => step.kind === 'message');
      if (message && (await runtime.store.locate(scope, [message.writeId]))[0]) return;
      await directory.change(agent, key, (conversation) => {
        for (const step of steps) this.#apply(conversation, step);
      });
    });
  }

  #apply({ agent, key, channel, inbox, wakes, timers }: Conversation, step: GateStep): void {
    const locus = step.locus ?? this.#parts.rooms.homeOf(agent, key, channel);
    if (step.kind === 'message') inbox.accept(newNotice(step.content, step.at, locus, step.writeId));
    else if (step.kind === 'wake') {
      const wake = plainWake(step.reason, step.at, locus);
      const id = step.writeId;
      wakes.add(
        id === undefined
          ? wake
          : { ...wake, id, write: { authors: [] }, readsDeferredWrite: { ambient: false } },
      );
    } else {
      const { dueAt, notice } = step;
      timers.set({ kind: 'notice', id: SELF_WAKE_TIMER, dueAt, notice, locus, reason: SELF_WAKE_REASON });
    }
  }
}
