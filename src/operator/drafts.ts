import { z } from 'zod';
import type { Conversation } from '../agent/conversation.js';
import type { Draft } from '../agent/state.js';
import { newNotice } from '../agent/writes.js';
import { discardDraft, findDraft, listDrafts } from '../channels/drafts.js';
import type { Outbox } from '../channels/outbox.js';
import type { ChannelRegistry } from '../channels/registry.js';
import { Rooms } from '../channels/rooms.js';
import { TIMED_OUT, within } from '../core/clock.js';
import type { Destination } from '../core/destination.js';
import { EarshotError } from '../core/errors.js';
import { newId } from '../core/ids.js';
import type { PostOutcome } from '../core/records.js';
import { quoted } from '../core/text.js';
import { validate } from '../core/validate.js';
import { between, type OperatorParts } from './between.js';
import { checkConversation } from './conversation-key.js';

export interface DraftOptions {
  /** The main conversation by default. */
  conversation?: string | undefined;
}

export interface ResendOptions extends DraftOptions {
  /** `#label`, an id or `serverId:channelId`. By default, where the draft was meant to go. */
  channel?: string | undefined;
}

/** A post that fails is held as a new draft. One that is `queued` is still waiting for its server. */
export type Resent = (PostOutcome | { outcome: 'queued' }) & { destination: Destination };

interface DraftParts extends OperatorParts {
  outbox: Outbox;
  registry: ChannelRegistry;
}

const NOT_SENT = 'Nothing was posted';
const NOT_DISCARDED = 'Nothing was discarded';

const draftOptions = z.strictObject({ conversation: z.string().optional() });
const resendOptions = draftOptions.extend({ channel: z.string().min(1).optional() });

/** Text that was held and not sent. A change waits for the running turn, which could be sending the same draft. */
export class Drafts {
  readonly #parts: DraftParts;

  constructor(parts: DraftParts) {
    this.#parts = parts;
  }

  /** Oldest first. */
  async list(agent: string, options: DraftOptions = {}): Promise<Draft[]> {
    const { agents, directory } = this.#parts;
    const { conversation } = validate(draftOptions, options, 'invalid-input', 'No drafts were listed');
    const copy = await directory.copy(agents.get(agent), checkConversation(conversation), []);
    return structuredClone(await listDrafts(copy));
  }

  /** Posts a draft word for word, through `beforePublish` like any post. */
  async resend(agent: string, id: string, options: ResendOptions = {}): Promise<Resent> {
    const { runtime, agents, directory, outbox } = this.#parts;
    const { conversation: key, channel } = validate(resendOptions, options, 'invalid-input', NOT_SENT);
    const postId = newId();
    const { conversation, to, settling } = await between(this.#parts, agent, key, async (conversation) => {
      const draft = await requireDraft(conversation, id, NOT_SENT);
      const to = this.#destinationOf(conversation, draft, channel);
      discardDraft(conversation, draft.id);
      // The agent has been told that this text was not sent, and could else write it again.
      const notice = `[draft] The host is posting draft ${draft.id} for you, so do not send its text again.`;
      conversation.inbox.accept(newNotice(notice, runtime.clock.now()));
      const words = { to, text: draft.text, reading: undefined, locus: { kind: 'channel', to } } as const;
      return { conversation, to, settling: outbox.send(conversation, postId, words) };
    });
    const settled = await within(
      runtime.clock,
      agents.get(agent).limits.toolMs,
      conversation.halted.race(settling),
    );
    if (!settled) {
      const cause = conversation.halted.reason?.message;
      throw new EarshotError(
        'aborted',
        `The post is stored and may still be delivered, so do not repeat it: ${cause}`,
      );
    }
    directory.revisit(conversation, (current) => outbox.forget(current, postId));
    return structuredClone(settled === TIMED_OUT ? { outcome: 'queued', destination: to } : settled);
  }

  async discard(agent: string, id: string, options: DraftOptions = {}): Promise<void> {
    const { conversation: key } = validate(draftOptions, options, 'invalid-input', NOT_DISCARDED);
    await between(this.#parts, agent, key, async (conversation) =>
      discardDraft(conversation, (await requireDraft(conversation, id, NOT_DISCARDED)).id),
    );
  }

  #destinationOf(conversation: Conversation, { id, to }: Draft, channel: string | undefined): Destination {
    const resolved = channel
      ? new Rooms(this.#parts.registry).resolve(conversation, channel)
      : { to, problem: `draft ${id} has no destination, so give a channel` };
    if (resolved.to) return resolved.to;
    throw new EarshotError('invalid-input', `${NOT_SENT}: ${resolved.problem}.`);
  }
}

async function requireDraft(conversation: Conversation, id: string, refusal: string): Promise<Draft> {
  const draft = await findDraft(conversation, String(id));
  if (draft) return draft;
  throw new EarshotError(
    'invalid-input',
    `${refusal}: there is no draft ${quoted(String(id))}. It may have been sent or discarded already.`,
  );
}
