import type { Conversation } from '../agent/conversation.js';
import { gatherContext } from '../context/gather.js';
import { showPins } from '../context/pins.js';
import { lanesOf, placeInbox } from '../context/placement.js';
import { type Destination, destinationKey, locusKey } from '../core/destination.js';
import type { Write } from '../core/records.js';
import type { Author } from '../core/server.js';
import { AMBIENT, FROM_SELF, hasTag } from '../core/tags.js';
import { plural, quoted } from '../core/text.js';
import type { Turn } from './turn.js';

/** A boundary: the turn reads what has come, and takes note of what that changes. */
export async function hear(turn: Turn): Promise<void> {
  const { conversation } = turn;
  const { contextSources } = turn.parts;
  const starting = turn.state.rounds === 0;
  if (conversation.runtime.peers) await awaitNews(conversation);
  if (conversation.batches.size > 0) {
    await turn.cancel.race(turn.parts.renders.renderFor(conversation, lanesOf(conversation, turn.state)));
    if (turn.cancel.reason) throw turn.cancel.reason;
  }
  showPins(conversation, turn.prompt.window, turn.id);
  const unlock = await conversation.inbox.lock();
  let placed: Write[];
  try {
    placed = await placeInbox(conversation, turn.prompt.window, turn.state);
  } finally {
    unlock();
  }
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
  if (starting) {
    if (contextSources.length + turn.prompt.window.contexts.size > 0) {
      const newest = outside.findLast((write) => !write.backlog) ?? outside.at(-1);
      const privately = (to: Destination | undefined) =>
        to ? turn.parts.rooms.registry.isPrivate(to) : turn.locus.kind === 'ask';
      const isPrivate = turn.parts.rooms.isPrivate(conversation) || privately(newest?.channel?.to);
      await gatherContext(contextSources, conversation, turn.prompt.window, turn, {
        write: newest,
        isPrivate,
      });
    }
    explainDebounce(turn);
    orient(turn);
  }
  if (conversation.runtime.peers) await awaitEdits(turn);
  await conversation.wakes.locate();
}

/** A write that seems gone may have been moved, with its wake, by an edit whose letter has yet to come. */
async function awaitEdits({ conversation, state }: Turn): Promise<void> {
  const { wakes, runtime } = conversation;
  if (!wakes.among(state.wakes).some((wake) => wakes.whereIs(wake) === 'gone')) return;
  await runtime.peers?.catchUp();
  await awaitNews(conversation);
}

/** The news that letters have brought is taken in under this lock. */
async function awaitNews({ inbox }: Conversation): Promise<void> {
  (await inbox.lock())();
}

/**
 * A window that had to shrink may lack rows that wait for an answer. A turn does not spend their wakes, and one
 * that no model has read becomes plain, since the watermarks are about to pass it as if one had.
 */
export function putOffUnshown(turn: Turn): void {
  const { wakes, watermarks } = turn.conversation;
  const { window } = turn.prompt;
  const own = turn.state.wakes;
  // A turn that shows none of its rows keeps those that were heard, or it would start again and again.
  const servesSome = turn.state.rounds === 0 && own.some((id) => window.shows(wakes.placed.get(id) ?? 0));
  const putOff = new Set<string>();
  for (const [id, position] of wakes.placed) {
    const wake = window.shows(position) ? undefined : wakes.get(id);
    if (!wake || wake.locus?.kind === 'ask' || wake.readsDeferredWrite?.ambient) continue;
    const unheard = position > watermarks.answered;
    if (unheard) wakes.add({ ...wake, readsDeferredWrite: undefined });
    if (unheard || servesSome) putOff.add(id);
  }
  if (putOff.size > 0) turn.update({ wakes: own.filter((id) => !putOff.has(id)) });
}

export function distinct(authors: readonly (Author | undefined)[]): Author[] {
  const byId = new Map<string, Author>();
  for (const author of authors) if (author) byId.set(author.id, author);
  return [...byId.values()];
}

/** The line is made from the wakes that the turn took, so a dropped wake leaves none behind. */
function explainDebounce(turn: Turn): void {
  const held = new Map<string, number>();
  for (const id of turn.state.wakes) {
    const policy = turn.conversation.wakes.get(id)?.debounce?.policy;
    if (policy !== undefined) held.set(policy, (held.get(policy) ?? 0) + 1);
  }
  if (held.size === 0 || turn.prompt.window.lastNotice !== undefined) return;
  const parts = [...held].map(
    ([policy, count]) => `policy ${quoted(policy)} held ${plural(count, 'message')}`,
  );
  turn.notice(`[Gate: ${parts.join(', and ')} for this turn]`);
}

/** Says why the turn started and where plain text goes, unless a new message from the locus makes that plain. */
function orient(turn: Turn): void {
  const { conversation, locus } = turn;
  const { window } = turn.prompt;
  if (window.lastNews > conversation.watermarks.answered && window.addressee === locusKey(locus)) return;
  const line = `[turn] This turn started because of ${turn.state.reason}. ${whereWordsGo(turn)}`;
  // A turn that keeps failing would otherwise add the same line at every try.
  if (window.lastNotice !== line) turn.notice(line);
}

function whereWordsGo({ conversation, locus, parts }: Turn): string {
  if (locus.kind === 'ask') return 'Your plain text goes to the API caller.';
  const { proseRouting } = conversation.agent.config;
  if (locus.kind === 'host') {
    return proseRouting === 'disabled'
      ? 'Your plain text goes nowhere.'
      : 'Your plain text goes to the host, not to a channel.';
  }
  const name = parts.rooms.registry.nameOf(locus.to);
  if (proseRouting === 'explicit') return `To speak in ${name}, start a line with >>${name}.`;
  return proseRouting === 'disabled'
    ? `To speak in ${name}, call channel_publish.`
    : `Your plain text goes to ${name}.`;
}
