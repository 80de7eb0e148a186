import type { Conversation } from '../agent/conversation.js';
import { FRAMEWORK_SCOPE } from '../core/runtime.js';
import { SUBJECT_KIND, type SubjectState } from './subject.js';

/** Takes a conversation out of a batch of deferred notices, and deletes the notices once nobody waits for them. */
export async function cancelBatch({ batches, journal, runtime }: Conversation, id: string): Promise<void> {
  const key = batches.get(id)?.subject;
  if (key === undefined) return;
  const [state] = (await runtime.store.lookup(FRAMEWORK_SCOPE, SUBJECT_KIND, [key])) as (
    | SubjectState
    | undefined
  )[];
  batches.delete(id);
  if (!state) return;
  const value = { ...state };
  for (const stage of ['pending', 'rendering'] as const) {
    value.slots = value.slots.map((slot) =>
      slot[stage]?.id === id ? { ...slot, [stage]: undefined } : slot,
    );
    if (!value.slots.some((slot) => slot[stage])) value[stage] = undefined;
  }
  journal.stage({ op: 'put', scope: FRAMEWORK_SCOPE, kind: SUBJECT_KIND, key, value });
  await journal.commit();
}
