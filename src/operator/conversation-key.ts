import { z } from 'zod';
import { conversationOf, destinationOf, MAIN_CONVERSATION, RESERVED_PREFIX } from '../agent/names.js';
import { validate } from '../core/validate.js';

/** A host's own key, or one that an event has named. */
function namesConversation(key: string): boolean {
  if (!key.startsWith(RESERVED_PREFIX) || key === MAIN_CONVERSATION) return true;
  try {
    const channel = destinationOf(key);
    return channel !== undefined && conversationOf(channel) === key;
  } catch {
    return false;
  }
}

const conversationKey = z
  .string()
  .min(1)
  .refine(namesConversation, `use a key of your own, one from an event, or "${MAIN_CONVERSATION}"`);

/** Checked before the conversation is loaded, which would otherwise make one of any key. */
export function checkConversation(key: unknown = MAIN_CONVERSATION): string {
  return validate(
    conversationKey,
    key,
    'invalid-input',
    'Nothing was done, because the conversation is wrong',
  );
}
