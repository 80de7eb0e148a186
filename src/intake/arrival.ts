import type { Agent } from '../agent/agent.js';
import { MAIN_CONVERSATION } from '../agent/names.js';
import type { Wake } from '../agent/wakes.js';
import { markedWake, newWrite } from '../agent/writes.js';
import type { Rooms } from '../channels/rooms.js';
import { textOf } from '../core/blocks.js';
import { type Destination, type Locus, locusKey } from '../core/destination.js';
import { failure } from '../core/errors.js';
import type { Events } from '../core/events.js';
import type { Write } from '../core/records.js';
import type { Author } from '../core/server.js';
import { AMBIENT, FROM_BOT, FROM_HUMAN, FROM_SELF } from '../core/tags.js';
import { quoted, timestamp } from '../core/text.js';
import { defaultVerdict, type EventGate, type GateEvent, type GateVerdict } from '../gate/event-gate.js';
import type { Payload } from './inbound.js';

/** A valid message or push, before it is stored for the agents that hear it. */
export interface Arrival extends Payload {
  source: 'message' | 'push';
  /** Two arrivals with one key are the same. */
  key: string;
  at: number;
  agents: readonly Agent[];
  tags: readonly string[];
  serverId?: string | undefined;
  from?: Destination | undefined;
  author?: Author | undefined;
  messageId?: string | undefined;
  /** The agent whose post this is an echo of. */
  postedBy?: string | undefined;
}

/** An arrival as one agent gets it. */
export interface Delivery {
  agent: Agent;
  conversation: string;
  write: Write;
  wake: Wake | undefined;
}

/** Decides, for each agent, which conversation an arrival is for and whether it wakes it. */
export class Addressing {
  readonly #rooms: Rooms;
  readonly #gate: EventGate | undefined;
  readonly #events: Events;

  constructor(rooms: Rooms, gate: EventGate | undefined, events: Events) {
    this.#rooms = rooms;
    this.#gate = gate;
    this.#events = events;
  }

  deliveryFor(agent: Agent, arrival: Arrival): Delivery {
    const rooms = this.#rooms;
    const { source, at, content, context, from, author, messageId, serverId } = arrival;
    const conversation = from ? rooms.conversationFor(agent, from) : MAIN_CONVERSATION;
    const locus: Locus | undefined = from
      ? { kind: 'channel', to: from }
      : rooms.homeOf(agent, conversation, undefined);
    const tags = tagsFor(agent, arrival);
    const { trigger, notBefore, policy } = this.#judge({
      agent: agent.name,
      conversation,
      source,
      text: textOf(content),
      tags: [...tags],
      serverId,
      ...from,
      author: author && { ...author },
    });
    const write = newWrite({
      source,
      at,
      content,
      context,
      author,
      messageId,
      tags,
      channel: from && { to: from, name: rooms.registry.nameOf(from) },
      lane: from ? rooms.laneFor(from) : locus && locusKey(locus),
      backlog: !trigger || tags.includes(AMBIENT),
      verdict: { trigger, policy },
    });
    const wake = trigger
      ? { ...markedWake(reasonFor(write), write, locus), dueAt: Math.max(at, notBefore ?? at) }
      : undefined;
    return { agent, conversation, write, wake };
  }

  /** A host's gate that throws or returns rubbish costs only its say in this one write. */
  #judge(event: GateEvent): GateVerdict {
    if (!this.#gate) return defaultVerdict(event, 'always');
    try {
      const verdict = this.#gate.evaluate(event);
      if (typeof verdict?.trigger === 'boolean' && Number.isFinite(verdict.notBefore ?? 0)) return verdict;
      throw new TypeError('evaluate must return { trigger: boolean, notBefore?: number }, and not a promise');
    } catch (cause) {
      const error = failure('gate-failed', 'The gate failed, so the default policies decided', cause);
      this.#events.emit('error', { error, agent: event.agent, conversation: event.conversation });
      return defaultVerdict(event);
    }
  }
}

/** An echo is the agent's own to its author, and another bot's to the rest. */
function tagsFor(agent: Agent, { tags, postedBy }: Arrival): readonly string[] {
  if (postedBy === undefined) return tags;
  const rest = tags.filter((tag) => tag !== FROM_SELF && tag !== FROM_BOT && tag !== FROM_HUMAN);
  return [...rest, postedBy === agent.name ? FROM_SELF : FROM_BOT];
}

function reasonFor({ source, author, channel, at }: Write): string {
  const what = source === 'message' && author ? `the message from ${quoted(author.name)}` : 'the event';
  return `${what}${channel ? ` in ${channel.name}` : ''} at ${timestamp(at)}`;
}
