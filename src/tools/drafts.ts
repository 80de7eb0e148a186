import { z } from 'zod';
import type { Draft } from '../agent/state.js';
import { discardDraft, findDraft, listDrafts } from '../channels/drafts.js';
import type { Rooms } from '../channels/rooms.js';
import { quoted, timestamp } from '../core/text.js';
import { builtIn } from './built-in.js';
import { type Call, type Outcome, type Runnable, refused, succeeded } from './call.js';
import { type Sending, target } from './sending.js';

const input = z.object({
  action: z.enum(['list', 'resend', 'discard']),
  id: z.string().max(100).optional().describe('The draft to resend or discard, such as d1.'),
  channelId: target.shape.channelId.describe('Where to resend it. By default, where it was meant to go.'),
  threadId: target.shape.threadId,
});

const LISTED = 20;

export function drafts(rooms: Rooms, sending: Sending): Runnable {
  /** Calls of one round run side by side, and each draft goes to the first that asks for it. */
  const taken = new Set<string>();

  const describe = ({ id, at, to, detail, text }: Draft) =>
    `${id} at ${timestamp(at)}${to ? ` for ${rooms.registry.nameOf(to)}` : ''}, held because ${detail}: ${quoted(text, 300)}`;

  async function list({ conversation }: Call): Promise<Outcome> {
    const all = await listDrafts(conversation);
    const older = all.length > LISTED ? [`${all.length - LISTED} older drafts are not shown.`] : [];
    return succeeded([...older, ...all.slice(-LISTED).map(describe)].join('\n') || 'You have no drafts.', {
      data: structuredClone(all),
    });
  }

  async function take(call: Call, id: string, { action, channelId, threadId }: z.infer<typeof input>) {
    const draft = await findDraft(call.conversation, id);
    if (call.cancel.reason) return undefined;
    if (!draft) return missing(id, action);
    if (action === 'discard') {
      discardDraft(call.conversation, id);
      return succeeded(`Discarded draft ${id}.`);
    }
    const meantFor = draft.to && rooms.registry.nameOf(draft.to);
    if (!channelId && !meantFor) {
      return failed(action, `Nothing was posted: draft ${id} has no destination, so give a channelId.`);
    }
    const resolved = sending.resolve(call, { channelId: channelId || meantFor, threadId });
    if (!resolved.to) return failed(action, `Nothing was posted: ${resolved.problem}.`);
    discardDraft(call.conversation, id);
    return sending.send(call, resolved.to, draft.text);
  }

  return builtIn({
    name: 'drafts',
    description: 'List, resend word for word, or discard text of yours that was held instead of posted.',
    input,
    silences: (call) => (Reflect.get(Object(call.input), 'action') === 'resend' ? 'later' : false),
    async run(given, call) {
      const { action, id } = given;
      if (action === 'list') return list(call);
      if (id === undefined)
        return failed(action, `Nothing was changed: give the id of the draft to ${action}.`);
      const resumed = sending.report(call);
      if (resumed) return resumed;
      const key = `${id} ${call.conversation.scope}`;
      if (taken.has(key)) return missing(id, action);
      taken.add(key);
      return take(call, id, given).finally(() => taken.delete(key));
    },
  });
}

/** A resend that was not made may have been meant for the locus. */
const failed = (action: string, why: string) =>
  refused(why, { effect: action === 'resend' ? 'missed-locus' : undefined });

const missing = (id: string, action: string) =>
  failed(action, `There is no draft ${quoted(id)}. It may have been sent or discarded already.`);
