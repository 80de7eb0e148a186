import { Calling } from '../core/calling.js';
import type { ContextSource } from '../core/context-source.js';
import { durableState } from '../core/durable-state.js';
import { failure } from '../core/errors.js';
import { guarded } from '../core/guarded.js';
import type { Runtime } from '../core/runtime.js';
import type { Receipt } from '../core/server.js';
import type { Module, ModuleEvent } from './module.js';

/** Stores what a module answered to an event. It throws if the answer is malformed. */
export type AcceptResponse = (module: string, event: ModuleEvent, response: unknown) => Promise<Receipt>;

/** A running `start` or `onProcess`. `depth` counts the events that led to it, each pushed by a hook. */
interface Hook {
  module: Module;
  depth: number;
  leaveLine(): void;
}

/** Calls the host's modules, so that one which throws, hangs or returns rubbish costs only its own call. */
export class Modules {
  readonly all: readonly Module[];
  readonly #runtime: Runtime;
  readonly #accept: AcceptResponse;
  /** Each module takes its events one at a time and after its `start`, so that its messages keep their order. */
  readonly #queues = new Map<Module, Promise<unknown>>();
  readonly #hooks = new Calling<Hook>();
  #started: readonly Module[] = [];
  #starting: Promise<void> | undefined;

  constructor(runtime: Runtime, all: readonly Module[], accept: AcceptResponse) {
    this.all = all;
    this.#runtime = runtime;
    this.#accept = accept;
    for (const module of all.filter((each) => each.onAgentSpeech)) {
      runtime.events.on('speech', async (speech) => {
        try {
          await module.onAgentSpeech?.({ ...speech });
        } catch (cause) {
          this.#report(module, 'onAgentSpeech', cause);
        }
      });
    }
  }

  get contextSources(): ContextSource[] {
    return this.all.flatMap((module) =>
      module.gatherContext ? { name: module.name, gather: module.gatherContext.bind(module) } : [],
    );
  }

  async start(): Promise<void> {
    const { store, clock, limits, lifecycle } = this.#runtime;
    this.#started = this.all;
    this.#starting ??= this.#each('start', (module) => {
      const ctx = {
        state: durableState(store, `module ${module.name}`),
        clock,
        pushEvent: (event: ModuleEvent) => this.dispatch(event),
      };
      return this.#inLine(module, 0, () =>
        guarded(clock, limits.serverStartMs, lifecycle.stopped, () => module.start?.(ctx)),
      );
    });
    await this.#starting;
  }

  stop(): Promise<void> {
    return this.#each('stop', async (module) => module.stop?.());
  }

  /** Resolves once every module's answer is durable. It is a refusal if one of them was lost, with the reasons. */
  async dispatch(event: ModuleEvent): Promise<Receipt> {
    const { lifecycle, activity, limits } = this.#runtime;
    const refusal =
      lifecycle.refusal ??
      (typeof event?.type === 'string'
        ? undefined
        : 'An event needs a type, which is text. No module saw it.');
    if (refusal) return { accepted: false, reason: refusal };
    const from = this.#hooks.current?.owner;
    const depth = (from?.depth ?? 0) + 1;
    if (from && depth > limits.eventDepth) {
      const loop = `it pushed an event after a chain of ${limits.eventDepth} (eventDepth), and no module saw it`;
      const error = this.#report(from.module, 'onProcess', new Error(loop));
      return { accepted: false, reason: error.message };
    }
    // The hook may wait for this event, which would be waiting behind the hook.
    from?.leaveLine();
    // An event can come while the servers, which go first, are still starting.
    if (!this.#starting) void this.start();
    const receipts = await activity.during(
      Promise.all(
        this.all.filter((module) => module.onProcess).map((module) => this.#process(module, event, depth)),
      ),
    );
    const reasons = receipts.flatMap(({ reason }) => reason ?? []);
    return reasons.length > 0 ? { accepted: false, reason: reasons.join(' ') } : { accepted: true };
  }

  async #process(module: Module, event: ModuleEvent, depth: number): Promise<Receipt> {
    const { clock, limits, lifecycle } = this.#runtime;
    const answering = this.#inLine(module, depth, async () => {
      const response = await guarded(clock, limits.eventMs, lifecycle.stopped, () =>
        module.onProcess?.(event),
      );
      const { refusal } = lifecycle;
      // The next event need not wait for this one's commit, only for its place in line.
      return {
        storing: refusal ? { accepted: false, reason: refusal } : this.#accept(module.name, event, response),
      };
    });
    try {
      return await (await answering).storing;
    } catch (cause) {
      return { accepted: false, reason: this.#report(module, 'onProcess', cause).message };
    }
  }

  #inLine<T>(module: Module, depth: number, work: () => Promise<T>): Promise<T> {
    const ahead = Promise.resolve(this.#queues.get(module));
    const { promise: left, resolve: leaveLine } = Promise.withResolvers<void>();
    this.#queues.set(module, left);
    return ahead.then(() => this.#hooks.run({ module, depth, leaveLine }, work)).finally(leaveLine);
  }

  async #each(hook: string, call: (module: Module) => Promise<unknown>): Promise<void> {
    await Promise.all(
      this.#started.map((module) => call(module).catch((cause) => this.#report(module, hook, cause))),
    );
  }

  #report(module: Module, hook: string, cause: unknown): Error {
    const error = failure('module-failed', `Module "${module.name}" failed in ${hook}`, cause);
    this.#runtime.events.emit('error', { error });
    return error;
  }
}
