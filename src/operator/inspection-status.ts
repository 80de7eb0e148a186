import type { Agent } from '../agent/agent.js';
import { sleepsOf, WHOLE_AGENT } from '../agent/attention.js';
import { brakeOn } from '../agent/brakes.js';
import { currentBranch, parkedBranches } from '../agent/branches.js';
import type { Conversation } from '../agent/conversation.js';
import { MAIN_CONVERSATION } from '../agent/names.js';
import { listDrafts } from '../channels/drafts.js';
import type { ChannelRegistry } from '../channels/registry.js';
import { parseDestinationKey } from '../core/destination.js';
import { timestamp } from '../core/text.js';
import { dueTimes, holdOn } from '../wake/holds.js';
import { describeBranch } from './branches.js';
import { placeOf } from './inspection-rows.js';
import type { AgentStatus, ConversationStatus, ConversationSummary, Sample } from './inspection-views.js';

const SHOWN = 50;

const sample = <T, View>(all: readonly T[], view: (each: T, index: number) => View): Sample<View> => ({
  items: all.slice(0, SHOWN).map(view),
  total: all.length,
});

export function agentStatus(agent: Agent, working: boolean, now: number): AgentStatus {
  const { name, pause } = agent;
  const brake = brakeOn(agent, now)?.refusal();
  if (brake)
    return { name, state: brake.code === 'paused' ? 'paused' : 'over-budget', reason: brake.message };
  if (pause) return { name, state: 'failing', reason: pause.reason };
  const [, sleep] = sleepsOf(agent, WHOLE_AGENT, now)[0] ?? [];
  return sleep
    ? { name, state: 'asleep', reason: `It sleeps until ${timestamp(sleep.until)}.` }
    : { name, state: working ? 'working' : 'ready' };
}

export function summaryOf(
  { key, channel, watermarks, turn }: Conversation,
  registry: ChannelRegistry,
): ConversationSummary {
  const label = key === MAIN_CONVERSATION ? 'main' : channel ? registry.nameOf(channel) : key;
  return { key, label, rows: watermarks.end, running: turn.value !== undefined };
}

export async function conversationStatus(
  conversation: Conversation,
  registry: ChannelRegistry,
): Promise<ConversationStatus> {
  const { agent, runtime, watermarks, wakes, timers } = conversation;
  const [drafts, parked] = await Promise.all([listDrafts(conversation), parkedBranches(conversation)]);
  const published = watermarks.published
    .sort((a, b) => b.position - a.position)
    .slice(0, SHOWN)
    .map(({ key, position }) => ({ place: registry.nameOf(parseDestinationKey(key)), position }));
  const now = runtime.clock.now();
  const turn = conversation.turn.value;
  const dueAt = dueTimes(conversation, now);
  return {
    ...summaryOf(conversation, registry),
    agent: agent.name,
    turn: turn && {
      id: turn.id,
      reason: turn.reason,
      place: placeOf(registry, turn.locus),
      rounds: turn.rounds,
    },
    hold: describeHold(conversation, now),
    watermarks: { consumed: watermarks.consumed, answered: watermarks.answered, published },
    wakes: sample([...wakes.values()], (wake) => ({
      id: wake.id,
      reason: wake.reason,
      place: wake.locus && placeOf(registry, wake.locus),
      taken: turn?.wakes.includes(wake.id) ?? false,
      at: wake.at,
      dueAt: dueAt(wake) === Infinity ? undefined : dueAt(wake),
    })),
    drafts: sample(drafts.toReversed(), ({ to, ...draft }) => ({
      ...draft,
      place: to && registry.nameOf(to),
    })),
    timers: sample(
      [...timers.values()].sort((a, b) => a.dueAt - b.dueAt),
      (timer) => {
        const { id, kind, dueAt } = timer;
        return timer.kind === 'schedule'
          ? { id, kind, dueAt, name: timer.schedule.name, text: timer.schedule.message }
          : { id, kind, dueAt, name: timer.reason, text: timer.notice };
      },
    ),
    branches: sample([currentBranch(conversation), ...parked.toReversed()], (branch, index) =>
      describeBranch(branch, index === 0),
    ),
  };
}

function describeHold(conversation: Conversation, now: number): string | undefined {
  const { until, refusal } = holdOn(conversation, now);
  if (until <= now) return undefined;
  return (
    refusal?.().message ??
    `The next try is at ${timestamp(until)}, after a failed turn: ${conversation.failures.value?.reason}`
  );
}
