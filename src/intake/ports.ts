import type { Agent } from '../agent/agent.js';
import type { Agents } from '../agent/agents.js';
import type { Echoes } from '../channels/echoes.js';
import type { Rooms } from '../channels/rooms.js';
import { textOf } from '../core/blocks.js';
import { type Destination, destination } from '../core/destination.js';
import { messageOf } from '../core/errors.js';
import type { Runtime } from '../core/runtime.js';
import type { ChannelPort, Inbound, PushEvent, Receipt } from '../core/server.js';
import { closeTags, FROM_HUMAN, PRIVATE } from '../core/tags.js';
import { quoted } from '../core/text.js';
import { validate } from '../core/validate.js';
import type { Addressing, Arrival } from './arrival.js';
import { incomingMessage, invalid, pushEvent, REFUSED, readPayload } from './inbound.js';
import type { Intake } from './intake.js';

type Envelope = Pick<Arrival, 'source' | 'key' | 'serverId' | 'from' | 'author' | 'messageId'>;

/** Turns what servers and the host send into arrivals. Whatever is wrong with one comes back in its receipt. */
export class Ports {
  readonly #runtime: Runtime;
  readonly #agents: Agents;
  readonly #rooms: Rooms;
  readonly #echoes: Echoes;
  readonly #intake: Intake;
  readonly #addressing: Addressing;

  constructor(
    runtime: Runtime,
    agents: Agents,
    rooms: Rooms,
    echoes: Echoes,
    intake: Intake,
    addressing: Addressing,
  ) {
    this.#runtime = runtime;
    this.#agents = agents;
    this.#rooms = rooms;
    this.#echoes = echoes;
    this.#intake = intake;
    this.#addressing = addressing;
  }

  /** A server can speak only for the channels that it has registered itself. */
  portFor(serverId: string): ChannelPort {
    const own = (channelId: string, threadId: string | undefined) => {
      const from = destination(serverId, channelId, threadId);
      if (this.#rooms.registry.get(from)) return from;
      throw invalid(
        `server "${serverId}" has no channel ${quoted(channelId)}. Register it with port.register first`,
      );
    };
    return {
      register: (channels) => this.#rooms.registry.register(serverId, channels),
      incoming: (raw) =>
        this.#receive(() => {
          const message = validate(
            incomingMessage,
            raw,
            'invalid-input',
            `${REFUSED}: the message is malformed`,
          );
          const { channelId, threadId, messageId, eventId, author } = message;
          const key = JSON.stringify(
            eventId === undefined ? [serverId, channelId, messageId] : [serverId, eventId],
          );
          return this.#arrival(
            { source: 'message', key, serverId, from: own(channelId, threadId), author, messageId },
            message,
          );
        }),
      push: (raw) =>
        this.#receive(() => {
          const event = readPush(raw);
          const from = event.channelId === undefined ? undefined : own(event.channelId, event.threadId);
          return this.#arrival(
            { source: 'push', key: JSON.stringify([serverId, event.eventId]), serverId, from },
            event,
          );
        }),
    };
  }

  /** A push from the host, for one agent. It names its channel as an agent would. */
  async push(agentName: string, raw: PushEvent): Promise<Receipt> {
    const agent = this.#agents.get(agentName);
    return this.#receive(() => {
      const event = readPush(raw);
      const from = event.channelId === undefined ? undefined : this.#named(event.channelId, event.threadId);
      const key = JSON.stringify([null, agent.name, event.eventId]);
      return this.#arrival({ source: 'push', key, serverId: from?.serverId, from }, event, [agent]);
    });
  }

  #named(name: string, threadId: string | undefined): Destination {
    const [to, other] = this.#rooms.registry.match(name);
    if (!to) throw invalid(`no server has registered a channel ${quoted(name)}`);
    if (other) throw invalid(`several channels are named ${quoted(name)}. Use serverId:channelId`);
    return destination(to.serverId, to.channelId, threadId ?? to.threadId);
  }

  #receive(read: () => Arrival): Promise<Receipt> {
    try {
      this.#runtime.lifecycle.assertRunning();
      return this.#intake.accept(this.#addressing.entrant(read()));
    } catch (error) {
      return Promise.resolve({ accepted: false, reason: messageOf(error) });
    }
  }

  #arrival(
    envelope: Envelope,
    inbound: Pick<Inbound, 'tags' | 'context'> & { content: unknown },
    only?: Agent[],
  ): Arrival {
    const { from, source } = envelope;
    const agents = only ?? this.#agents.all.filter((agent) => !from || this.#rooms.hears(agent, from));
    const payload = readPayload(inbound.content, inbound.context, agents);
    const tags = closeTags(inbound.tags);
    if (from && tags.includes(PRIVATE)) this.#rooms.registry.markPrivate(from);
    const mayEcho = from && source === 'message' && !tags.includes(FROM_HUMAN);
    const postedBy = mayEcho ? this.#echoes.authorInFlight(from, textOf(payload.content)) : undefined;
    return { ...envelope, ...payload, at: this.#runtime.clock.now(), agents, tags, postedBy };
  }
}

const readPush = (raw: unknown) =>
  validate(pushEvent, raw, 'invalid-input', `${REFUSED}: the push is malformed`);
