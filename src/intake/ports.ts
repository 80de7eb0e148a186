import type { Agent } from '../agent/agent.js';
import type { Agents } from '../agent/agents.js';
import type { Echoes } from '../channels/echoes.js';
import type { ChannelRegistry } from '../channels/registry.js';
import { textOf } from '../core/blocks.js';
import { type Destination, destination } from '../core/destination.js';
import { messageOf } from '../core/errors.js';
import { bytesOf, invalid, REFUSED, readPayload } from '../core/payload.js';
import type { Runtime } from '../core/runtime.js';
import type { IncomingMessage, PushEvent, Receipt } from '../core/server.js';
import { closeTags, FROM_HUMAN, PRIVATE } from '../core/tags.js';
import { quoted } from '../core/text.js';
import { validate } from '../core/validate.js';
import type { Addressing, Arrival } from './arrival.js';
import type { Coalescing } from './coalescing.js';
import { incomingMessage, pushEvent } from './inbound.js';
import type { Intake } from './intake.js';

interface PortsParts {
  runtime: Runtime;
  agents: Agents;
  registry: ChannelRegistry;
  echoes: Echoes;
  intake: Intake;
  addressing: Addressing;
  coalescing: Coalescing;
}

/** A message or a push that is well-formed, but for its content. */
type Checked = Omit<Partial<IncomingMessage>, 'content'> & { content: unknown };

/** Turns what servers and the host send into arrivals. Whatever is wrong with one comes back in its receipt. */
export class Ports {
  readonly #parts: PortsParts;

  constructor(parts: PortsParts) {
    this.#parts = parts;
  }

  incoming(serverId: string, raw: IncomingMessage): Promise<Receipt> {
    return this.#receive(() => {
      const message = validate(incomingMessage, raw, 'invalid-input', `${REFUSED}: the message is malformed`);
      return this.#accept('message', { serverId }, this.#own(serverId, message), message);
    });
  }

  serverPush(serverId: string, raw: PushEvent): Promise<Receipt> {
    return this.#receive(() => {
      const event = readPush(raw);
      return this.#accept('push', { serverId }, this.#own(serverId, event), event);
    });
  }

  /** A push from the host, for one agent. It names its channel as an agent would. */
  async push(agentName: string, raw: PushEvent): Promise<Receipt> {
    const agent = this.#parts.agents.get(agentName);
    return this.#receive(() => {
      const event = readPush(raw);
      return this.#accept('push', { agent: agent.name }, this.#named(event), event, agent);
    });
  }

  /** A server can speak only for the channels that it has registered itself. */
  #own(serverId: string, { channelId, threadId }: Checked): Destination | undefined {
    if (channelId === undefined) return undefined;
    const from = destination(serverId, channelId, threadId);
    if (this.#parts.registry.get(from)) return from;
    throw invalid(
      `server "${serverId}" has no channel ${quoted(channelId)}. Register it with port.register first`,
    );
  }

  #named({ channelId: name, threadId }: Checked): Destination | undefined {
    if (name === undefined) return undefined;
    const [to, other] = this.#parts.registry.match(name);
    if (!to) throw invalid(`no server has registered a channel ${quoted(name)}`);
    if (other) throw invalid(`several channels are named ${quoted(name)}. Use serverId:channelId`);
    return destination(to.serverId, to.channelId, threadId ?? to.threadId);
  }

  #receive(accept: () => Promise<Receipt>): Promise<Receipt> {
    try {
      this.#parts.runtime.lifecycle.assertRunning();
      return accept();
    } catch (error) {
      return Promise.resolve({ accepted: false, reason: messageOf(error) });
    }
  }

  #accept(
    source: Arrival['source'],
    sender: Arrival['sender'],
    from: Destination | undefined,
    inbound: Checked,
    only?: Agent,
  ): Promise<Receipt> {
    const { runtime, registry, echoes, intake, addressing, coalescing } = this.#parts;
    const { author, messageId, eventId, coalesce } = inbound;
    const agents = only ? [only] : this.#parts.agents.all;
    const { content, context } = readPayload(inbound.content, inbound.context, agents);
    const tags = closeTags(inbound.tags);
    const serverId = sender.serverId ?? from?.serverId;
    const arrival: Arrival = {
      source,
      sender,
      serverId,
      from,
      author,
      messageId,
      eventId,
      content,
      context,
      tags,
      agents,
      at: runtime.clock.now(),
    };

    if (from && tags.includes(PRIVATE)) registry.markPrivate(from);
    const message = from && messageId !== undefined ? { from, messageId } : undefined;
    const inFlight =
      message && !tags.includes(FROM_HUMAN)
        ? echoes.authorInFlight(message.from, textOf(content))
        : undefined;
    const identity = eventId === undefined ? [from?.channelId, messageId] : [eventId];
    return intake.accept({
      key: JSON.stringify(only ? [null, only.name, ...identity] : [serverId, ...identity]),
      message,
      bytes: bytesOf(arrival),
      enter: (batch, postedBy = inFlight) =>
        coalesce && eventId !== undefined
          ? coalescing.enter(batch, { ...arrival, eventId, coalesce }, postedBy)
          : batch.deliver(addressing.deliveries(arrival, postedBy)),
    });
  }
}

const readPush = (raw: unknown) =>
  validate(pushEvent, raw, 'invalid-input', `${REFUSED}: the push is malformed`);
