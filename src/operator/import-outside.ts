import { scopeOf } from '../agent/names.js';
import type { Fence } from '../core/store.js';
import { adoption, assertEmpty, importInto } from './import.js';
import type { TextSource } from './json-lines.js';
import type { StoreReader } from './stored.js';

/** Imports with no framework, which would start turns. The conversation is claimed only for a moment at each end. */
export function importOutsideHost(
  reader: StoreReader,
  agent: string,
  key: string,
  source: TextSource,
): Promise<number> {
  const { store } = reader;
  const scope = scopeOf(agent, key);
  const ifEmpty = async (then?: (fence: Fence) => Promise<void>) => {
    const fence = await store.claim(scope);
    try {
      await assertEmpty(await reader.conversation(agent, key));
      await then?.(fence);
    } finally {
      await store.release(fence);
    }
  };
  return importInto(store, scope, source, {
    check: ifEmpty,
    adopt: () =>
      ifEmpty(async (fence) => store.commit(await adoption(await reader.conversation(agent, key)), fence)),
  });
}
