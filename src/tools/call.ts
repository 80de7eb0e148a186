import type { Conversation } from '../agent/conversation.js';
import type { CallResult } from '../agent/state.js';
import { type ContentBlock, textBlock, textOf } from '../core/blocks.js';
import type { Cancel } from '../core/cancel.js';
import type { Locus } from '../core/destination.js';
import type { ToolDefinition } from '../core/membrane.js';
import type { Reading } from '../core/records.js';
import type { Author } from '../core/server.js';
import type { ToolResult } from '../core/tool.js';
import type { Script } from '../scripts/script.js';

/** One call of a tool, with all that is known of who makes it. */
export interface Call {
  /** The model's id for it. */
  id: string;
  /** Unique for good, and the same when a cut call is taken up again. */
  key: string;
  name: string;
  /** As the membrane gave it. */
  input: unknown;
  conversation: Conversation;
  /** Absent outside the conversation's current turn. */
  reading: Reading | undefined;
  locus: Locus;
  askedBy: readonly Author[];
  context: unknown;
  cancel: Cancel;
  /** The host has approved this very call. */
  approved?: boolean;
  /** The script that makes it, if one does. */
  script?: Script;
}

/** What the keys of a round's calls begin with, and those of its scripts' calls. `read` is its reading's position. */
export const roundKey = (turn: string, read: number): string => `${turn}.${read}.`;

export interface Outcome extends ToolResult {
  effect?: CallResult['effect'];
  /** For a script, the JSON of what a host's tool returned. It is empty for no value. */
  json?: string;
}

/** A tool as the runtime runs it. `undefined` from `run` means that the call was cancelled before it had a result. */
export interface Runnable {
  definition: ToolDefinition;
  /** Whether a call that a restart cut may be run again. */
  repeatable: boolean;
  /** It touches no state of the conversation, so a one-off agent may borrow it. */
  lendable?: boolean;
  serverId?: string | undefined;
  /** It is built in, and gives way to a tool of its name that a server declares. */
  replaceable?: boolean;
  offered?(conversation: Conversation): boolean;
  /** Whether this call is a send that silences its own round's plain prose. With `later`, its outcome says. */
  silences?(call: Call): boolean | 'later';
  /** What a tool does before its first `await` shares a commit with the round that called it. */
  run(call: Call): Outcome | Promise<Outcome | undefined>;
}

/** Content as a script gets it: a string, unless there is more than text. */
export const jsonOf = (content: readonly ContentBlock[]): string =>
  JSON.stringify(content.every(({ type }) => type === 'text') ? textOf(content) : content);

export const succeeded = (text: string, more?: Partial<Outcome>): Outcome => ({
  content: [textBlock(text)],
  isError: false,
  ...more,
});

export const refused = (text: string, more?: Partial<Outcome>): Outcome =>
  succeeded(text, { ...more, isError: true });
