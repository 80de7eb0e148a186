import { newId } from '../core/ids.js';
import { type Reading, type Said, saidKind } from '../core/records.js';
import type { Conversation } from './conversation.js';

/** Keeps words that reached somebody beside the response that wrote them, which follows its reading. */
export function noteSaid(
  { branch, journal, runtime }: Conversation,
  reading: Reading | undefined,
  words: Pick<Said, 'text' | 'to' | 'messageId'>,
): void {
  const said: Said = { ...words, id: newId(), at: runtime.clock.now(), outside: reading ? undefined : true };
  journal.put(saidKind(reading ? reading.position + 1 : Math.max(branch.last, 1)), said.id, said);
}
