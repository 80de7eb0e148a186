import type { Conversation } from '../agent/conversation.js';
import type { CallResult } from '../agent/state.js';
import { Cancel } from '../core/cancel.js';
import { after } from '../core/clock.js';
import { messageOf } from '../core/errors.js';
import type { Answer, Ending, Program } from './protocol.js';
import type { Trace } from './report.js';
import type { Sandbox } from './sandbox.js';

/** Makes one tool call for a script. `id` counts within the script. */
export type ScriptCall = (script: Script, id: number, name: string, input: unknown) => Promise<Answer>;

/** A call that waits for a script. */
export interface Watcher {
  /** Absent for an operator. */
  turn: string | undefined;
  /** What each of the script's calls has meant for that turn meanwhile. */
  effects: Map<number, CallResult['effect']>;
}

/** A script while it runs, and who is waiting for it. */
export class Script {
  readonly trace: Trace = { output: '', calls: 0, failedCalls: 0, openCalls: 0 };
  /** Cancelled when it ends, and its calls with it. */
  readonly over = new Cancel();
  readonly startedBy: 'agent' | 'operator';
  readonly #conversation: Conversation;
  readonly #ended: (ending: Ending) => void;
  readonly #watchers = new Set<Watcher>();
  #interrupt: ((ending: Ending) => void) | undefined;
  #hostCalls = 0;
  #counted = false;

  constructor(conversation: Conversation, startedBy: Script['startedBy'], ended: (ending: Ending) => void) {
    this.startedBy = startedBy;
    this.#conversation = conversation;
    this.#ended = ended;
  }

  /** The calls of the agent's that wait for it. With none, it is in the background. */
  get awaitedBy(): Watcher[] {
    return [...this.#watchers].filter(({ turn }) => turn !== undefined);
  }

  start(sandbox: Sandbox, program: Program, call: ScriptCall): void {
    if (this.over.reason) return;
    try {
      this.#interrupt = sandbox.run(program, {
        call: (id, name, input) => this.#call(async () => call(this, id, name, parse(input, program))),
        print: (text) => {
          this.trace.output += text;
        },
        ended: (ending) => this.#finish(ending),
      });
    } catch (error) {
      this.#finish({ kind: 'crashed', error: messageOf(error) });
    }
  }

  end(ending: Ending): void {
    if (this.#interrupt) this.#interrupt(ending);
    else this.#finish(ending);
  }

  /** Resolves when it ends, after `ms`, or on `cancel`. From that instant on, `watcher` no longer watches. */
  watch(watcher: Watcher, ms: number, cancel: Cancel): Promise<void> {
    const done = new Cancel();
    const leave = () => done.cancel(new Error('The wait is over.'));
    this.#watchers.add(watcher);
    this.#count();
    const undo = [after(this.#conversation.runtime.clock, ms, leave), this.over.on(leave), cancel.on(leave)];
    return new Promise((resolve) =>
      done.on(() => {
        for (const each of undo) each();
        this.#watchers.delete(watcher);
        this.#count();
        resolve();
      }),
    );
  }

  /** For counted work that waits for a host's tool. In the background, that keeps nobody from being idle. */
  waitForHost<T>(work: Promise<T>): Promise<T> {
    this.#hostCalls++;
    this.#count();
    return this.#conversation.runtime.activity.except(work).finally(() => {
      this.#hostCalls--;
      this.#count();
    });
  }

  #count(): void {
    const { activity } = this.#conversation.runtime;
    const counts = this.#hostCalls > 0 && (this.#watchers.size > 0 || this.over.reason !== undefined);
    if (counts === this.#counted) return;
    this.#counted = counts;
    if (counts) activity.begin();
    else activity.end();
  }

  async #call(call: () => Promise<Answer>): Promise<Answer> {
    const { trace } = this;
    trace.calls++;
    trace.openCalls++;
    const answer = await call().catch((error) => ({ ok: false, json: JSON.stringify(messageOf(error)) }));
    trace.openCalls--;
    if (!answer.ok) trace.failedCalls++;
    return answer;
  }

  #finish(ending: Ending): void {
    if (this.over.reason) return;
    this.#ended(ending);
    this.over.cancel(
      this.#conversation.halted.reason ?? new Error('The script that made this call has ended.'),
    );
    this.#count();
  }
}

/** This is done outside the sandbox, where a huge input would hold up everything else. */
function parse(input: string, { limits: { scriptInputChars: most } }: Program): unknown {
  if (input.length <= most) return JSON.parse(input);
  throw new Error(`Nothing was run: the input has ${input.length} characters, and ${most} is the most.`);
}
