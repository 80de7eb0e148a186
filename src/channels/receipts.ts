import type { Conversation } from '../agent/conversation.js';
import type { Tally } from '../agent/state.js';
import { newWrite } from '../agent/writes.js';
import { textBlock } from '../core/blocks.js';

/** A receipt is one line, however much its turn did. */
const LISTED = 8;

/** Notes for a turn's receipt where it delivered something, or what it held. */
export function tally(conversation: Conversation, turn: string, what: keyof Tally, item: string): void {
  const known = conversation.tallies.get(turn) ?? { delivered: [], held: [] };
  const items = known[what];
  if (items.length > LISTED || items.includes(item)) return;
  conversation.tallies.set(turn, { ...known, [what]: [...items, items.length < LISTED ? item : 'and more'] });
}

/** Leaves a turn's one-line receipt, once the turn has ended and its last post has settled. */
export function leaveReceipt(conversation: Conversation, turn: string): void {
  const known = conversation.tallies.get(turn);
  if (!known || conversation.turn.value?.id === turn) return;
  for (const post of conversation.posts.values()) if (post.reading?.turn === turn) return;
  conversation.tallies.delete(turn);
  const delivered = known.delivered.length > 0 ? `to ${known.delivered.join(', ')}` : 'nothing';
  const held = known.held.length > 0 ? `; held ${known.held.join(', ')}` : '';
  const content = [textBlock(`[delivered] ${delivered}${held}`)];
  conversation.inbox.accept(newWrite({ source: 'receipt', at: conversation.runtime.clock.now(), content }));
}
