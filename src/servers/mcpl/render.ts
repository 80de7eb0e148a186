import { z } from 'zod';
import type { ContentBlock } from '../../core/blocks.js';
import type { NoticeBatch, Subject } from '../../core/server.js';
import { validate } from '../../core/validate.js';
import { topicOf, wireIdOf } from './binding.js';
import type { Intake } from './incoming.js';
import type { Link } from './link.js';
import { content } from './wire.js';

const rendered = z.object({ content });

/** Asks a server what its deferred notices come to. */
export class Renders {
  readonly #link: Link;
  readonly #intake: Intake;

  constructor(link: Link, intake: Intake) {
    this.#link = link;
    this.#intake = intake;
  }

  /** An outage takes no authority away: accepted notices are dropped only when it is known to have lapsed. */
  admits(subject: Subject): boolean {
    const { binding, directory } = this.#intake;
    const { policy, offered } = this.#link;
    const { scope: featureSet, channelId } = subject;
    if (!binding.owns(subject)) return true;
    const allows = offered ? offered.has.bind(offered) : policy.allows.bind(policy);
    if (!allows('pushEvents')) return false;
    if (featureSet !== undefined && !(offered?.enabled.has(featureSet) ?? policy.selects(featureSet)))
      return false;
    if (channelId === undefined || directory.isStandIn(channelId)) return true;
    return allows('channels.incoming', channelId) && !directory.wasRemoved(channelId);
  }

  /** A throw shows the last notice instead. */
  async render(batch: NoticeBatch): Promise<ContentBlock[]> {
    const topic = this.#intake.binding.owns(batch) ? topicOf(batch.eventId) : undefined;
    if (!topic) throw new Error('its notices came from the server that had this id before');
    // The subject of a channel has no scope, so its feature set is known only here.
    const admitted = () => this.admits({ ...batch, scope: topic.featureSet });
    if (!admitted()) return [];
    try {
      const session = this.#link.session;
      if (!session?.grant.has('pushEvents')) throw new Error('it is not connected');
      const params = {
        featureSet: topic.featureSet,
        channelId: topic.channelScoped ? batch.channelId : undefined,
        key: topic.key,
        eventId: wireIdOf(batch.eventId),
        notices: batch.notices.map(({ eventId, at, data }) => ({
          eventId: wireIdOf(eventId),
          timestamp: new Date(at).toISOString(),
          data,
        })),
        dropped: batch.dropped,
      };
      const answer = await session.consult('push/render', params, { signal: batch.signal });
      return admitted() ? validate(rendered, answer, 'server-failed', 'its answer is malformed').content : [];
    } catch (error) {
      if (admitted()) throw error;
      return [];
    }
  }
}
