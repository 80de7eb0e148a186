import { placeInbox } from '../context/placement.js';
import { destinationKey, locusKey } from '../core/destination.js';
import type { Write } from '../core/records.js';
import type { Author } from '../core/server.js';
import { AMBIENT, FROM_SELF, hasTag } from '../core/tags.js';
import type { Turn } from './turn.js';

/** A boundary: the turn reads what has come, and takes note of what that changes. */
export async function hear(turn: Turn): Promise<void> {
  const { conversation } = turn;
  const placed = await placeInbox(conversation, turn.prompt.window, turn.state);
  const outside = placed.filter(
    (write) => write.source !== 'notice' && write.source !== 'receipt' && !hasTag(write, FROM_SELF),
  );
  if (outside.length > 0) {
    if (conversation.counters.value.bounces > 0) conversation.counters.update({ bounces: 0 });
    const authors = outside.map((write) => (hasTag(write, AMBIENT) ? undefined : write.author));
    const spokenTo = (write: Write) =>
      write.channel && destinationKey(write.channel.to) === locusKey(turn.locus);
    const { askedBy, silenced } = turn.state;
    turn.update({
      askedBy: distinct([...askedBy, ...authors]),
      silenced: silenced && !outside.some(spokenTo),
    });
  }
  if (turn.state.rounds === 0) orient(turn);
  await conversation.wakes.locate();
}

export function distinct(authors: readonly (Author | undefined)[]): Author[] {
  const byId = new Map<string, Author>();
  for (const author of authors) if (author) byId.set(author.id, author);
  return [...byId.values()];
}

/** Says why the turn started and where plain text goes, unless a new message from the locus makes that plain. */
function orient(turn: Turn): void {
  const { conversation, locus, parts } = turn;
  const { window } = turn.prompt;
  if (window.lastNews > conversation.watermarks.answered && window.addressee === locusKey(locus)) return;
  const place =
    locus.kind === 'channel'
      ? parts.rooms.registry.nameOf(locus.to)
      : locus.kind === 'ask'
        ? 'the API caller'
        : 'the host, not to a channel';
  const line = `[turn] This turn started because of ${turn.state.reason}. Your plain text goes to ${place}.`;
  // A turn that keeps failing would otherwise add the same line at every try.
  if (window.lastNotice !== line) turn.notice(line);
}
