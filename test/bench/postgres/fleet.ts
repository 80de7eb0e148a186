import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { freshSchema } from '../../postgres/server.js';

export type Through = 'channel' | 'ask';

export const ROOMS = 1000;
const WARM_UP_MS = 1000;
const WINDOW_MS = 4000;
/** Ends a run in which an answer never comes. */
const LIFE_MS = 120_000;

/** Processes on one fresh schema. Each has the server `chat`. Any fault in one of them rejects what waits. */
export class Fleet implements AsyncDisposable {
  readonly #plan: object;
  readonly #children: ChildProcess[] = [];
  readonly #waiting = new Map<string, () => void>();
  readonly #fault = Promise.withResolvers<never>();
  #turns = 0;

  constructor(url: string, modelMs: number, requestsInFlight: number) {
    this.#plan = { url, schema: freshSchema(), modelMs, requestsInFlight, rooms: ROOMS };
    this.#fault.promise.catch(() => {});
    void setTimeout(LIFE_MS, new Error('An answer never came.'), { ref: false }).then(this.#fault.reject);
  }

  /** Starts processes until there are so many. */
  async grow(size: number): Promise<void> {
    const starts = Array.from({ length: size - this.#children.length }, async () => {
      const child = fork(new URL('child.ts', import.meta.url), [JSON.stringify(this.#plan)], {
        execArgv: [],
      });
      this.#children.push(child);
      child.once('exit', (code, signal) =>
        this.#fault.reject(new Error(`A process ended early (${code ?? signal}).`)),
      );
      await Promise.race([once(child, 'message'), this.#fault.promise]);
      child.on('message', ({ text, problem = `"${text}" was wrong, or came twice.` }) => {
        this.#waiting.get(text)?.();
        if (!this.#waiting.delete(text)) this.#fault.reject(new Error(problem));
      });
    });
    await Promise.all(starts);
  }

  /** Gives one process a question, and resolves once the right answer has come from any. */
  turn(at: number, through: Through, place: number): Promise<void> {
    const number = ++this.#turns;
    this.#children[at]?.send({ through, number, place });
    const answered = new Promise<void>((resolve) => this.#waiting.set(`Yes, ${number} is.`, resolve));
    return Promise.race([answered, this.#fault.promise]);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const live = this.#children.filter(({ connected }) => connected);
    for (const child of live) child.disconnect();
    await Promise.all(live.map((child) => once(child, 'exit')));
  }
}

/** Turns a second in the steady state, while each caller begins its next turn as its last one ends. */
export async function rate(callers: number, turn: (caller: number) => Promise<void>): Promise<number> {
  let done = 0;
  let over = false;
  const measure = async () => {
    await setTimeout(WARM_UP_MS);
    const [before, start] = [done, performance.now()];
    await setTimeout(WINDOW_MS);
    over = true;
    return ((done - before) * 1000) / (performance.now() - start);
  };
  const calling = Array.from({ length: callers }, async (_, caller) => {
    for (; !over; done++) await turn(caller);
  });
  return (await Promise.all([measure(), ...calling]))[0];
}
