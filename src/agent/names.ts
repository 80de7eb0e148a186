import { type Destination, destinationKey, parseDestinationKey } from '../core/destination.js';

/** The runtime's conversations begin with this, and a host's keys cannot, so no user id can name one. */
export const RESERVED_PREFIX = '~';

export const MAIN_CONVERSATION = `${RESERVED_PREFIX}main`;

export const conversationOf = (to: Destination): string => RESERVED_PREFIX + destinationKey(to);

/** The destination that a conversation belongs to, if it belongs to one. */
export function destinationOf(conversation: string): Destination | undefined {
  if (!conversation.startsWith(`${RESERVED_PREFIX}[`)) return undefined;
  return parseDestinationKey(conversation.slice(RESERVED_PREFIX.length));
}

/** An agent's name has no slash, so the first one ends it. */
export const scopeOf = (agent: string, conversation: string): string => `${agent}/${conversation}`;

export function parseScope(scope: string): { agent: string; conversation: string } {
  const slash = scope.indexOf('/');
  return { agent: scope.slice(0, slash), conversation: scope.slice(slash + 1) };
}
