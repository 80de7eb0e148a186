import { MAIN_CONVERSATION } from '../agent/names.js';
import type { SharedState } from '../agent/shared-state.js';
import type { Locus } from '../core/destination.js';
import { failure } from '../core/errors.js';
import { newId } from '../core/ids.js';
import { readPayload } from '../core/payload.js';
import { quoted } from '../core/text.js';
import type { GateHooks, WritePlacement } from '../gate/event-gate.js';
import { type GateStep, GateSteps, type StepParts } from './gate-steps.js';

function locusOf(where: WritePlacement | undefined): Locus | undefined {
  const locus = where?.locus;
  return locus === 'host' ? { kind: 'host' } : locus && { kind: 'channel', to: { ...locus } };
}

/** The hooks that the framework gives its gate. What they do in one tick is one commit. */
export function gateHooks(parts: StepParts & { shared: SharedState }): GateHooks {
  const { runtime, agents, shared } = parts;
  const { clock } = runtime;
  const steps = new GateSteps(parts);
  const take = (agentName: string, where: WritePlacement | undefined, step: GateStep) =>
    steps.take(agents.get(agentName), where?.conversation ?? MAIN_CONVERSATION, step);

  // The intake and the tools commit at once what they change. This is for the host's calls and the file's watcher.
  const commitRest = () => {
    if (!shared.dirty || runtime.lifecycle.refusal) return;
    runtime.activity.during(shared.commit()).catch((cause) => {
      const error = failure('store-failed', 'A change to the gate applies, but was not stored', cause);
      runtime.events.emit('error', { error });
    });
  };

  return {
    clock,
    memory: {
      all: (agentName) => shared.all('gate', agentName),
      set(agentName, key, value) {
        shared.set('gate', agentName, key, value);
        queueMicrotask(commitRest);
      },
    },
    report: (error) => runtime.events.emit('error', { error }),

    addMessage(agentName, content, placement) {
      readPayload(content, undefined, [agents.get(agentName)]);
      const writeId = newId();
      take(agentName, placement, {
        kind: 'message',
        locus: locusOf(placement),
        writeId,
        content,
        at: clock.now(),
      });
      if (placement) Object.assign(placement, { agentName, writeId });
    },

    requestInference(agentName, reason, after) {
      const own = after?.agentName === undefined || after.agentName === agentName ? after : undefined;
      take(agentName, own, {
        kind: 'wake',
        locus: locusOf(own),
        writeId: own?.agentName === undefined ? undefined : own.writeId,
        reason: quoted(String(reason), 200),
        at: clock.now(),
      });
    },

    setSelfWake(agentName, { dueAt, notice, ...where }) {
      take(agentName, where, { kind: 'self-wake', locus: locusOf(where), notice, dueAt });
    },
  };
}
