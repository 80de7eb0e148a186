import type { Block, Message } from './blocks.js';
import type { Clock } from './clock.js';
import type { GatherContext } from './context-source.js';
import type { DurableState } from './durable-state.js';
import type { Listener } from './events.js';
import type { FinishReason, Membrane, Usage } from './membrane.js';
import type { Tool } from './tool.js';

/** A chat service, or anything else that has channels. */
export interface ChannelServer {
  readonly id: string;
  start(port: ChannelPort): void | Promise<void>;
  stop?(): void | Promise<void>;
  /** A throw or a time-out is an unknown outcome. */
  publish(post: OutgoingPost): Promise<PublishResult>;
  /** The server posts once per `key`, so a post whose outcome is unknown may be handed to it again. */
  readonly honoursKey?: boolean;
  /** With `false` it brings only tools, context and pushes, and agents are told nothing of rooms on its account. */
  readonly hasChannels?: boolean;
  /**
   * Among several processes, only one at a time starts it, and the others reach it there. `start` can then come again
   * after `stop`. Without this, each process that lists the server starts its own.
   */
  readonly exclusive?: boolean;
  tools?: readonly Tool[];
  /** Called with `active` every 8 s while an agent works on an answer, and once without it afterwards. */
  typing?(indicator: { channelId: string; threadId?: string; active: boolean }): void | Promise<void>;
  /**
   * The first agent has opened this channel, or the last has closed it. A throw leaves it as it was. It is also called
   * for a newly registered channel that an agent opened or closed earlier, or that is closed and named in `channels`.
   */
  setOpen?(channelId: string, open: boolean): void | Promise<void>;
  /**
   * Says what a batch of deferred notices comes to, just before a request shows it. Empty content shows nothing.
   * After a throw or a time-out, or without this method, the last notice's own content is shown.
   */
  render?(batch: NoticeBatch): string | Block[] | Promise<string | Block[]>;
  /** Asked before and after a render. `false` drops the batch unseen, as when its sender has lost a permission. */
  admits?(subject: Subject): boolean | Promise<boolean>;
  /** Asked at the start of each turn. */
  gatherContext?: GatherContext;
}

export interface OutgoingPost {
  channelId: string;
  threadId?: string;
  text: string;
  /** Names this post, and is the same on any repeat of it. */
  key: string;
}

export interface PublishResult {
  delivered: boolean;
  /** Lets the runtime recognise the server's echo of this post. */
  messageId?: string;
  reason?: string;
  /** With `delivered: false`, asks for another try after this long. */
  retryAfterMs?: number;
}

export interface ChannelInfo {
  id: string;
  label: string;
  /** Once private, a channel stays private. */
  private?: boolean;
  /** Longer text is split. In UTF-16 code units. */
  maxLength?: number;
  /** With `false`, only agents that name it in `channels` or call `channel_open` hear it. */
  open?: boolean;
  /** Shows agents the id of each message, for tools that take one. */
  showIds?: boolean;
}

/** A server's way in to the runtime. */
export interface ChannelPort {
  /** Adds channels, or updates those with the same id. */
  register(channels: ChannelInfo[]): void;
  /** Resolves once the write is durable. A duplicate (by `eventId`, else `messageId`) is accepted and has no effect. */
  incoming(message: IncomingMessage): Promise<Receipt>;
  /** As `incoming`, for an event that nobody typed. */
  push(event: PushEvent): Promise<Receipt>;
  /** These channels can no longer be named or spoken for. What was heard in them stays. */
  unregister(channelIds: string[]): void;
  /** Whether any agent hears this channel. */
  isOpen(channelId: string): boolean;
  /** Replaces the server's tools from the next turn on. One whose name is taken or malformed is left out and reported. */
  setTools(tools: readonly Tool[]): void;
  /** One request to an agent's model, outside every conversation and with no tools. */
  infer(request: Inference): Promise<Inferred>;
  /** Follows turns and requests. These events hold no text. Returns a function that stops listening. */
  on<Name extends ServerEvent>(event: Name, listener: Listener<Name>): () => void;
  /** Tells the host, as an `error` event. */
  report(error: unknown): void;
  readonly agents: readonly AgentInfo[];
  readonly state: DurableState;
  readonly clock: Clock;
}

export const SERVER_EVENTS = ['turn:started', 'turn:ended', 'request:finished'] as const;

export type ServerEvent = (typeof SERVER_EVENTS)[number];

export interface AgentInfo {
  name: string;
  contextTokens: number;
  model: Membrane['model'];
}

export interface Inference {
  /** Whose model to use. The first agent's by default. Its system prompt is not sent. */
  agent?: string;
  system?: string;
  messages: readonly Message[];
  maxOutputTokens?: number;
  signal?: AbortSignal;
  onText?(delta: string): void;
}

export interface Inferred {
  text: string;
  reason: FinishReason;
  /** The provider's count, or else an estimate. */
  usage: Usage;
}

/** What a run of edits or notices is about. */
export interface Subject {
  key: string;
  channelId?: string | undefined;
  scope?: string | undefined;
}

export interface NoticeBatch extends Subject {
  /** That of the last notice. */
  eventId: string;
  /** The newest 64 at most, oldest first. */
  notices: { eventId: string; at: number; data?: unknown }[];
  /** How many came before those. */
  dropped: number;
  signal: AbortSignal;
}

/** Makes a write the newest word on a subject, in place of an earlier one that is still unread. */
export interface Coalesce {
  /** Up to 256 bytes. It belongs to the write's channel, or without one to `scope`. */
  key: string;
  /** Keeps apart a server's keys that have no channel. */
  scope?: string;
  /** Nothing was sent under this key before. */
  initial?: boolean;
  /** The subject is gone. The content, which may be empty, is shown only to an agent that may have read a version. */
  retract?: boolean;
  /** For a push: it only says that something changed, and `render` is asked what when an agent is about to look. */
  deferred?: boolean;
  /** With `deferred`: up to 4 KiB of JSON that `render` gets back. No model sees it. */
  data?: unknown;
}

export interface Coalesced {
  outcome: 'first' | 'replaced' | 'appended' | 'retracted' | 'noted' | 'consumed';
  priorEventId?: string;
}

export interface Author {
  id: string;
  name: string;
}

export interface Inbound {
  content: string | Block[];
  threadId?: string;
  tags?: string[];
  /** JSON for tools to read. The model never sees it. */
  context?: unknown;
  /** It needs an `eventId`. An author, thread or addressing tag that it leaves out is taken from the version before. */
  coalesce?: Coalesce;
}

export interface IncomingMessage extends Inbound {
  channelId: string;
  messageId: string;
  eventId?: string;
  author: Author;
}

export interface PushEvent extends Inbound {
  eventId: string;
  channelId?: string;
  author?: Author;
}

export interface Receipt {
  accepted: boolean;
  reason?: string;
  /** Present if the write had `coalesce`. A repeat gets the same again. */
  coalesce?: Coalesced;
}
