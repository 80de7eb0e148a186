import type { Conversation } from '../agent/conversation.js';
import { SCRIPT_KIND, type ScriptRecord, type ScriptResult } from '../agent/state.js';
import { markedWake, newWrite } from '../agent/writes.js';
import { textBlock } from '../core/blocks.js';
import { locusKey } from '../core/destination.js';
import type { Runtime } from '../core/runtime.js';
import { plural } from '../core/text.js';
import type { Ending, Program } from './protocol.js';
import { cutResult, erasedResult, resultOf } from './report.js';
import { Sandbox } from './sandbox.js';
import { Script, type ScriptCall } from './script.js';

/** How many ended scripts a conversation remembers. */
const REMEMBERED = 10;

/** Lets go of a send whose call will not come back for its outcome. */
type Forget = (conversation: Conversation, key: string) => void;

/** The key of a script's call, by which its posts are found after a restart. */
export const callKey = ({ key }: Pick<ScriptRecord, 'key'>, id: number | ''): string => `${key}.${id}`;

/** Starts scripts, keeps their records, and sees to it that the agent learns once how each of its own ended. */
export class Scripts {
  readonly #sandbox: Sandbox;
  readonly #forget: Forget;
  /** By the keys of their records. */
  readonly #running = new Map<string, Script>();

  constructor(runtime: Runtime, forget: Forget) {
    this.#sandbox = new Sandbox(runtime);
    this.#forget = forget;
  }

  running({ key }: ScriptRecord): Script | undefined {
    return this.#running.get(key);
  }

  /** The limit that leaves no room for another script, if there is one. */
  crowded({ scripts, agent, runtime }: Conversation): { limit: string; reason: string } | undefined {
    const here = [...scripts.values()].filter(({ result }) => !result).length;
    if (here >= agent.limits.scripts)
      return {
        limit: 'scripts',
        reason: `you have ${plural(here, 'script')} running. Wait for one, or cancel one`,
      };
    if (this.#running.size >= runtime.limits.scriptThreads)
      return {
        limit: 'scriptThreads',
        reason: 'the host is running all the scripts that it can. Try again later',
      };
    return undefined;
  }

  /** Stages a script's record, and starts it once that is durable. Its conversation stays loaded until it ends. */
  start(
    conversation: Conversation,
    given: Omit<ScriptRecord, 'id'>,
    program: Program,
    call: ScriptCall,
  ): ScriptRecord {
    const newest = [...conversation.scripts.keys()].at(-1) ?? 's0';
    const record = { ...given, id: `s${Number(newest.slice(1)) + 1}` };
    prune(conversation);
    conversation.scripts.set(record.id, record);
    // Due for as long as it has no result, so that a restart finds it.
    conversation.journal.put(SCRIPT_KIND, record.id, record, 0);

    const ended = (ending: Ending) => {
      this.#running.delete(record.key);
      // The record of a cut script stays as it is, for `resume` to find.
      if (ending.kind !== 'cut') {
        if (ending.kind === 'limit') conversation.announce('limit:reached', { limit: ending.limit });
        const result = resultOf(record.id, ending, script.trace, program);
        close(conversation, record, result, script.awaitedBy.length > 0);
        conversation.changed();
      }
      conversation.release();
    };
    const script = new Script(conversation, record.agent ? 'agent' : 'operator', ended);
    this.#running.set(record.key, script);
    conversation.hold();
    script.over.on(conversation.halted.on(() => script.end({ kind: 'cut' })));
    conversation.journal.afterCommit(() => script.start(this.#sandbox, program, call));
    conversation.changed();
    return record;
  }

  /** The agent has its result from a tool call, so a report that it has not read yet is taken back. */
  reported({ inbox, wakes }: Conversation, { report }: ScriptRecord): void {
    const wake = report === undefined ? undefined : wakes.get(report);
    if (!wake || typeof wakes.whereIs(wake) === 'number') return;
    inbox.withdraw(wake.id);
    wakes.found(wake.id, 'gone');
  }

  /**
   * Ends the scripts whose calls are being erased. Any script may have read what is erased, so those that have
   * ended all lose their code and output. A report is then the only copy, and `reported` must leave it.
   */
  erase(conversation: Conversation, erased: (key: string) => boolean): void {
    const { scripts } = conversation;
    for (const record of [...scripts.values()])
      if (erased(record.key)) this.running(record)?.end({ kind: 'erased' });
    for (const { id, key, at, agent, result } of [...scripts.values()])
      if (result)
        scripts.set(id, { id, key, at, agent, title: '[erased]', result: erasedResult(id, result) });
  }

  /** Reports the scripts that were running when a conversation was last in memory. None is run again. */
  resume(conversation: Conversation): void {
    const { scripts, posts, outcomes } = conversation;
    for (const record of [...scripts.values()]) {
      if (record.result || this.running(record)) continue;
      for (const key of [...posts.keys(), ...outcomes.keys()]) {
        if (key.startsWith(callKey(record, ''))) this.#forget(conversation, key);
      }
      close(conversation, record, cutResult(record.id), false);
    }
  }
}

/** A result, its report and the wake for that are one commit. */
function close(
  conversation: Conversation,
  record: ScriptRecord,
  result: ScriptResult,
  watched: boolean,
): void {
  const { scripts, inbox, runtime } = conversation;
  const locus = record.agent?.locus;
  if (watched || !locus) {
    scripts.set(record.id, { ...record, result });
    return;
  }
  // An event and no notice, since what a script returns may be anybody's words.
  const content = [textBlock(result.text)];
  const write = newWrite({ source: 'push', at: runtime.clock.now(), content, lane: locusKey(locus) });
  inbox.accept(write, markedWake(`the end of script ${record.id}`, write, locus));
  scripts.set(record.id, { ...record, result, report: write.id });
}

/** Those of the running turn all stay, since a call that is resumed and finds no record starts its script. */
function prune({ scripts, turn }: Conversation): void {
  const ended = [...scripts.values()].filter(({ result }) => result);
  for (const { id, agent } of ended.slice(0, -REMEMBERED)) {
    if (!agent || agent.turn !== turn.value?.id) scripts.delete(id);
  }
}
