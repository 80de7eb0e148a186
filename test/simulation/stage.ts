import { setImmediate as breathe, setTimeout as realDelay } from 'node:timers/promises';
import type { Entry, Logged } from './log.js';

const START = Date.parse('2027-01-04T09:00:00Z');

/** A new one each time, since a shared one would keep every dead process in memory. */
export const never = () => new Promise<never>(() => {});

/** A failure that the simulation caused. Any other that reaches the host is a finding. */
export const injected = (what: string, marks = {}) => Object.assign(new Error(`injected: ${what}`), marks);

/** What outlasts every crash: the time, the log and the supply of tokens. */
export class Stage {
  readonly log: Logged[] = [];
  /** Present in a run with scripts. Resolves once the runtime is idle, its threads too. */
  threads: (() => Promise<unknown>) | undefined;
  #timers: { at: number; run(): void }[] = [];
  #elapsed = 0;
  #tokens = 0;

  record(entry: Entry): number {
    return this.log.push(Object.assign(entry, { n: this.log.length, at: this.#elapsed })) - 1;
  }

  token(kind: 'm' | 'w' | 't'): string {
    return `<${kind}${++this.#tokens}>`;
  }

  now(): number {
    return START + this.#elapsed;
  }

  after(ms: number, run: () => void): () => void {
    const timer = { at: this.#elapsed + ms, run };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer);
    return () => {
      this.#timers = this.#timers.filter((other) => other !== timer);
    };
  }

  async wait({ ms, ticks = 0 }: { ms?: number; ticks?: number }): Promise<void> {
    if (ms !== undefined) await new Promise<void>((resume) => this.after(ms, resume));
    for (let tick = 0; tick < ticks; tick++) await undefined;
  }

  /** Fires timers until there is none. Resolves with `false` if there is no end to them. */
  async runOut(): Promise<boolean> {
    for (let fired = 0; fired < 1000; fired++) {
      // The runtime yields to the event loop now and then, which takes it one round.
      await breathe();
      await breathe();
      if (this.threads) await this.#waitForThreads();
      const timer = this.#timers.shift();
      if (!timer) return true;
      this.#elapsed = timer.at;
      timer.run();
    }
    return false;
  }

  /** The runtime may be waiting for this clock instead, so the wait is bounded, and such a run may not replay exactly. */
  async #waitForThreads(): Promise<void> {
    const [next] = this.#timers;
    const running = process.getActiveResourcesInfo().includes('MessagePort');
    if (next && (next.at === this.#elapsed || !running)) return;
    const patience = !next ? 5000 : next.at - this.#elapsed > 10_000 ? 400 : 10;
    const over = new AbortController();
    await Promise.race([this.threads(), realDelay(patience, undefined, { signal: over.signal })]);
    over.abort();
    await breathe();
  }
}
