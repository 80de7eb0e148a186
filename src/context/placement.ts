import { channelKey, mutedLane, muteOf } from '../agent/attention.js';
import type { Conversation } from '../agent/conversation.js';
import type { TurnState } from '../agent/state.js';
import { STEER_LANE } from '../agent/writes.js';
import { destinationKey, locusKey } from '../core/destination.js';
import { OPEN_LANE, type Write } from '../core/records.js';
import type { UnreadWrite } from '../core/store.js';
import { CHARS_PER_TOKEN } from '../core/tokens.js';
import { type Rendered, render, SHARE } from './render.js';
import type { ContextWindow } from './window.js';

/** The most of the window that rows which cannot be given up may take, and that one ambient backlog may. */
const RESERVED_SHARE = 3 / 4;
const BACKLOG_SHARE = 1 / 4;

interface Chosen extends UnreadWrite {
  away: boolean;
  rendered: Rendered;
}

/** The positions of the rows that still wait for a turn or an answer, those of `turn` first. */
export function* neededRows({ wakes }: Conversation, turn: TurnState): Iterable<number> {
  for (const id of turn.wakes) {
    const position = wakes.placed.get(id);
    if (position !== undefined) yield position;
  }
  yield* wakes.placed.values();
}

/** The lanes that a turn may place, its own first. One that began for a mute's backlog reads it despite a new mute. */
export function lanesOf({ agent, runtime, wakes }: Conversation, turn: TurnState): string[] {
  const { locus } = turn;
  const forBacklog = turn.rounds === 0 && turn.wakes.some((id) => wakes.get(id)?.mutedIn !== undefined);
  const here = locusKey(locus);
  if (locus.kind === 'ask') return [here, STEER_LANE, OPEN_LANE];
  const channel = locus.kind === 'channel' && channelKey(locus.to);
  return channel && (forBacklog || !muteOf(agent, channel, runtime.clock.now()))
    ? [here, mutedLane(channel), OPEN_LANE]
    : [here, OPEN_LANE];
}

/** Moves what a turn may read from the inbox to the timeline, as far as it fits. Returns the writes placed. */
export async function placeInbox(
  conversation: Conversation,
  window: ContextWindow,
  turn: TurnState,
): Promise<Write[]> {
  const { room } = window.style;
  const here = locusKey(turn.locus);
  const starting = turn.rounds === 0;
  const own = starting ? conversation.wakes.among(turn.wakes) : [];
  const lanes = lanesOf(conversation, turn);
  const ownRows = own
    .map((wake) => conversation.wakes.whereIs(wake))
    .filter((where) => typeof where === 'number');
  await window.recall(ownRows);
  const spaceLeft = () => room * RESERVED_SHARE - window.reserved(neededRows(conversation, turn));
  // No more is read than can be placed, or each turn of a full window would load the same writes again.
  const directWeight = Math.max(1, Math.ceil(Math.min(spaceLeft(), room * SHARE.direct) * CHARS_PER_TOKEN));
  const unread = await conversation.inbox.read({
    lanes,
    directWeight,
    backlogWeight: Math.ceil(room * BACKLOG_SHARE * CHARS_PER_TOKEN),
  });
  if (unread.direct.length + unread.backlogCount === 0 && !starting) return [];

  let space = spaceLeft();
  const hinted = new Set<string>();
  const choose = (candidates: UnreadWrite[], limit: number, atLeastOne: boolean): Chosen[] => {
    const chosen: Chosen[] = [];
    let used = 0;
    for (const { seq, write } of candidates) {
      const from = write.channel && destinationKey(write.channel.to);
      // In a backlog, telling the model once per room how to answer there is enough.
      const away = from !== undefined && from !== here && !(write.backlog && hinted.has(from));
      const rendered = render({ kind: 'write', write, away }, window.style);
      if (used + rendered.tokens > limit && (chosen.length > 0 || !atLeastOne)) break;
      if (from && write.backlog) hinted.add(from);
      used += rendered.tokens;
      chosen.push({ seq, write, away, rendered });
    }
    space -= used;
    return chosen;
  };

  // A turn with no row of its own reads something whatever the space, so a full window cannot make turns spin.
  const direct = choose(
    unread.direct,
    Math.min(space, room * SHARE.direct),
    starting && ownRows.length === 0,
  );
  const readsBacklog = starting || space >= room * SHARE.backlog;
  const backlog = readsBacklog
    ? choose(unread.backlog, Math.min(space, room * BACKLOG_SHARE - 50), false)
    : [];
  const leavesOut = readsBacklog && backlog.length < unread.backlogCount;
  if (leavesOut) {
    const through = unread.backlog[backlog.length]?.seq ?? (backlog.at(-1)?.seq ?? 1) - 1;
    window.append({ kind: 'left-out', lanes, through, count: unread.backlogCount - backlog.length }, turn.id);
    conversation.wakes.forgetUnread();
  }
  const drained =
    !leavesOut &&
    direct.length === unread.direct.length &&
    direct.reduce((weight, { write }) => weight + write.weight, 0) < directWeight;
  // A write that is not found below is bound for another locus. Waiting for it would start turn after turn.
  for (const wake of drained ? own : []) {
    // An edit has moved it, with its wake, since the turn took it.
    if (wake.locus && locusKey(wake.locus) !== here) continue;
    if (conversation.wakes.whereIs(wake) === 'unread' && !conversation.batches.get(wake.id))
      conversation.wakes.found(wake.id, 'gone');
  }
  return [...direct, ...backlog]
    .sort((a, b) => a.seq - b.seq)
    .map(({ write, away, rendered }) => {
      conversation.wakes.found(
        write.id,
        window.append(away ? { kind: 'write', write, away } : { kind: 'write', write }, turn.id, rendered),
      );
      return write;
    });
}
