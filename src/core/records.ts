import type { Block, ContentBlock, ToolResultBlock } from './blocks.js';
import type { Destination, Locus } from './destination.js';
import type { Usage } from './membrane.js';
import type { Author } from './server.js';

/** What had been read when some words were written. The words carry it to the outbox. */
export interface Reading {
  branch: string;
  /** The consumed watermark that the round's request carried. */
  position: number;
  turn: string;
}

/** The lane of writes that any turn may place. */
export const OPEN_LANE = '';

/** Anything inbound. It is stored once, and a row points at it when it is placed. */
export interface Write {
  /** Unique within its conversation. */
  id: string;
  /** A `notice` is the runtime's own; a `receipt` is a notice that is no news. */
  source: 'message' | 'push' | 'api' | 'module' | 'notice' | 'receipt';
  at: number;
  content: readonly ContentBlock[];
  /** Which turns may place it: `OPEN_LANE`, or the key of the one locus that it is bound for. */
  lane: string;
  /** Part of the ambient backlog, of which a request shows only the newest. */
  backlog: boolean;
  /** About how many characters it takes in a request, so that a read of the inbox can be bounded. */
  weight: number;
  /** Where it came from, with the name that the model knew that place by. */
  channel?: { to: Destination; name: string };
  /** The module that brought it, and that module's own name for where it is from. */
  via?: { module: string; channelId?: string };
  author?: Author;
  messageId?: string;
  /** With no `messageId`: the `eventId` of a push, or the `id` of an `ask`. */
  givenId?: string;
  /** Its header shows `messageId`. */
  showsId?: boolean;
  tags?: readonly string[];
  context?: unknown;
  /** The coalescer may take it back while it is unread. */
  replaceable?: true;
  verdict?: { trigger: boolean; policy?: string };
}

/** The id by which a write's sender knows it. Stores index it. */
export const senderIdOf = (write: Write): string | undefined => write.messageId ?? write.givenId;

export type DropReason = 'heard' | 'answered' | 'gone';

/** How a turn ended that the model did not bring to an end itself. */
export type CutShort = 'refused' | 'limit' | 'aborted' | 'given-up' | 'braked' | 'failed';

/** What became of a write's wake. `end` was then the last row, from which the rows of its turn are found. */
export type Fate = { at: number; end?: number } & (
  | { kind: 'turn'; turn: string; cutShort?: CutShort | undefined }
  | { kind: 'dropped'; reason: DropReason }
);

/** A row before it has its place on the timeline. */
export type RowBody =
  /** `away`: it came from outside the locus of the turn that placed it. */
  | { kind: 'write'; write: Write; away?: boolean }
  /** Stands for the `count` unread backlog writes of `lanes` whose `seq` is at most `through`. */
  | { kind: 'left-out'; lanes: readonly string[]; through: number; count: number }
  | { kind: 'notice'; text: string }
  /** What a module wants known. It replaces the last such row of its source. */
  | { kind: 'context'; source: string; content: readonly ContentBlock[] }
  /** `usage` is that of the request which it answers, if the membrane counted. */
  | { kind: 'response'; content: readonly Block[]; locus: Locus; usage?: Usage }
  | { kind: 'results'; results: readonly ToolResultBlock[] };

export type Row = RowBody & {
  /** Counts from 1, with no gaps. */
  position: number;
  turn: string;
  at: number;
  /** Placed at the same boundary as the row before, so both are one message. */
  joins?: boolean;
};

/** Words that reached somebody. A response cannot tell that, so they are kept beside its row. */
export interface Said {
  id: string;
  text: string;
  at: number;
  /** Absent for an API caller or the host. */
  to?: Destination | undefined;
  messageId?: string | undefined;
  /** No response wrote them, so they are kept beside what was then the last row. */
  outside?: boolean | undefined;
}

/** The kind of the entries that hold what was said at a position. */
export const saidKind = (position: number): string => `said ${position}`;

export type PostOutcome =
  | { outcome: 'delivered'; messageId?: string }
  /** `withheld` is by the host's `beforePublish`. After an `unknown` outcome the text may or may not be in the channel. */
  | { outcome: 'refused' | 'withheld' | 'unknown'; reason: string; draft?: string };

/** The agent whose post a message is the echo of. */
export interface Poster {
  agent: string;
  /** It posted from another conversation, so the channel's own gets a copy and needs no echo. */
  copied: boolean;
}

/** Why text was held and not sent. */
export type DraftReason =
  'no-destination' | 'silenced' | 'cut' | 'no-listener' | 'refused' | 'withheld' | 'unknown';

export type Settled = PostOutcome & { destination: Destination };

/** The wakes of one group wait until it has been quiet, or until the oldest has waited `maxWait` ms. */
export interface Debounce {
  group: string;
  policy: string;
  maxWait: number;
}
