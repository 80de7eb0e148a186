import { CALLER_LOST, type CallFailure, errorOf, failureOf, Unanswered } from './call-failure.js';
import { Cancel } from './cancel.js';
import { type Cluster, HeldElsewhere } from './cluster.js';
import { EarshotError } from './errors.js';
import { newId } from './ids.js';
import { Mail } from './mail.js';
import type { Peers } from './peers.js';
import type { Store } from './store.js';

/** The two ends of a call follow it through this. */
export interface Line<Step = never> {
  cancel?: Cancel | undefined;
  progress?: ((step: Step) => void) | undefined;
}

/** Input, steps and result are JSON. A handler that throws `HeldElsewhere` has changed nothing. */
export type Handler<Input, Result, Step> = (
  input: Input,
  line: Line<Step> & { cancel: Cancel },
) => Promise<Result>;
export type Remote<Input, Result, Step = never> = (
  process: string,
  input: Input,
  line?: Line<Step>,
) => Promise<Result>;

type End = { result?: unknown } | CallFailure;

type Message =
  | { id: string; call: string; input: unknown; follows: boolean }
  /** With `lost`, the caller has not given the call up, but waits for it no more. */
  | { id: string; cancel: true; lost?: true }
  /** A message whose commit had an unknown outcome is sent again, so steps are numbered. */
  | { id: string; nth: number; step: unknown }
  | { id: string; end: End };

interface Waiting {
  process: string;
  steps: number;
  progress: ((step: never) => void) | undefined;
  finish(end: End): void;
}

/** Calls from one process to another, as letters. Each is run at most once. */
export class Calls {
  readonly #cluster: Cluster;
  readonly #mail: Mail<Message>;
  readonly #handlers = new Map<string, Handler<never, unknown, unknown>>();
  readonly #waiting = new Map<string, Waiting>();
  readonly #serving = new Map<string, { process: string; cancel: Cancel }>();
  /** Resolves when it is next worth a try at a conversation that was held elsewhere. */
  #chance = Promise.withResolvers<void>();
  #state: 'new' | 'serving' | 'stopping' | 'closed' = 'new';

  constructor(store: Store, peers: Peers) {
    this.#cluster = peers.cluster;
    const topic = peers.topic<Message[]>('calls', (messages, from) => {
      for (const message of messages) this.#read(message, from);
    });
    // A process that has left since it was named will never read a call, and nothing more will say so.
    this.#mail = new Mail(store, topic, (sent) => {
      if (sent.some((message) => 'call' in message)) this.#findLost();
    });
    peers.on('beat', () => {
      this.#tryAgain();
      if (this.#partners().some((process) => this.#isAbsent(process))) this.#findLost();
    });
    // It is all that a process says as it leaves.
    peers.on('due', () => {
      this.#tryAgain();
      if (this.#waiting.size > 0) this.#findLost();
    });
    peers.on('lapsed', () => this.#lose(() => true));
  }

  /** Serves `name` to other processes, and returns the way to call it in one of them. */
  define<Input, Result, Step = never>(
    name: string,
    handler: Handler<Input, Result, Step>,
  ): Remote<Input, Result, Step> {
    this.#handlers.set(name, handler as Handler<never, unknown, unknown>);
    return (process, input, line = {}) => this.#call(process, name, input, line) as Promise<Result>;
  }

  /** Does some work on a conversation here, or else in the process that holds it, following it if it moves. */
  async atHolder<T>(
    here: () => Promise<T>,
    there: (holder: string) => Promise<T>,
    repeatable: boolean,
  ): Promise<T> {
    for (let tries = 0; ; tries++) {
      const chance = this.#chance.promise;
      try {
        return await here().catch((error) => {
          if (error instanceof HeldElsewhere) return there(error.holder);
          throw error;
        });
      } catch (error) {
        if (!(error instanceof Unanswered) || (error.started && !repeatable)) throw error;
      }
      if (this.#state === 'closed') throw new EarshotError('not-running', 'The framework has stopped.');
      if (tries > 0) await chance;
    }
  }

  start(): void {
    if (this.#state === 'new') this.#state = 'serving';
  }

  /** Sends new calls back unstarted. */
  stop(): void {
    this.#state = 'stopping';
  }

  /** Resolves once the answers so far are sent, or have failed to be. */
  flush(): Promise<void> {
    return this.#mail.flush();
  }

  close(): void {
    this.#state = 'closed';
    this.#lose(() => true);
    this.#chance.resolve();
  }

  #call(process: string, name: string, input: unknown, { cancel, progress }: Line<never>): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (cancel?.reason) throw cancel.reason;
      if (this.#state === 'closed') throw new Unanswered(false);
      const id = newId();
      this.#mail.send(process, { id, call: name, input, follows: progress !== undefined }, () => {
        // It may have arrived all the same.
        this.#send(process, { id, cancel: true, lost: true });
        finish({ unanswered: { started: true } });
      });
      const unlisten = cancel?.on((reason) => {
        this.#waiting.delete(id);
        this.#send(process, { id, cancel: true });
        reject(reason);
      });
      const finish = (end: End) => {
        this.#waiting.delete(id);
        unlisten?.();
        if ('unanswered' in end || 'error' in end) reject(errorOf(end));
        else resolve(end.result);
      };
      this.#waiting.set(id, { process, steps: 0, progress, finish });
    });
  }

  #read(message: Message, from: string): void {
    const waiting = this.#waiting.get(message.id);
    if ('call' in message) void this.#serve(message, from);
    else if ('cancel' in message)
      this.#serving
        .get(message.id)
        ?.cancel.cancel(message.lost ? CALLER_LOST : new EarshotError('aborted', 'The caller has given up.'));
    else if ('end' in message) waiting?.finish(message.end);
    else if (waiting?.steps === message.nth) {
      waiting.steps++;
      waiting.progress?.(message.step as never);
    }
  }

  async #serve(
    { id, call, input, follows }: Extract<Message, { call: string }>,
    process: string,
  ): Promise<void> {
    const handler = this.#state === 'serving' ? this.#handlers.get(call) : undefined;
    const cancel = new Cancel();
    let nth = 0;
    const progress = follows ? (step: unknown) => this.#send(process, { id, nth: nth++, step }) : undefined;
    this.#serving.set(id, { process, cancel });
    try {
      if (!handler) throw new Unanswered(false);
      this.#send(process, { id, end: { result: await handler(input as never, { cancel, progress }) } });
    } catch (error) {
      this.#send(process, { id, end: failureOf(error) });
    }
    this.#serving.delete(id);
  }

  #send(process: string, message: Message): void {
    if (this.#state !== 'closed') this.#mail.send(process, message);
  }

  #tryAgain(): void {
    this.#chance.resolve();
    this.#chance = Promise.withResolvers();
    void this.#mail.flush();
  }

  #partners(): string[] {
    return [...this.#waiting.values(), ...this.#serving.values()].map(({ process }) => process);
  }

  #isAbsent(process: string): boolean {
    return process !== this.#cluster.self && !this.#cluster.others.includes(process);
  }

  /** It goes by a list made from now on, since a process that has only just started is absent from an old one too. */
  #findLost(): void {
    const known = new Set(this.#partners());
    this.#cluster.receive().then(
      () => this.#lose((process) => known.has(process) && this.#isAbsent(process)),
      () => {},
    );
  }

  #lose(lost: (process: string) => boolean): void {
    for (const { process, finish } of [...this.#waiting.values()])
      if (lost(process)) finish({ unanswered: { started: true } });
    for (const { process, cancel } of [...this.#serving.values()])
      if (lost(process)) cancel.cancel(CALLER_LOST);
  }
}
