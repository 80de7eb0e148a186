import type { Runnable } from './call.js';

export function historyTools(): Runnable[] {
  return [];
}
