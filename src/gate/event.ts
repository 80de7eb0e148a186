import type { Debounce } from '../core/records.js';
import type { Author } from '../core/server.js';
import { AMBIENT, FROM_SELF } from '../core/tags.js';

export interface GateEvent {
  agent: string;
  conversation?: string;
  source?: 'message' | 'push';
  text: string;
  /** With the tags that others imply. */
  tags: readonly string[];
  serverId?: string;
  channelId?: string;
  channelLabel?: string;
  threadId?: string;
  author?: Author;
}

export interface GateVerdict {
  trigger: boolean;
  /** The instant, on the framework's clock, before which the wake starts no turn. */
  notBefore?: number;
  /** The name of what decided, which is stored with the write. */
  policy?: string;
  /** Makes the wake wait with the others of its group. */
  debounce?: Debounce;
}

/** The agent's own messages never wake it, ambient ones wait for its next turn, and all else wakes it. */
export function defaultVerdict({ tags }: GateEvent, otherwise?: 'always' | 'defer'): GateVerdict {
  if (tags.includes(FROM_SELF)) return { trigger: false, policy: 'from-self' };
  if (otherwise) return { trigger: otherwise === 'always', policy: 'default' };
  return tags.includes(AMBIENT)
    ? { trigger: false, policy: 'ambient' }
    : { trigger: true, policy: 'default' };
}
