import type { Agent } from '../agent/agent.js';
import { channelKey, mutedLane, muteOf } from '../agent/attention.js';
import { destinationOf, MAIN_CONVERSATION } from '../agent/names.js';
import type { Wake } from '../agent/wakes.js';
import { markedWake, newWrite, plainWake } from '../agent/writes.js';
import type { Rooms } from '../channels/rooms.js';
import type { Reader } from '../coalescer/subject.js';
import { textOf } from '../core/blocks.js';
import { type Destination, destination, type Locus, locusKey } from '../core/destination.js';
import { failure } from '../core/errors.js';
import type { Events } from '../core/events.js';
import type { Payload } from '../core/payload.js';
import type { Poster, Write } from '../core/records.js';
import type { Author } from '../core/server.js';
import { AMBIENT, FROM_BOT, FROM_HUMAN, FROM_SELF, hasTag } from '../core/tags.js';
import { quoted, timestamp } from '../core/text.js';
import { defaultVerdict, type GateEvent, type GateVerdict } from '../gate/event.js';
import type { EventGate } from '../gate/event-gate.js';
import type { Delivery } from './batch.js';

/** A valid message or push, before it is stored for the agents that hear it. */
export interface Arrival extends Payload {
  source: 'message' | 'push';
  /** A server, or the host speaking to one agent. */
  sender: { serverId: string; agent?: undefined } | { agent: string; serverId?: undefined };
  at: number;
  agents: readonly Agent[];
  tags: readonly string[];
  serverId?: string | undefined;
  from?: Destination | undefined;
  author?: Author | undefined;
  messageId?: string | undefined;
  eventId?: string | undefined;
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

  deliveries(arrival: Arrival, postedBy: Poster | undefined): Delivery[] {
    return arrival.agents
      .filter((agent) => this.#hears(agent, arrival) && !hasCopy(agent.name, postedBy))
      .map((agent) => this.deliveryFor(agent, arrival, postedBy));
  }

  readersOf(arrival: Arrival): Reader[] {
    return arrival.agents.map((agent) => ({
      agent: agent.name,
      conversation: this.#conversationFor(agent, arrival),
      hears: this.#hears(agent, arrival),
    }));
  }

  deliveryFor(
    agent: Agent,
    arrival: Arrival,
    postedBy: Poster | undefined,
    id?: string,
  ): Delivery & { write: Write; locus: Locus | undefined } {
    const tags = tagsFor(agent, arrival.tags, postedBy);
    const rooms = this.#rooms;
    const { source, at, content, context, from, author, messageId, serverId } = arrival;
    const conversation = this.#conversationFor(agent, arrival);
    const locus: Locus | undefined = from
      ? { kind: 'channel', to: from }
      : rooms.homeOf(agent, conversation, undefined);
    const known = from && rooms.registry.get(from);
    const { trigger, notBefore, policy, debounce } = this.#judge({
      agent: agent.name,
      conversation,
      source,
      text: textOf(content),
      tags: [...tags],
      serverId,
      ...from,
      channelLabel: known?.label,
      author: author && { ...author },
    });
    const channel = from && channelKey(from);
    const mute = channel === undefined ? undefined : muteOf(agent, channel, at);
    const mutedIn = mute && channel;
    const write = newWrite({
      id,
      source,
      at,
      content,
      context,
      author,
      messageId,
      givenId: messageId === undefined ? arrival.eventId : undefined,
      showsId: known?.showIds,
      tags,
      channel: from && { to: from, name: rooms.registry.nameOf(from) },
      lane: mutedIn ? mutedLane(mutedIn) : from ? rooms.laneFor(from) : locus && locusKey(locus),
      backlog: !trigger || tags.includes(AMBIENT),
      verdict: { trigger, policy },
    });
    const wakes: Wake[] = [];
    if (from && mute && !tags.includes(FROM_SELF))
      wakes.push({ ...this.#backlogWake(conversation, from, at), id: `backlog:${mute.id}`, mutedIn });
    if (trigger)
      wakes.push({
        ...markedWake(reasonFor(write), write, locus),
        dueAt: Math.max(at, notBefore ?? at),
        debounce,
        mutedIn,
      });
    return { agent, conversation, write, wakes, locus };
  }

  #conversationFor(agent: Agent, { from }: Arrival): string {
    return from ? this.#rooms.conversationFor(agent, from) : MAIN_CONVERSATION;
  }

  /** A server that leaves a channel closed still pushes what asks for the agent there. */
  #hears(agent: Agent, arrival: Arrival): boolean {
    const { from, sender, source } = arrival;
    return (
      !from ||
      sender.agent !== undefined ||
      this.#rooms.hears(agent, from, source === 'push' && !hasTag(arrival, AMBIENT))
    );
  }

  /** All the writes of one mute share it, so a mute with no backlog ends with no turn. */
  #backlogWake(conversation: string, from: Destination, at: number): Wake {
    const to = destinationOf(conversation) ?? destination(from.serverId, from.channelId);
    return plainWake(`what was said in ${this.#rooms.registry.nameOf(to)} while you had it muted`, at, {
      kind: 'channel',
      to,
    });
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

export const hasCopy = (agent: string, postedBy: Poster | undefined): boolean =>
  postedBy?.agent === agent && postedBy.copied;

/** An echo is the agent's own to its author, and another bot's to the rest. */
function tagsFor(agent: Agent, tags: readonly string[], postedBy: Poster | undefined): readonly string[] {
  if (postedBy === undefined) return tags;
  const rest = tags.filter((tag) => tag !== FROM_SELF && tag !== FROM_BOT && tag !== FROM_HUMAN);
  return [...rest, postedBy.agent === agent.name ? FROM_SELF : FROM_BOT];
}

function reasonFor({ source, author, channel, at }: Write): string {
  const what = `the ${source === 'message' ? 'message' : 'event'}${author ? ` from ${quoted(author.name)}` : ''}`;
  return `${what}${channel ? ` in ${channel.name}` : ''} at ${timestamp(at)}`;
}
