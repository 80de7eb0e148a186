import { once } from 'node:events';
import { resolve } from 'node:path';
import { EarshotError } from '../core/errors.js';
import { AgentFramework } from '../framework.js';
import type { HostConfig } from './config.js';

/**
 * Opens the framework of a config for `work`, which starts it, and stops it however that ends.
 * `ifOwned` is what to do about a store that a running host owns.
 */
export async function withFramework(
  { onStart: _, onStop, ...options }: HostConfig,
  ifOwned: string,
  work: (framework: AgentFramework) => Promise<void>,
): Promise<void> {
  await using cleanup = new AsyncDisposableStack();
  cleanup.defer(async () => void (await onStop?.()));
  const framework = await AgentFramework.create(options).catch((cause) => {
    if (!(cause instanceof EarshotError && cause.code === 'store-locked')) throw cause;
    const store = options.storePath ? `the store in ${resolve(options.storePath)}` : 'the store';
    throw new EarshotError('store-locked', `A running host owns ${store}. ${ifOwned}`, { cause });
  });
  cleanup.defer(() => framework.stop());
  await work(framework);
}

/** Settles as `work` does, or as soon as `signal` aborts. */
export function untilAborted(signal: AbortSignal, work: Promise<unknown>): Promise<unknown> {
  return Promise.race([work, signal.aborted || once(signal, 'abort')]);
}
