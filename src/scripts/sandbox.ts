import { Worker } from 'node:worker_threads';
import { after, systemClock } from '../core/clock.js';
import { messageOf } from '../core/errors.js';
import type { Runtime } from '../core/runtime.js';
import { guest } from './guest.js';
import type { Answer, Ending, FromThread, Order, Program, ToThread } from './protocol.js';
import { thread } from './thread.js';

/** What a running script can reach. */
export interface Outside {
  /** Never rejects. */
  call(id: number, name: string, input: string): Promise<Answer>;
  print(text: string): void;
  /** Called once. Nothing is called after it. */
  ended(ending: Ending): void;
}

/** A compiler that keeps names, as tsx does, wraps functions in a helper which their source text lacks. */
const sourceOf = (code: (...values: never[]) => unknown) => `((__name) => ${code})((named) => named)`;

const SPARE_THREADS = 2;
const WATCHDOG_GAP_MS = 20;

/** The threads in which scripts run, one to a thread, so that any script can be ended whatever it does. */
export class Sandbox {
  readonly #runtime: Runtime;
  /** Starting a thread costs far more than a script, so a few wait for the next. They keep no process alive. */
  readonly #spare = new Set<Worker>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
    runtime.lifecycle.stopped.on(() => {
      for (const worker of this.#spare) this.#retire(worker);
    });
  }

  /** Returns a function that ends the script. It counts as activity while it computes, and not while it waits. */
  run(program: Program, outside: Outside): (ending: Ending) => void {
    const { clock, activity } = this.#runtime;
    const { scriptMs, scriptCpuMs } = program.limits;
    const worker = this.#take();
    const timers = [after(clock, scriptMs, () => end({ kind: 'limit', limit: 'scriptMs' }))];
    let orders = 0;
    let over = false;

    const order = (message: Order) => {
      if (over) return;
      if (orders++ === 0) activity.begin();
      worker.postMessage({ ...message, now: clock.now() } satisfies ToThread);
    };
    const end = (ending: Ending, reusable = false) => {
      if (over) return;
      over = true;
      for (const cancel of timers) cancel();
      worker.off('message', hear).off('error', crash);
      if (reusable) this.#keep(worker);
      else this.#retire(worker);
      outside.ended(ending);
      if (orders > 0) activity.end();
    };
    const crash = (error: unknown) => end({ kind: 'crashed', error: messageOf(error) });
    const hear = (message: FromThread) => {
      switch (message.type) {
        case 'started':
          return timers.push(
            watchdog(worker, scriptCpuMs, () => end({ kind: 'limit', limit: 'scriptCpuMs' })),
          );
        case 'call':
          return outside
            .call(message.id, message.name, message.input)
            .then((answer) => order({ type: 'answer', id: message.id, answer }));
        case 'timer':
          return timers.push(
            after(clock, message.ms, () =>
              order({ type: 'answer', id: message.id, answer: { ok: true, json: '' } }),
            ),
          );
        case 'output':
          return outside.print(message.text);
        case 'waiting':
          return --orders === 0 && activity.end();
        case 'ended':
          return end(message.ending, message.reusable);
      }
    };
    worker.on('message', hear).on('error', crash).ref();
    order({ type: 'start', program });
    return end;
  }

  #take(): Worker {
    for (const worker of this.#spare) if (this.#spare.delete(worker)) return worker;
    const start = `${sourceOf(thread)}(
      require('node:worker_threads').parentPort,
      require('node:module').createRequire(${JSON.stringify(import.meta.url)}),
      ${JSON.stringify(sourceOf(guest))},
    )`;
    // It takes none of the host's environment, flags or preloaded modules.
    const worker = new Worker(start, {
      eval: true,
      env: {},
      execArgv: [],
      resourceLimits: { stackSizeMb: 32 },
    });
    return worker.on('error', () => this.#spare.delete(worker));
  }

  #keep(worker: Worker): void {
    if (this.#spare.size >= SPARE_THREADS || this.#runtime.lifecycle.stopped.reason) this.#retire(worker);
    else this.#spare.add(worker) && worker.unref();
  }

  /** `stop` waits for all activity, and so for every thread to be gone. */
  #retire(worker: Worker): void {
    this.#spare.delete(worker);
    void this.#runtime.activity.during(worker.terminate());
  }
}

/** Barks once `worker` has been busy for `ms` in all. It goes by real time, since a loop heeds no other clock. */
function watchdog(worker: Worker, ms: number, bark: () => void): () => void {
  const busy = () => worker.performance.eventLoopUtilization().active;
  const allowed = busy() + ms;
  let cancel = after(systemClock, ms, function check() {
    const left = allowed - busy();
    if (left <= 0) bark();
    else cancel = after(systemClock, Math.max(left, WATCHDOG_GAP_MS), check);
  });
  return () => cancel();
}
