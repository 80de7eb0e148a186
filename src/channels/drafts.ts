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
  const draft = { ...fields, id: `d${counters.value.drafts}`, at: runtime.clock.now() };
  const { id, reason, detail, text } = draft;
  journal.put(KIND, id, draft);
  if (turn) tally(conversation, turn, 'held', `draft ${id} (${IN_SHORT[reason]})`);
  conversation.announce('draft:held', { draft: id, reason, detail, text });
  return draft;
}

export function discardDraft(conversation: Conversation, id: string): void {
  conversation.journal.delete(KIND, id);
}

/** Tells the agent that prose went nowhere, and wakes it unless that has happened too often in a row. */
export function bounce(conversation: Conversation, drafts: readonly Draft[], from: Locus): void {
  if (drafts.length === 0) return;
  const { counters, agent, inbox, runtime } = conversation;
  const lines = drafts
    .slice(0, 5)
    .map(
      ({ id, text, detail }) => `[bounce] Your text ${quoted(text, 60)} is held as draft ${id}: ${detail}.`,
    );
  if (drafts.length > lines.length)
    lines.push(`[bounce] ${drafts.length - lines.length} more pieces are held too.`);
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
