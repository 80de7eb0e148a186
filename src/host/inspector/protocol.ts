import type { ApprovalRequest } from '../../core/events.js';
import type { Resent } from '../../operator/drafts.js';
import type {
  AgentStatus,
  ConversationStatus,
  ConversationsPage,
  Sample,
  TimelinePage,
} from '../../operator/inspection-views.js';

// What the page and its server say to each other.

/** What a page is looking at. By default, the newest rows of the first agent's main conversation. */
export type Focus = {
  agent?: string | undefined;
  conversation?: string | undefined;
  /** The key after which the list of conversations starts. */
  listAfter?: string | undefined;
  before?: number | undefined;
  after?: number | undefined;
  limit?: number | undefined;
};

/** All that a page shows. */
export interface Snapshot {
  agents: AgentStatus[];
  list: ConversationsPage;
  status: ConversationStatus;
  timeline: TimelinePage;
  /** A context is the host's own, and may hold its secrets. */
  approvals: Sample<Omit<ApprovalRequest, 'context'>>;
}

interface Where {
  agent: string;
  conversation?: string | undefined;
}

/** All that a page can change, each at `POST /api/<name>`. */
export interface Actions {
  pause(input: { agent: string }): void;
  resume(input: { agent: string }): void;
  abort(input: Where): boolean;
  approve(input: { id: string }): { isError: boolean };
  deny(input: { id: string; reason?: string | undefined }): void;
  resend(input: Where & { id: string; channel?: string | undefined }): Resent;
  discard(input: Where & { id: string }): void;
}

export type ActionInput<Name extends keyof Actions> = Parameters<Actions[Name]>[0];
export type ActionResult<Name extends keyof Actions> = Promise<ReturnType<Actions[Name]>>;
