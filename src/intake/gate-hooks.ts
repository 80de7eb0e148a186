import type { Agents } from '../agent/agents.js';
import type { Conversation } from '../agent/conversation.js';
import type { Directory } from '../agent/directory.js';
import { MAIN_CONVERSATION } from '../agent/names.js';
import type { SharedState } from '../agent/shared-state.js';
import { newNotice, plainWake } from '../agent/writes.js';
import type { Rooms } from '../channels/rooms.js';
import type { Locus } from '../core/destination.js';
import { failure } from '../core/errors.js';
import { newId } from '../core/ids.js';
import { readPayload } from '../core/payload.js';
import type { Runtime } from '../core/runtime.js';
import { SELF_WAKE_TIMER } from '../core/self-wake.js';
import { quoted } from '../core/text.js';
import { type GateHooks, SELF_WAKE_REASON, type WritePlacement } from '../gate/event-gate.js';

interface HookParts {
  runtime: Runtime;
  agents: Agents;
  directory: Directory;
  rooms: Rooms;
  shared: SharedState;
}

/** The hooks that the framework gives its gate. What they do in one tick is one commit. */
export function gateHooks({ runtime, agents, directory, rooms, shared }: HookParts): GateHooks {
  const { clock } = runtime;
  const visit = (
    agentName: string,
    where: WritePlacement | undefined,
    work: (conversation: Conversation, locus?: Locus) => void,
  ) => {
    const agent = agents.get(agentName);
    const { conversation: key = MAIN_CONVERSATION, locus } = where ?? {};
    const given: Locus | undefined =
      locus === 'host' ? { kind: 'host' } : locus && { kind: 'channel', to: { ...locus } };
    directory.visit(agent, key, (conversation) =>
      work(conversation, given ?? rooms.homeOf(agent, key, conversation.channel)),
    );
  };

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
      const at = clock.now();
      visit(agentName, placement, ({ inbox }, locus) => inbox.accept(newNotice(content, at, locus, writeId)));
      if (placement) Object.assign(placement, { agentName, writeId });
    },

    requestInference(agentName, reason, after) {
      const own = after?.agentName === undefined || after.agentName === agentName ? after : undefined;
      const id = own?.agentName === undefined ? undefined : own.writeId;
      const at = clock.now();
      visit(agentName, own, ({ wakes }, locus) => {
        const wake = plainWake(quoted(String(reason), 200), at, locus);
        wakes.add(
          id === undefined
            ? wake
            : { ...wake, id, write: { authors: [] }, readsDeferredWrite: { ambient: false } },
        );
      });
    },

    setSelfWake(agentName, { dueAt, notice, ...where }) {
      visit(agentName, where, ({ timers }, locus) =>
        timers.set({ kind: 'notice', id: SELF_WAKE_TIMER, dueAt, notice, locus, reason: SELF_WAKE_REASON }),
      );
    },
  };
}
