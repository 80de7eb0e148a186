import type { Usage } from '../core/membrane.js';
import type { DraftReason, Fate, Write } from '../core/records.js';
import type { BranchInfo } from './branches.js';

// What `framework.inspect` returns: plain JSON, made for people to read. A `place` is a channel's name, `API` or `host`.

export interface AgentStatus {
  name: string;
  /**
   * `working`: this process runs a turn of it. `paused` is by an operator, and `failing` by failed requests. `resume`
   * lifts both. `stopped`: the framework is not running.
   */
  state: 'ready' | 'working' | 'paused' | 'failing' | 'over-budget' | 'asleep' | 'stopped';
  reason?: string | undefined;
}

export interface ConversationSummary {
  key: string;
  label: string;
  /** The rows of all its branches. */
  rows: number;
  running: boolean;
}

export interface ConversationsPage {
  conversations: ConversationSummary[];
  /** Pass it as `after` for the next page. Absent on the last. */
  next?: string | undefined;
}

/** Some of a list that can be long, and the length of the whole. */
export interface Sample<T> {
  items: T[];
  total: number;
}

export interface ConversationStatus extends ConversationSummary {
  agent: string;
  turn?: { id: string; reason: string; place: string; rounds: number } | undefined;
  /** Why no turn may start. */
  hold?: string | undefined;
  /** `published` has the destinations last spoken in on this branch. */
  watermarks: { consumed: number; answered: number; published: { place: string; position: number }[] };
  /** The oldest. `dueAt` is absent while a mute with no end holds it. */
  wakes: Sample<{
    id: string;
    reason: string;
    place?: string | undefined;
    taken: boolean;
    at: number;
    dueAt?: number | undefined;
  }>;
  /** The newest. */
  drafts: Sample<{
    id: string;
    text: string;
    reason: DraftReason;
    detail: string;
    at: number;
    place?: string | undefined;
  }>;
  /** The soonest. */
  timers: Sample<{ id: string; kind: 'notice' | 'schedule'; name: string; text: string; dueAt: number }>;
  /** The current one, and then the newest. */
  branches: Sample<BranchInfo>;
}

export interface WriteView {
  id: string;
  source: Write['source'];
  at: number;
  text: string;
  author?: string | undefined;
  place?: string | undefined;
  /** Absent if it earned none. One that is `taken` belongs to the running turn. */
  wake?: Fate | { kind: 'waiting' | 'taken' } | undefined;
}

export type RowBodyView =
  | { kind: 'write'; write: WriteView }
  | { kind: 'left-out'; count: number }
  | { kind: 'notice'; text: string }
  | { kind: 'context'; source: string; text: string }
  | {
      kind: 'response';
      text: string;
      calls: { name: string; input: string }[];
      place: string;
      usage?: Usage | undefined;
    }
  | { kind: 'results'; results: { text: string; isError: boolean }[] };

export type RowView = RowBodyView & {
  position: number;
  turn: string;
  at: number;
  /** What reached somebody at this row. */
  posts: { text: string; at: number; place: string }[];
};

export interface TimelinePage {
  /** Oldest first. */
  rows: RowView[];
  /** Whether the branch has rows before these, and after them. */
  older: boolean;
  newer: boolean;
  /** On the last page, the newest writes that are still in the inbox, oldest first. */
  unread: WriteView[];
  moreUnread: boolean;
}
