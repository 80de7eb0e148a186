import type { Outbox } from '../channels/outbox.js';
import { noteSpoke } from '../channels/speech.js';
import { textOf } from '../core/blocks.js';
import type { Answer } from '../scripts/protocol.js';
import type { ScriptCall } from '../scripts/script.js';
import { callKey } from '../scripts/scripts.js';
import { type Call, jsonOf, type Outcome } from './call.js';
import { SKIP_REPLY } from './skip-reply.js';
import type { Toolbox } from './toolbox.js';

export const CODE_EXECUTION = 'code_execution';

export const isForScripts = (name: string): boolean => name !== SKIP_REPLY && name !== CODE_EXECUTION;

const thrown = (message: string): Answer => ({ ok: false, json: JSON.stringify(message) });

/** The tool calls of the script that `run` starts. They are made as `run` was, by whoever asked for that. */
export function scriptCalls(toolbox: Toolbox, outbox: Outbox, run: Call): ScriptCall {
  const { conversation } = run;
  const ownTurn = run.reading?.turn;
  return async (script, id, name, input) => {
    if (!isForScripts(name)) return thrown(`A script cannot call ${name}, so nothing was run.`);
    const watchers = () => script.awaitedBy.filter(({ turn }) => turn === ownTurn);
    // A script is part of the turn that wrote it, and only while that turn waits for it.
    const reading = watchers().length > 0 ? run.reading : undefined;
    const key = callKey(run, id);
    const call = { ...run, id: `${run.id}.${id}`, key, name, input, reading, script, cancel: script.over };
    const note = (effect: Outcome['effect']) => {
      for (const { effects } of watchers()) effects.set(id, effect);
    };
    // The wait may be over before the send is.
    if (reading && toolbox.find(conversation, name)?.silences?.(call)) note('missed-locus');

    const outcome = await toolbox.callTool(call);
    outbox.forget(conversation, key);
    const effect = outcome?.effect;
    if (outcome && reading && conversation.turn.value?.id === reading.turn) {
      note(effect);
      if (effect === 'sent-to-locus') conversation.turn.update({ silenced: true });
      if (effect === 'sent-to-locus' || effect === 'sent-elsewhere')
        noteSpoke(conversation, effect === 'sent-to-locus');
    }
    conversation.changed();
    if (!outcome) return thrown(`${name} was cut short. It may have taken effect.`);
    await conversation.journal.commit();
    if (outcome.isError) return thrown(textOf(outcome.content));
    const { json, data, content } = outcome;
    return { ok: true, json: json ?? (data === undefined ? jsonOf(content) : JSON.stringify(data)) };
  };
}
