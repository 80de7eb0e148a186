import { z } from 'zod';
import type { Agent } from '../agent/agent.js';
import type { Agents } from '../agent/agents.js';
import { MAIN_CONVERSATION } from '../agent/names.js';
import { markedWake, newWrite, plainWake } from '../agent/writes.js';
import type { Rooms } from '../channels/rooms.js';
import type { Clock } from '../core/clock.js';
import { type Locus, locusKey } from '../core/destination.js';
import { REFUSED, readPayload } from '../core/payload.js';
import { FROM_HUMAN } from '../core/tags.js';
import { quoted, timestamp } from '../core/text.js';
import { validate } from '../core/validate.js';
import type { ModuleEvent } from '../modules/module.js';
import type { AcceptResponse } from '../modules/modules.js';
import type { Delivery } from './batch.js';
import { id } from './inbound.js';
import type { Intake } from './intake.js';

const metadata = z.object({ channelId: id.optional() }).nullish();

const eventResponse = z
  .strictObject({
    addMessages: z
      .array(z.object({ participant: id, content: z.unknown(), metadata }))
      .max(1000)
      .optional(),
    requestInference: z
      .union([z.boolean(), z.array(z.string())], 'expected true, false or the names of agents')
      .optional(),
  })
  .nullish();

const moduleEvent = z.object({ metadata, eventId: id.optional() });

/** Turns what a module answers to an event into writes and wakes, for all agents or for none. */
export function moduleResponses(clock: Clock, agents: Agents, rooms: Rooms, intake: Intake): AcceptResponse {
  return async (module, event, raw) => {
    const { addMessages = [], requestInference = false } =
      validate(eventResponse, raw, 'invalid-input', `${REFUSED}: its response is malformed`) ?? {};
    const { eventId, metadata } = validate(
      moduleEvent,
      event,
      'invalid-input',
      `${REFUSED}: the event is malformed`,
    );
    const woken = Array.isArray(requestInference)
      ? requestInference.map((name) => agents.get(name))
      : requestInference
        ? agents.all
        : [];
    if (addMessages.length + woken.length === 0) return { accepted: true };

    const at = clock.now();
    const messages = addMessages.map(({ participant, content, metadata: own }) => ({
      ...readPayload(content, undefined, agents.all),
      author: { id: participant, name: participant },
      via: { module, channelId: own?.channelId ?? metadata?.channelId },
    }));
    const reason = `an event of module ${quoted(module)} at ${timestamp(at)}`;

    const deliveriesTo = (agent: Agent): Delivery[] => {
      const to = { agent, conversation: MAIN_CONVERSATION };
      const wakes = woken.includes(agent);
      const home = rooms.homeOf(agent, MAIN_CONVERSATION, undefined);
      // A module that names a channel answers there through its own speech, so the turn speaks to the host.
      const locusOf = (channelId: string | undefined): Locus | undefined =>
        channelId === undefined ? home : { kind: 'host', channelId };
      if (messages.length === 0)
        return wakes ? [{ ...to, wakes: [plainWake(reason, at, locusOf(metadata?.channelId))] }] : [];
      return messages.map((message) => {
        const locus = locusOf(message.via.channelId);
        const lane = wakes && locus?.kind === 'channel' ? locusKey(locus) : undefined;
        const write = newWrite({
          ...message,
          source: 'module',
          at,
          lane,
          backlog: !wakes,
          tags: isDirect(event) ? [FROM_HUMAN] : undefined,
        });
        const marked = messages.length === 1 && message.via.channelId === undefined && !isDirect(event);
        return {
          ...to,
          write,
          wakes: wakes
            ? [marked ? markedWake(reason, write, locus) : plainWake(reason, at, locus, write)]
            : [],
        };
      });
    };
    return intake.accept({
      key: eventId && JSON.stringify([null, null, module, eventId]),
      enter: (batch) => batch.deliver(agents.all.flatMap(deliveriesTo)),
    });
  };
}

/** Somebody at the host's console or API wants a turn of their own. */
const isDirect = ({ source }: ModuleEvent) => source === 'console' || source === 'api';
