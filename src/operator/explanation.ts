import type { Destination } from '../core/destination.js';
import type { CutShort, DraftReason, DropReason, Write } from '../core/records.js';
import type { Author } from '../core/server.js';

/**
 * `messageId` is the id that its sender gave: a server's for a message, the `eventId` of a push, or the `id` of an
 * `ask`. `id` is from `history.list` or an event's `writeId`, and is looked for in the main conversation by default.
 */
export type ExplainOptions = { conversation?: string | undefined } & (
  | { messageId: string; channelId?: string | undefined }
  | { id: string }
);

export interface Explanation {
  found: boolean;
  /** All of it in plain words. If nothing was found, what can cause that. */
  summary: string;
  /** The message and then each edit of it. An edit takes the place of a version that nobody has read. */
  versions: MessageAccount[];
}

export interface MessageAccount {
  /** As in `history.list`. */
  id: string;
  conversation: string;
  source: Write['source'];
  at: number;
  /** Its beginning. */
  text: string;
  author?: Author | undefined;
  channel?: (Destination & { name: string }) | undefined;
  /** Absent for what no gate judges, such as an `ask`. */
  verdict?: Write['verdict'] | undefined;
  /** Absent while it is in the inbox. */
  read?: ReadAccount | undefined;
  /** The first request that carried it. */
  request?: RequestAccount | undefined;
  wake: WakeAccount;
  /** What came of the turn that read it, and of the one that settled its wake, from there on. */
  replies: Reply[];
}

export interface ReadAccount {
  at: number;
  turn: string;
  position: number;
  /** It was part of a backlog too long to show, so the model was only told how many there were. */
  leftOut: boolean;
  /** The branch that has it, if the current one does not. */
  otherBranch?: string | undefined;
}

export interface RequestAccount {
  turn: string;
  /** Counts from 1 in its turn. Absent if no response to it is stored. */
  round?: number | undefined;
  returned: boolean;
}

export type WakeAccount =
  /** `unrecorded`: it earned a wake whose fate the store lacks, as after an import. */
  | { kind: 'none' | 'unrecorded' }
  /** With no hold it is due. With `willDrop`, another turn has dealt with it, so it is dropped once it is due. */
  | { kind: 'kept'; holds: WakeHold[]; willDrop?: DropReason | undefined }
  | { kind: 'running'; turn: string }
  | { kind: 'spent'; turn: string; at: number; cutShort?: CutShort | undefined }
  | { kind: 'dropped'; reason: DropReason; at: number };

export interface WakeHold {
  /** `delay` is a rate limit or a gate's own `notBefore`. `turn` is another turn, and `post` a reply on its way. */
  by:
    | 'pause'
    | 'budget'
    | 'failures'
    | 'back-off'
    | 'sleep'
    | 'mute'
    | 'debounce'
    | 'delay'
    | 'botTurns'
    | 'unpromptedTurns'
    | 'turn'
    | 'post';
  /** Absent if no time ends it. */
  until?: number | undefined;
  /** The error behind `failures` and `back-off`. */
  cause?: string | undefined;
}

/** With no `to`, words were for the caller of an `ask` or for the host. */
export type Reply = { turn: string; otherBranch?: true | undefined } & (
  | { kind: 'said'; text: string; at: number; to?: Destination | undefined; messageId?: string | undefined }
  | { kind: 'sending'; text: string; to: Destination }
  | {
      kind: 'draft';
      text: string;
      draft: string;
      reason: DraftReason;
      detail: string;
      to?: Destination | undefined;
    }
  | { kind: 'skipped'; reason?: string | undefined }
  | { kind: 'called'; tool: string; failed: boolean }
  /** Prose of a turn that has nothing delivered, on its way or held. */
  | { kind: 'unsent'; text: string }
);
