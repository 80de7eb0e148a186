import type { Activity } from './activity.js';
import type { Calls } from './calls.js';
import type { Clock } from './clock.js';
import type { Events } from './events.js';
import type { Lifecycle } from './lifecycle.js';
import type { ProcessLimits } from './limits.js';
import type { Peers } from './peers.js';
import type { Slots } from './slots.js';
import type { Store } from './store.js';

/** What every part of one framework shares. */
export interface Runtime {
  readonly store: Store;
  readonly clock: Clock;
  readonly events: Events;
  readonly activity: Activity;
  readonly limits: ProcessLimits;
  readonly slots: Slots;
  readonly lifecycle: Lifecycle;
  /** Both are present on a store that several processes share. */
  readonly peers: Peers | undefined;
  readonly calls: Calls | undefined;
}

/** The scope of entries that belong to no agent. */
export const FRAMEWORK_SCOPE = '';
