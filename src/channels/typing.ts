import { after, type Clock } from '../core/clock.js';
import { type Destination, destinationKey } from '../core/destination.js';
import type { Servers } from './servers.js';

/** Chat services show an indicator for about ten seconds. */
const REFRESH_MS = 8000;

/** Shows a typing indicator in a channel for as long as any agent is working on an answer there. */
export class Typing {
  readonly #clock: Clock;
  readonly #servers: Servers;
  readonly #shown = new Map<string, { typists: number; stopTimer(): void }>();

  constructor(clock: Clock, servers: Servers) {
    this.#clock = clock;
    this.#servers = servers;
  }

  /** Returns a function to call when the work is done. */
  begin(to: Destination): (() => void) | undefined {
    if (!this.#servers.get(to.serverId)?.typing) return undefined;
    const key = destinationKey(to);
    const shown = this.#shown.getOrInsert(key, { typists: 0, stopTimer() {} });
    const refresh = () => {
      void this.#tell(to, true);
      shown.stopTimer = after(this.#clock, REFRESH_MS, refresh);
    };
    if (shown.typists++ === 0) refresh();
    let ended = false;
    return () => {
      if (ended) return;
      ended = true;
      if (--shown.typists > 0) return;
      shown.stopTimer();
      this.#shown.delete(key);
      void this.#tell(to, false);
    };
  }

  async #tell({ serverId, ...channel }: Destination, active: boolean): Promise<void> {
    try {
      await this.#servers.get(serverId)?.typing?.({ ...channel, active });
    } catch {
      // An indicator is a courtesy, and a server that is down shows that when it is given a post.
    }
  }
}
