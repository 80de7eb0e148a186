import type { Conversation } from '../agent/conversation.js';
import type { News } from '../agent/directory.js';
import { BATCH_KIND, type PendingBatch, WAKE_KIND } from '../agent/state.js';
import type { Wake } from '../agent/wakes.js';
import { mattersAt } from '../wake/holds.js';

/** What has been committed for a conversation from outside it. `undefined` stands for one that has gone. */
export interface Committed {
  wakes: ReadonlyMap<string, Wake | undefined>;
  batches: ReadonlyMap<string, PendingBatch | undefined>;
}

/** Brings a conversation's memory in step with the store, and has the scheduler look if that can matter. */
export function adopt(conversation: Conversation, { wakes, batches }: Committed): void {
  for (const [id, value] of batches) conversation.batches.adopt(id, value);
  const now = conversation.runtime.clock.now();
  let next = Infinity;
  for (const [id, wake] of wakes) {
    conversation.wakes.adopt(id, wake);
    if (wake && !wake.readsDeferredWrite?.ambient) conversation.pressed = true;
    next = Math.min(next, wake ? mattersAt(conversation, wake, now) : now);
  }
  // A look at every waiting wake for each one that is held would make a long hold cost its square.
  if (next > now && conversation.state === 'active') conversation.alarm.setNoLaterThan(next);
  else conversation.changed();
}

/** News names entries and carries no values, so it does no harm however late or often it comes. */
export async function readNews(conversation: Conversation, news: News): Promise<void> {
  const { inbox, journal, runtime, scope, wakes, batches } = conversation;
  const read = async <T>(kind: string, ids: readonly string[]) => {
    const values = ids.length > 0 ? await runtime.store.lookup(scope, kind, ids) : [];
    return new Map(ids.map((id, index) => [id, values[index] as T | undefined]));
  };
  const known = () => [
    ...news.wakes.map((id) => wakes.get(id)),
    ...news.batches.map((id) => batches.get(id)),
  ];
  const unlock = await inbox.lock();
  try {
    // What the conversation itself changes meanwhile is newer than what was read.
    for (;;) {
      const before = known();
      await journal.commit();
      const stored = {
        wakes: await read<Wake>(WAKE_KIND, news.wakes),
        batches: await read<PendingBatch>(BATCH_KIND, news.batches),
      };
      if (!conversation.writable) return;
      if (known().some((value, index) => value !== before[index])) continue;
      for (const [id, wake] of stored.wakes) {
        if (JSON.stringify(wake) === JSON.stringify(wakes.get(id))) stored.wakes.delete(id);
        else wakes.relocate(id);
      }
      return adopt(conversation, stored);
    }
  } finally {
    unlock();
  }
}
