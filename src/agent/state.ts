import type { ToolResultBlock } from '../core/blocks.js';
import type { Destination, Locus } from '../core/destination.js';
import type { DraftReason, Reading } from '../core/records.js';
import type { Author } from '../core/server.js';
import type { Wake } from './wakes.js';

// The kinds of a conversation's entries that are also read or written outside the part which holds them.
export const ANSWER_KIND = 'answer';
export const BATCH_KIND = 'batch';
export const BRANCH_KIND = 'branch';
export const COUNTERS_KIND = 'counters';
export const PIN_KIND = 'pin';
export const SCRIPT_KIND = 'script';
export const TIMER_KIND = 'timer';
export const WAKE_KIND = 'wake';
export const WATERMARKS_KIND = 'watermarks';
export const WINDOW_KIND = 'window';

/** The entries that a loaded conversation holds. Drafts and answers pile up, so they are read on demand. */
export const LOADED_KINDS = [
  WATERMARKS_KIND,
  'published',
  WAKE_KIND,
  TIMER_KIND,
  'turn',
  'post',
  'post-parts',
  'outcome',
  'tally',
  SCRIPT_KIND,
  BATCH_KIND,
  'unsent',
  COUNTERS_KIND,
  'failures',
  WINDOW_KIND,
  BRANCH_KIND,
  'refusals',
  'unprompted',
  PIN_KIND,
] as const;

/** A `Table` or `Cell` of any other kind would come back empty from each load. */
export type LoadedKind = (typeof LOADED_KINDS)[number];

/** The running turn, with all that resuming it after a crash takes. */
export interface TurnState {
  id: string;
  locus: Locus;
  reason: string;
  /** The wakes that it took. They stay queued until it ends. */
  wakes: readonly string[];
  /** Counted before each start, so that a turn which kills the process cannot do so for ever. */
  attempts: number;
  rounds: number;
  /** The host has ended it, so a crash before it has wound up does not bring it back. */
  aborted?: boolean;
  /** Rounds in a row that only corrected the one before. */
  corrections: number;
  askedBy: readonly Author[];
  /** Whether it has said anything at all, and whether in its locus. */
  spoke: 'no' | 'elsewhere' | 'locus';
  /** An explicit send to the locus succeeded, so plain prose is held. */
  silenced: boolean;
  /** Its prose so far for the caller of an `ask`, with the position that each piece had read. */
  said: readonly { text: string; read: number }[];
  /** With `proseDelivery: 'turn-end'`, its prose so far and the reading of its first request. */
  kept?: { reading: Reading; pieces: readonly Piece[] };
  /** The round whose response is the last row, while its tool calls run. */
  open?: OpenRound;
}

export interface OpenRound {
  reading: Reading;
  /** The calls that have finished. */
  finished: readonly CallResult[];
  /** Prose that waits to learn whether these calls send to the locus. */
  waiting?: { prose: string; calls: readonly string[] };
}

/** Prose for one destination, or with none for the host. */
export interface Piece {
  to: Destination | undefined;
  text: string;
}

export interface CallResult {
  block: ToolResultBlock;
  /** What it means for its turn. `missed-locus` is a send that failed and may have been meant for the locus. */
  effect?: 'ends-turn' | 'sent-to-locus' | 'missed-locus' | 'sent-elsewhere';
}

/** Text on its way to a channel. */
export interface Post {
  id: string;
  to: Destination;
  /** How many parts are delivered. */
  sent: number;
  /** `unchecked`: it is still one part, which the host has yet to pass. `handed`: the next may have reached the server. */
  state: 'unchecked' | 'queued' | 'handed';
  retries: number;
  /** An earlier try at the next part had an unknown outcome, which no later refusal makes known. */
  unsure?: boolean;
  notBefore: number;
  /** Absent for a post from outside the conversation's current turn, which earns no credit. */
  reading?: Reading;
  /** The locus that a bounce inherits. */
  locus: Locus;
  /** A tool call waits to report the outcome, so a failure does not bounce. */
  awaited: boolean;
}

/** Text that was held. Nothing sends it but the agent or an operator. */
export interface Draft {
  id: string;
  text: string;
  reason: DraftReason;
  detail: string;
  at: number;
  /** Where it was meant to go, if that is known. */
  to?: Destination;
  /** The turn that wrote it, if one did. */
  turn?: string;
}

/** What a turn has delivered and held, until its last post settles and the agent is told. */
export interface Tally {
  delivered: readonly string[];
  held: readonly string[];
}

/** A script that is running, or was of late. It is stored before it starts. */
export interface ScriptRecord {
  id: string;
  /** The key of the call that started it. */
  key: string;
  at: number;
  /** The start of its code, quoted. */
  title: string;
  /** The turn that started it, and where its result wakes the agent. Absent for an operator's script. */
  agent?: { turn: string; locus: Locus };
  /** Absent while it runs. */
  result?: ScriptResult;
  /** The write that tells the agent of the result, if no call was waiting for it. */
  report?: string;
}

export interface ScriptResult {
  status: 'finished' | 'failed' | 'cancelled' | 'cut';
  text: string;
}

export interface Failures {
  /** Failed turns in a row. */
  count: number;
  at: number;
  /** The run of the process in which the last one failed. */
  boot: string;
  reason: string;
}

/** Which rows a request shows: `kept`, and all from `from` on. */
export interface WindowState {
  from: number;
  kept: readonly number[];
  /** A digest of the configuration that the last request was built with. */
  digest?: string;
  /** The model that the last request went to. */
  model?: string | undefined;
  /** The tokens that messages may take, once the provider has found a request too long. */
  room?: number | undefined;
  repairs?: Repairs | undefined;
  /** What stands for the rows before `from`. */
  summary?: Summary | undefined;
  /** A newer summary, which waits for the window's next move unless it is urgent. */
  ready?: { summary: Summary; urgent: boolean } | undefined;
}

export interface Summary {
  id: string;
  text: string;
  /** It tells of all rows up to this position. */
  through: number;
  /** The id of the summary that it grew from, which a fork at an earlier row goes back to. */
  previous?: string | undefined;
}

/** What is left out of requests because a provider objected to it. */
export interface Repairs {
  /** Reasoning and signatures, up to this position. */
  reasoningThrough?: number;
  media?: readonly MediaRule[];
}

/** The attachments of at least this length between two positions. */
export interface MediaRule {
  first: number;
  last: number;
  leastLength: number;
}

/** The provider's refusals since its last answer. */
export interface Refusals {
  /** Since the last rewind. */
  count: number;
  rewinds: number;
  /** The first of those refused the rows after `since`, up to `through`. */
  since: number;
  through: number;
  /** The wakes that later refusals spent, with the positions of their writes. The rewind gives them back. */
  bystanders?: readonly { wake: Wake; position: number }[];
  /** The last row at the last rewind. Wakes of rows up to it have had their second chance. */
  rewoundAt?: number;
  /** The window to go back to, while a turn tries whether the cause lies in older history. */
  setAside?: WindowState | undefined;
}

/** Deferred notices that wait to be rendered, under the id of the write that they will become. */
export interface PendingBatch {
  subject: string;
  lane: string;
}

export interface Counters {
  /** How many drafts and unnamed branches there have been, from which the next gets its name. */
  drafts: number;
  branches?: number;
  /** Bounces that have woken the agent since the last outside write. */
  bounces: number;
}
