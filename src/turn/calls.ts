import type { CallResult, OpenRound } from '../agent/state.js';
import { noteSpoke } from '../channels/speech.js';
import { type ToolCallBlock, textBlock } from '../core/blocks.js';
import type { Reading } from '../core/records.js';
import { type Call, type Outcome, refused, roundKey } from '../tools/call.js';
import { endTurn } from './ending.js';
import type { Turn } from './turn.js';

const CUT_BY_RESTART = refused(
  'The host restarted during this call. It may have taken effect, and it was not run again.',
);
const CUT_SHORT = refused('The turn was ended during this call. It may have taken effect.');
const PROSE_HELD = textBlock('Any plain text beside this call was not posted.');

export function toCall(turn: Turn, { id, name, input }: ToolCallBlock, reading: Reading): Call {
  const { conversation, locus, context, cancel, state } = turn;
  const key = roundKey(turn.id, reading.position) + id;
  return { id, key, name, input, conversation, reading, locus, context, cancel, askedBy: state.askedBy };
}

/** Runs a round's calls side by side. Returns whether one of them ended the turn. */
export async function runCalls(turn: Turn, calls: readonly Call[], open: OpenRound): Promise<boolean> {
  turn.update({ open });
  return finishCalls(turn, calls, (call) => turn.parts.toolbox.callTool(call));
}

/** Finishes the round that a crash or a stop cut. Only calls that are safe to repeat are run again. */
export async function resumeCalls(turn: Turn, open: OpenRound): Promise<boolean> {
  const { toolbox } = turn.parts;
  return finishCalls(turn, await storedCalls(turn, open), (call) => {
    if (toolbox.find(call.conversation, call.name)?.repeatable) return toolbox.callTool(call);
    return open.waiting?.calls.includes(call.id)
      ? { ...CUT_BY_RESTART, effect: 'missed-locus' }
      : CUT_BY_RESTART;
  });
}

/** Closes the open round of a turn that goes no further, so that no call is left without its result. */
export async function abandonCalls(turn: Turn): Promise<void> {
  const { open } = turn.state;
  if (!open) return;
  const calls = await storedCalls(turn, open);
  if (open.waiting)
    turn.parts.speech.holdCut(turn.conversation, turn.state, open.waiting.prose, 'its turn did not finish');
  closeRound(turn, calls);
}

async function storedCalls(turn: Turn, { reading }: OpenRound): Promise<Call[]> {
  const { journal, runtime, scope } = turn.conversation;
  await journal.commit();
  const [row] = await runtime.store.rows(scope, reading.position + 1, reading.position + 1);
  const content = row?.kind === 'response' ? row.content : [];
  return content.filter((block) => block.type === 'tool-call').map((block) => toCall(turn, block, reading));
}

async function finishCalls(
  turn: Turn,
  calls: readonly Call[],
  start: (call: Call) => Outcome | Promise<Outcome | undefined>,
): Promise<boolean> {
  const { conversation, progress } = turn;
  const done = new Set(turn.state.open?.finished.map(({ block }) => block.id));
  const running: Promise<void>[] = [];
  let left = calls.length - done.size;
  const finish = (call: Call, outcome: Outcome | undefined) => {
    const { open } = turn.state;
    if (!outcome || !open) return;
    turn.update({ open: { ...open, finished: [...open.finished, resultOf(call, outcome)] } });
    speakIfSettled(turn);
    progress.tell({
      type: 'tool',
      callId: call.id,
      name: call.name,
      status: 'finished',
      isError: outcome.isError,
    });
    // A result must not be lost to a crash while a slower call holds up the round.
    if (--left > 0) conversation.changed();
  };

  for (const call of calls) {
    if (done.has(call.id)) continue;
    progress.tell({ type: 'tool', callId: call.id, name: call.name, status: 'started', input: call.input });
    const outcome = start(call);
    if (outcome instanceof Promise) running.push(outcome.then((result) => finish(call, result)));
    else finish(call, outcome);
  }
  if (running.length > 0) await conversation.runtime.activity.except(Promise.all(running));
  if (turn.cancel.reason) throw turn.cancel.reason;
  const ended = closeRound(turn, calls);
  // In the commit that closes the round, or a crash in between would resume a turn that is over.
  if (ended) endTurn(turn, { kind: 'done' });
  return ended;
}

/** Sends the round's waiting prose once the sends beside it have finished, without waiting for its other calls. */
function speakIfSettled(turn: Turn): void {
  const { open } = turn.state;
  if (!open?.waiting) return;
  const { prose, calls } = open.waiting;
  const sends = open.finished.filter(({ block }) => calls.includes(block.id));
  if (sends.length < calls.length) return;
  // A script's send has silenced the turn itself, whatever else its call has to say.
  const silenced =
    turn.state.silenced ||
    sends.some(({ effect }) => effect === 'sent-to-locus' || effect === 'missed-locus');
  turn.update({ open: { ...open, waiting: undefined } });
  turn.parts.speech.say(turn.conversation, turn.state, { text: prose, reading: open.reading, silenced });
}

function resultOf({ id, locus }: Call, { content: own, isError, effect }: Outcome): CallResult {
  const content = effect === 'missed-locus' && locus.kind === 'channel' ? [...own, PROSE_HELD] : own;
  return { block: { type: 'tool-result', id, content, isError }, effect };
}

function closeRound(turn: Turn, calls: readonly Call[]): boolean {
  const { conversation } = turn;
  const finished = new Map(turn.state.open?.finished.map((result) => [result.block.id, result]));
  const results = calls.map((call) => finished.get(call.id) ?? resultOf(call, CUT_SHORT));
  const has = (effect: CallResult['effect']) => results.some((result) => result.effect === effect);
  for (const call of calls) turn.parts.outbox.forget(conversation, call.key);
  turn.prompt.window.append({ kind: 'results', results: results.map(({ block }) => block) }, turn.id);
  turn.update({ open: undefined, silenced: turn.state.silenced || has('sent-to-locus') });
  if (has('sent-to-locus') || has('sent-elsewhere')) noteSpoke(conversation, has('sent-to-locus'));
  return has('ends-turn');
}
