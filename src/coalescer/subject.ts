import type { ContentBlock } from '../core/blocks.js';
import type { Poster, Write } from '../core/records.js';
import type { Author, Coalesced, NoticeBatch, Subject } from '../core/server.js';

export const SUBJECT_KIND = 'subject';

/** What one agent has been given of a subject. */
export interface Slot {
  agent: string;
  conversation: string;
  /** It has read a version, or may have. That never changes back. */
  read: boolean;
  /** The write that it has yet to read, as far as is known. A `rendered` one is a delta that later ones build on. */
  occupant?: { id: string; rendered: boolean };
  /** The writes, still without content, that the open batch and the one being rendered will become. */
  pending?: Write;
  rendering?: Write;
}

/** A run of deferred notices. */
export interface Fold extends Pick<NoticeBatch, 'eventId' | 'notices' | 'dropped'> {
  /** Whether every notice that it stands for was ambient, and so was any unread write that it displaced. */
  allAmbient?: boolean;
  fallback: readonly ContentBlock[];
}

/** What an edit or a deletion takes from the version before it, where it does not say. */
export interface Identity {
  threadId?: string | undefined;
  author?: Author | undefined;
  messageId?: string | undefined;
  postedBy?: Poster | undefined;
  /** The tags that say whom it is from and for. */
  tags: readonly string[];
}

export interface SubjectState {
  serverId: string | undefined;
  subject: Subject;
  /** It has been tracked since its birth, so an agent with no slot has read nothing of it. */
  complete: boolean;
  eventId: string;
  identity: Identity;
  slots: readonly Slot[];
  pending?: Fold;
  rendering?: Fold;
}

/** An agent, with the conversation that a write on the subject would go to now. */
export interface Reader {
  agent: string;
  conversation: string;
  hears: boolean;
}

/** `overflow` is a deferred notice for which no batch can be opened. It is appended as it is. */
export type Mode = 'plain' | 'deferred' | 'retract' | 'overflow';

/** What an occurrence does to one slot. */
export interface Step {
  /** The slot without what is withdrawn. */
  slot: Slot;
  /** The ids of the unread writes to take back. What takes their place reuses the first, and so its wake. */
  withdraw: string[];
  deliver: boolean;
  outcome: Coalesced['outcome'];
}

const NOTICES_KEPT = 64;

/** When agents differ, a sender is told the one that claims the least. */
const MOST_CAUTIOUS_FIRST = ['appended', 'noted', 'consumed', 'replaced', 'first', 'retracted'] as const;

export const unreadOf = ({ pending, rendering, occupant }: Slot): string[] =>
  [rendering?.id, occupant?.id, pending?.id].filter((id) => id !== undefined);

/** Takes note that a slot's occupant has left the inbox. */
export const afterReading = (slot: Slot): Slot => ({ ...slot, read: true, occupant: undefined });

/**
 * The one rule: what is unread can be changed by its sender, and what was read is history. `slots` must be up to
 * date about what is unread. `hasContent` matters for a retraction, whose content is the notice of it.
 */
export function plan(
  { slots: given, complete }: Pick<SubjectState, 'slots' | 'complete'>,
  readers: readonly Reader[],
  mode: Mode,
  hasContent: boolean,
): Step[] {
  // Once anybody has read a render, later ones build on it, so those who have not read it keep it too.
  const baseline = mode === 'plain' && given.some(({ read }) => read);
  const slots = given.map((slot) => (baseline && slot.occupant?.rendered ? afterReading(slot) : slot));
  // A replacement goes to those who had what it replaces, and never widens the audience.
  const replacing = slots.some((slot) => step(slot, false, mode, hasContent).withdraw.length > 0);
  return readers.flatMap(({ agent, conversation, hears }): Step[] => {
    const known = slots.find((slot) => slot.agent === agent);
    if (!known && (!hears || replacing)) return [];
    const blank: Slot = { agent, conversation, read: known ? known.read : !complete };
    if (known && known.conversation !== conversation) {
      // Its channel has turned private since, so nothing more may go where the earlier version went.
      const left: Step = { slot: known, withdraw: unreadOf(known), deliver: false, outcome: 'retracted' };
      return [left, step(blank, hears, mode, hasContent)];
    }
    return [step(known ?? blank, hears, mode, hasContent)];
  });
}

function step(slot: Slot, hears: boolean, mode: Mode, hasContent: boolean): Step {
  const { agent, conversation, read, occupant, pending } = slot;
  if (mode === 'overflow')
    return { slot: afterReading(slot), withdraw: [], deliver: hears, outcome: 'appended' };
  if (mode === 'deferred') {
    const displaced = occupant && !occupant.rendered ? occupant.id : undefined;
    const withdraw = [pending?.id, displaced].filter((id) => id !== undefined);
    const rest = { ...slot, pending: undefined, occupant: displaced ? undefined : occupant };
    const replaced = withdraw.length > 0;
    return { slot: rest, withdraw, deliver: hears || replaced, outcome: replaced ? 'replaced' : 'first' };
  }
  const withdraw = unreadOf(slot);
  const emptied = { agent, conversation, read };
  if (mode === 'retract') {
    const outcome = !read ? 'retracted' : hasContent ? 'noted' : 'consumed';
    return { slot: emptied, withdraw, deliver: outcome === 'noted', outcome };
  }
  const replaced = withdraw.length > 0;
  const outcome = replaced ? 'replaced' : read ? 'appended' : 'first';
  return { slot: emptied, withdraw, deliver: hears || replaced, outcome };
}

export function outcomeOf(steps: readonly Step[], mode: Mode): Coalesced['outcome'] {
  const outcome = MOST_CAUTIOUS_FIRST.find((each) => steps.some((one) => one.outcome === each));
  return outcome ?? (mode === 'retract' ? 'retracted' : 'first');
}

/** Adds a notice to the open batch, or opens one. `ambient` covers the notice and whatever it displaces. */
export function fold(
  open: Fold | undefined,
  notice: NoticeBatch['notices'][number],
  fallback: readonly ContentBlock[],
  ambient: boolean,
): Fold {
  const notices = [...(open?.notices ?? []), notice];
  return {
    eventId: notice.eventId,
    notices: notices.slice(-NOTICES_KEPT),
    dropped: (open?.dropped ?? 0) + Math.max(0, notices.length - NOTICES_KEPT),
    allAmbient: ambient && (!open || open.allAmbient === true),
    fallback,
  };
}

/** Closes the open batch to further notices, which begin another. */
export function freeze({ pending, slots, ...state }: SubjectState): SubjectState {
  const frozen = slots.map(({ pending: write, ...slot }) => ({ ...slot, rendering: write }));
  return { ...state, slots: frozen, rendering: pending };
}
