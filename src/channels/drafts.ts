import { markerFor } from '../agent/agent.js';
import type { Conversation } from '../agent/conversation.js';
import type { Draft } from '../agent/state.js';
import { newNotice, plainWake } from '../agent/writes.js';
import { inheritedLocus, type Locus } from '../core/destination.js';
import type { DraftReason } from '../core/records.js';
import { quoted } from '../core/text.js';
import { tally } from './receipts.js';

const KIND = 'draft';

const IN_SHORT: Record<DraftReason, string> = {
  'no-destination': 'no valid destination',
  silenced: 'silenced by your own send',
  cut: 'cut off',
  'no-listener': 'nobody to receive it',
  refused: 'refused by the server',
  withheld: 'stopped by the host',
  unknown: 'may have been delivered',
};

/** Keeps text that was not sent. `turn` is the turn whose receipt mentions it. */
export function holdDraft(
  conversation: Conversation,
  fields: Omit<Draft, 'id' | 'at'>,
  turn?: string,
): Draft {
  const { counters, journal, runtime } = conversation;
  counters.update({ drafts: counters.value.drafts + 1 });
  const draft = { ...fields, id: `d${counters.value.drafts}`, at: runtime.clock.now(), turn };
  const { id, reason, detail, text } = draft;
  journal.put(KIND, id, draft);
  if (turn) tally(conversation, turn, 'held', `draft ${id} (${IN_SHORT[reason]})`);
  conversation.announce('draft:held', { draft: id, reason, detail, text });
  return draft;
}

export function discardDraft(conversation: Conversation, id: string): void {
  conversation.journal.delete(KIND, id);
  if (conversation.unsent.value?.id === id) conversation.unsent.reset();
}

export async function findDraft(
  { journal, runtime, scope }: Conversation,
  id: string,
): Promise<Draft | undefined> {
  await journal.commit();
  const [draft] = await runtime.store.lookup(scope, KIND, [id]);
  return draft as Draft | undefined;
}

/** Oldest first. */
export async function listDrafts({ journal, runtime, scope }: Conversation): Promise<Draft[]> {
  await journal.commit();
  return (await runtime.store.entries(scope, [KIND])).map(({ value }) => value as Draft);
}

/** A draft, or where there is no text worth keeping, only what was wrong. */
export type Bounced = Draft | string;

function describe(bounced: Bounced): string {
  if (typeof bounced === 'string') return `[bounce] Something that you wrote was not sent: ${bounced}.`;
  return `[bounce] Your text ${quoted(bounced.text, 60)} is held as draft ${bounced.id}: ${bounced.detail}.`;
}

/** How to send a draft without writing it out again. */
function remedy({ agent }: Conversation, { id }: Draft): string[] {
  const marker = markerFor(agent.config.proseRouting);
  return marker
    ? [`[bounce] To send ${id} word for word, write ${marker}#room {{unsent}} on a line of its own.`]
    : [];
}

/** Tells the agent that prose went nowhere, and wakes it unless that has happened too often in a row. */
export function bounce(conversation: Conversation, drafts: readonly Bounced[], from: Locus): void {
  if (drafts.length === 0) return;
  const { counters, agent, inbox, runtime } = conversation;
  const lines = drafts.slice(0, 5).map(describe);
  if (drafts.length > lines.length)
    lines.push(`[bounce] ${drafts.length - lines.length} more pieces were not sent either.`);
  const latest = drafts.findLast((each) => typeof each !== 'string');
  if (latest) {
    conversation.unsent.set(latest);
    lines.push(...remedy(conversation, latest));
  }
  const locus = inheritedLocus(from);
  const notice = newNotice(lines.join('\n'), runtime.clock.now(), locus);
  const { bounces } = counters.value;
  if (bounces >= agent.limits.bounces) {
    inbox.accept(notice);
    conversation.announce('limit:reached', { limit: 'bounces' });
    return;
  }
  counters.update({ bounces: bounces + 1 });
  inbox.accept(notice, plainWake('text of yours that bounced', notice.at, locus, notice));
}
