import type { Conversation } from '../agent/conversation.js';
import type { TurnState } from '../agent/state.js';
import { channelOf } from '../core/destination.js';
import { abortedByHost, EarshotError } from '../core/errors.js';
import { newId } from '../core/ids.js';
import type { TurnPlan } from '../wake/scheduler.js';
import { abandonCalls, resumeCalls } from './calls.js';
import { endTurn } from './ending.js';
import { distinct } from './hear.js';
import { act, askModel, type Next } from './round.js';
import { Turn, type TurnParts } from './turn.js';

/** Runs a new turn by `plan`, or without one resumes the turn that a crash or a stop cut. */
export async function runTurn(parts: TurnParts, conversation: Conversation, plan?: TurnPlan): Promise<void> {
  if (plan) conversation.turn.set(newTurn(parts, conversation, plan));
  const turn = new Turn(conversation, parts);
  conversation.running = turn.cancel;
  const stopTyping = showTyping(turn);
  // A tool that ignores a stop keeps its turn from ever getting to the end.
  if (stopTyping) turn.cancel.on(stopTyping);
  try {
    await runRounds(turn, !plan);
  } catch (error) {
    await endEarly(turn, error);
  } finally {
    conversation.running = undefined;
    stopTyping?.();
  }
}

/** Only for somebody who is waiting. A timer's turn often ends in silence, and an indicator would promise words. */
function showTyping({ locus, parts, state }: Turn): (() => void) | undefined {
  return locus.kind === 'channel' && state.askedBy.length > 0 ? parts.typing.begin(locus.to) : undefined;
}

async function runRounds(turn: Turn, resumed: boolean): Promise<void> {
  const { conversation, cancel } = turn;
  const { limits } = conversation.agent;
  const channel = channelOf(turn.locus);
  countAttempt(turn);
  conversation.announce('turn:started', {
    turn: turn.id,
    locus: channel && { ...channel },
    reason: turn.state.reason,
    resumed,
  });
  if (resumed) await conversation.journal.commit();
  await cancel.race(turn.prepare());
  if (cancel.reason) throw cancel.reason;

  const { open } = turn.state;
  let next: Next = open && (await resumeCalls(turn, open)) ? 'ended' : 'again';
  while (next === 'again' && turn.state.rounds < limits.roundsPerTurn) {
    const { response, reading } = await askModel(turn);
    const acting = act(turn, response, reading);
    next = acting instanceof Promise ? await acting : acting;
  }
  if (next === 'ended') return;
  if (next === 'again') conversation.announce('limit:reached', { limit: 'roundsPerTurn' });
  endTurn(turn, { kind: next === 'again' ? 'limit' : next });
}

function newTurn(
  { rooms }: TurnParts,
  { agent, key, channel }: Conversation,
  { locus, wakes }: TurnPlan,
): TurnState {
  const [{ reason }] = wakes;
  return {
    id: newId(),
    locus: locus ?? rooms.homeOf(agent, key, channel) ?? { kind: 'host' },
    reason: wakes.length > 1 ? `${reason}, and ${wakes.length - 1} more` : reason,
    wakes: wakes.map(({ id }) => id),
    attempts: 0,
    rounds: 0,
    corrections: 0,
    askedBy: distinct(wakes.flatMap(({ write }) => write?.authors ?? [])),
    spoke: 'no',
    silenced: false,
    said: [],
  };
}

/** Cancels a turn that has been cut too often, or whose caller left while it was not running. */
function countAttempt(turn: Turn): void {
  const { conversation, locus, cancel } = turn;
  const excused = conversation.agent.cutByStore.delete(conversation.key) ? 1 : 0;
  const attempts = Math.max(0, turn.state.attempts - excused);
  turn.update({ attempts: attempts + 1 });
  if (turn.state.aborted) cancel.cancel(abortedByHost());
  else if (locus.kind === 'ask' && !conversation.wakes.get(locus.id)?.ask) {
    cancel.cancel(new EarshotError('aborted', 'The caller of the ask has gone.'));
  } else if (attempts >= conversation.agent.limits.turnAttempts) {
    const message = `A turn of agent "${conversation.agent.name}" was cut by ${attempts} crashes and is given up. Later messages get turns as usual.`;
    cancel.cancel(new EarshotError('turn-given-up', message));
  }
}

async function endEarly(turn: Turn, cause: unknown): Promise<void> {
  const { conversation, locus } = turn;
  if (!conversation.writable) return;
  const error = turn.cancel.reason;
  const aborted = error instanceof EarshotError && error.code === 'aborted';
  const awaited = locus.kind === 'ask' && conversation.asks.callersOf(locus.id);
  if (conversation.state === 'stopping' && !aborted && !awaited) {
    // The next start resumes it, and a clean stop is no attempt.
    turn.update({ attempts: turn.state.attempts - 1 });
    return;
  }
  const givenUp = error instanceof EarshotError && error.code === 'turn-given-up';
  if (!turn.prepared && (turn.state.open || givenUp || locus.kind === 'ask')) await turn.prepare();
  await abandonCalls(turn);
  if (givenUp) {
    turn.notice('[turn] Your last turn was cut by repeated crashes and has been given up.');
    conversation.journal.afterCommit(() => conversation.report(error));
  }
  const braked = error instanceof EarshotError && (error.code === 'paused' || error.code === 'over-budget');
  endTurn(
    turn,
    error ? { kind: givenUp ? 'given-up' : braked ? 'braked' : 'aborted', error } : { kind: 'failed', cause },
  );
}
