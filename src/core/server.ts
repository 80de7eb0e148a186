import type { Block } from './blocks.js';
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
  tools?: readonly Tool[];
  /** Called with `active` every 8 s while an agent works on an answer, and once without it afterwards. */
  typing?(indicator: { channelId: string; threadId?: string; active: boolean }): void | Promise<void>;
  /** The first agent has opened this channel, or the last has closed it. A throw leaves it as it was. */
  setOpen?(channelId: string, open: boolean): void | Promise<void>;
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
}

/** A server's way in to the runtime. */
export interface ChannelPort {
  /** Adds channels, or updates those with the same id. */
  register(channels: ChannelInfo[]): void;
  /** Resolves once the write is durable. A duplicate (by `eventId`, else `messageId`) is accepted and has no effect. */
  incoming(message: IncomingMessage): Promise<Receipt>;
  /** As `incoming`, for an event that nobody typed. */
  push(event: PushEvent): Promise<Receipt>;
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
}

export interface Receipt {
  accepted: boolean;
  reason?: string;
}
