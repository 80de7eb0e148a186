import { ADDRESSED, AMBIENT, closeTags } from '../core/tags.js';
import type { Identity } from './subject.js';

const isAddressing = (tag: string) =>
  [ADDRESSED, AMBIENT, 'chat:mention', 'chat:reply', 'chat:dm'].includes(tag);

const isOrigin = (tag: string) => tag.startsWith('chat:from-');

/**
 * Many servers send an edit with no more than its text. Judged alone it would count as addressed, so a bystander's
 * corrected typo, or the agent's own, would start a turn.
 */
export function inherit(given: Identity, earlier: Identity | undefined): Identity {
  // A key may span messages, and another message is not an edit.
  const another = given.messageId && earlier?.messageId && given.messageId !== earlier.messageId;
  const before = another ? undefined : earlier;
  const missing = (kind: (tag: string) => boolean) =>
    given.tags.some(kind) ? [] : (before?.tags.filter(kind) ?? []);
  return {
    threadId: given.threadId ?? before?.threadId,
    author: given.author ?? before?.author,
    messageId: given.messageId ?? before?.messageId,
    postedBy: given.postedBy ?? before?.postedBy,
    tags: closeTags([...given.tags, ...missing(isAddressing), ...missing(isOrigin)]),
  };
}
