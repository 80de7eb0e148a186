import { z } from 'zod';
import type { ScriptRecord } from '../agent/state.js';
import type { Outbox } from '../channels/outbox.js';
import { textBlock } from '../core/blocks.js';
import { inheritedLocus } from '../core/destination.js';
import { isBlank, quoted, timestamp } from '../core/text.js';
import { cutResult, progressOf } from '../scripts/report.js';
import type { Watcher } from '../scripts/script.js';
import type { Scripts } from '../scripts/scripts.js';
import { builtIn } from './built-in.js';
import { type Call, type Outcome, type Runnable, refused, succeeded } from './call.js';
import { CODE_EXECUTION, isForScripts, scriptCalls } from './script-calls.js';
import { HELD_FROM_NOW } from './sending.js';
import type { Toolbox } from './toolbox.js';

const description = [
  'Run JavaScript in a sandbox with no files, network or imports. The code is the body of an async function.',
  '`await tools.<name>(input)` calls one of your other tools, and gives its text or JSON value or throws its error. Calls can run in parallel.',
  '`await sleep(ms)` pauses. You get back only what the script returns and what it prints with console.log.',
  'A script that takes long goes on in the background, and its result wakes you, so you need not wait for it.',
].join(' ');

const input = z.object({
  action: z.enum(['run', 'wait', 'cancel', 'list']),
  code: z.string().optional().describe('The script to run.'),
  background: z.boolean().optional().describe('Run it in the background at once.'),
  id: z
    .string()
    .max(100)
    .optional()
    .describe('The script to wait for or cancel, such as s1. By default, the newest.'),
});

/** A call has one effect on its turn: the first of these that any call of its script had. */
const EFFECTS = ['ends-turn', 'sent-to-locus', 'missed-locus', 'sent-elsewhere'] as const;

export function codeExecution(scripts: Scripts, outbox: Outbox, toolbox: () => Toolbox): Runnable {
  function run(call: Call, code: string, background: boolean): ReturnType<Runnable['run']> {
    const { conversation, key, reading, locus } = call;
    const { agent, runtime } = conversation;
    const resumed = visibleTo(call).find((record) => record.key === key);
    if (resumed) return report(call, resumed);
    if (isBlank(code)) return refused('No script was run: give its code.');
    if (code.length > agent.limits.scriptChars) {
      return refused(
        `No script was run: its code has ${code.length} characters, and ${agent.limits.scriptChars} is the most. Shorten it.`,
      );
    }
    const crowded = scripts.crowded(conversation);
    if (crowded) {
      conversation.announce('limit:reached', { limit: crowded.limit });
      return refused(`No script was run: ${crowded.reason}.`);
    }

    const tools = toolbox()
      .preview(conversation)
      .map(({ name }) => name);
    const record = scripts.start(
      conversation,
      {
        key,
        at: runtime.clock.now(),
        title: quoted(code.trim(), 80),
        agent: reading && { turn: reading.turn, locus: inheritedLocus(locus) },
      },
      { code, tools: tools.filter(isForScripts), limits: agent.limits },
      scriptCalls(toolbox(), outbox, call),
    );
    if (background) return report(call, record);
    // Until it goes to the background, a script ends with the call that started it.
    const unlisten = call.cancel.on(() => scripts.running(record)?.end({ kind: 'cancelled' }));
    return wait(call, record).finally(unlisten);
  }

  async function wait(call: Call, record: ScriptRecord): Promise<Outcome | undefined> {
    const { conversation, cancel, reading } = call;
    const script = scripts.running(record);
    if (!script) return report(call, record);
    const watcher: Watcher = { turn: reading?.turn, effects: new Map() };
    await conversation.runtime.activity.except(
      script.watch(watcher, conversation.agent.limits.scriptWaitMs, cancel),
    );
    if (cancel.reason) return undefined;
    const had = new Set(watcher.effects.values());
    const outcome = report(call, record);
    const held = had.has('sent-to-locus') ? [textBlock(HELD_FROM_NOW)] : [];
    return {
      ...outcome,
      content: [...outcome.content, ...held],
      effect: EFFECTS.find((effect) => had.has(effect)),
    };
  }

  function cancel(call: Call, record: ScriptRecord): Outcome {
    scripts.running(record)?.end({ kind: 'cancelled' });
    return { ...report(call, record), isError: false };
  }

  /** How a script stands now. */
  function report({ conversation, reading, id: callId }: Call, earlier: ScriptRecord): Outcome {
    const record = conversation.scripts.get(earlier.id) ?? earlier;
    const { id } = record;
    const script = scripts.running(record);
    if (script) {
      const headline = `Script ${id} is running in the background.${reading ? ' Its result will wake you.' : ''}`;
      return succeeded(progressOf(headline, script.trace, conversation.agent.limits), {
        data: { id, status: 'running' },
      });
    }
    if (reading) scripts.reported(conversation, record);
    const { status, text } = record.result ?? cutResult(id);
    // What a cut script sent is not known, so prose that waited to learn it stays unsent.
    const unsure = status === 'cut' && conversation.turn.value?.open?.waiting?.calls.includes(callId);
    const more = { data: { id, status }, effect: unsure ? ('missed-locus' as const) : undefined };
    return status === 'finished' ? succeeded(text, more) : refused(text, more);
  }

  return builtIn({
    name: CODE_EXECUTION,
    description,
    input,
    silences(call) {
      const { action, background } = Object(call.input);
      return action === 'wait' || (action === 'run' && background !== true) ? 'later' : false;
    },
    run({ action, code = '', background = false, id }, call) {
      if (action === 'run') return run(call, code, background);
      const records = visibleTo(call);
      if (action === 'list') return list(records);
      const record = id ? records.find((each) => each.id === id) : records.at(-1);
      if (!record) return refused(`There is no script${id ? ` ${quoted(id)}` : ''}. Use list to see yours.`);
      return action === 'wait' ? wait(call, record) : cancel(call, record);
    },
  });
}

/** The model never learns of what an operator runs. */
const visibleTo = ({ conversation, reading }: Call) =>
  [...conversation.scripts.values()].filter(({ agent }) => agent || !reading);

function list(records: readonly ScriptRecord[]): Outcome {
  const data = records.map(({ id, at, title, result }) => ({
    id,
    at,
    title,
    status: result?.status ?? 'running',
  }));
  const lines = data.map(
    ({ id, at, title, status }) => `${id}, ${status}, started at ${timestamp(at)}: ${title}`,
  );
  return succeeded(lines.join('\n') || 'You have no scripts.', { data });
}
