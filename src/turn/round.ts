import type { OpenRound } from '../agent/state.js';
import { Mending } from '../context/mending.js';
import { neededRows } from '../context/placement.js';
import { portable } from '../context/portable.js';
import type { Block } from '../core/blocks.js';
import type { Usage } from '../core/membrane.js';
import type { Reading } from '../core/records.js';
import { isBlank } from '../core/text.js';
import { UNREADABLE_CALL } from '../core/tool.js';
import type { Call } from '../tools/call.js';
import { SKIP_REPLY } from '../tools/skip-reply.js';
import { noteAnswer } from '../wake/failures.js';
import { runCalls, toCall } from './calls.js';
import { hear, putOffUnshown } from './hear.js';
import { noteResponse } from './refusals.js';
import { request } from './request.js';
import type { Response } from './response.js';
import type { Turn } from './turn.js';

/** How a round leaves its turn. With `ended`, one of its calls has already ended it. */
export type Next = 'again' | 'ended' | 'done' | 'refused' | 'limit';

/** Hears what has come, and makes one request, again after mending whatever the provider objects to in it. */
export async function askModel(turn: Turn): Promise<{ response: Response; reading: Reading }> {
  const { conversation } = turn;
  await hear(turn);
  const mending = new Mending(conversation);
  for (;;) {
    const messages = turn.prompt.window.messages(() => neededRows(conversation, turn.state));
    putOffUnshown(turn);
    const reading = conversation.watermarks.consume(turn.id);
    // A first request that a crash cut has written nothing, so the one in its place counts as the first.
    if (
      conversation.agent.config.proseDelivery === 'turn-end' &&
      (!turn.state.kept || turn.state.rounds === 0)
    )
      turn.update({ kept: { reading, pieces: [] } });
    await conversation.journal.commit();
    try {
      return { response: await request(turn, messages), reading };
    } catch (error) {
      if (turn.cancel.reason || !mending.answer(error, turn.prompt.window)) throw error;
      await turn.prepare();
    }
  }
}

/** Acts on a response. Without calls to wait for it never yields, so a last round and its turn's end share a commit. */
export function act(turn: Turn, response: Response, reading: Reading): Next | Promise<Next> {
  const { conversation, parts } = turn;
  const { prose, reason, usage } = response;
  noteResponse(conversation, reading, reason === 'refusal');
  conversation.watermarks.markAnswered(reading);
  turn.update({ rounds: turn.state.rounds + 1 });
  conversation.announce('request:finished', { turn: turn.id, reason, usage });
  if (noteAnswer(conversation)) parts.directory.agentChanged(conversation.agent);

  if (reason === 'refusal') {
    turn.progress.settle('');
    return 'refused';
  }
  parts.compactor.consider(conversation, turn.prompt.window);
  if (reason === 'length') return correctCut(turn, response);

  const stored = record(turn, response.content, usage).filter((block) => block.type === 'tool-call');
  const written = stored.length === 0 && callWrittenAsText(turn, prose);
  if (written) {
    return correct(
      turn,
      `[not sent] You wrote a call of ${written} as text instead of making it. Nothing was run or posted. Call the tool itself.`,
    );
  }
  // A tool gets the input that the model gave, not the copy that was made fit to store.
  const calls = response.calls.map((call, index) =>
    toCall(turn, { ...call, id: stored[index]?.id ?? call.id }, reading),
  );
  turn.update({ corrections: 0 });
  const waiting = speak(turn, prose, calls, reading);
  return calls.length === 0
    ? 'done'
    : runCalls(turn, calls, { reading, finished: [], waiting }).then((ended) => (ended ? 'ended' : 'again'));
}

/** Sends a round's prose, or returns it if it has to wait and see where one of the calls sends. */
function speak(turn: Turn, prose: string, calls: readonly Call[], reading: Reading): OpenRound['waiting'] {
  const { conversation, parts, locus } = turn;
  const notLast = calls.length > 0 && conversation.agent.config.proseDelivery === 'final';
  if (notLast || isPrivate(prose, calls)) {
    turn.progress.settle('');
    return undefined;
  }
  const verdicts = calls.map((call) => parts.toolbox.find(conversation, call.name)?.silences?.(call));
  const silenced = turn.state.silenced || verdicts.includes(true);
  if (locus.kind === 'channel' && !silenced && verdicts.includes('later')) {
    return { prose, calls: calls.filter((_, index) => verdicts[index] === 'later').map(({ id }) => id) };
  }
  const said = parts.speech.say(conversation, turn.state, { text: prose, reading, silenced });
  turn.progress.settle(said);
  if (said) turn.update({ said: [...turn.state.said, { text: said, read: reading.position }] });
  return undefined;
}

/** Prose beside a `skip_reply` is private, even if that call is refused or could not be read. */
function isPrivate(prose: string, calls: readonly { name: string; input: unknown }[]): boolean {
  const skips = ({ name, input }: (typeof calls)[number]) =>
    name === SKIP_REPLY || (name === UNREADABLE_CALL && JSON.stringify(input).includes(SKIP_REPLY));
  return isBlank(prose) || calls.some(skips);
}

function record(turn: Turn, content: readonly Block[], usage: Usage | undefined): Block[] {
  const { window } = turn.prompt;
  const stored = portable(content, turn.conversation.watermarks.end + 1, (id) => window.hasCallId(id));
  if (stored.length > 0)
    window.append({ kind: 'response', content: stored, locus: turn.locus, ...countsOf(usage) }, turn.id);
  return stored;
}

const isCount = (value: unknown) => typeof value === 'number' && Number.isFinite(value) && value >= 0;

/** A row has to be JSON that an import accepts, whatever a host's membrane reports. */
function countsOf(usage: Usage | undefined): { usage: Usage } | undefined {
  if (!usage || !isCount(usage.inputTokens) || !isCount(usage.outputTokens)) return undefined;
  const { inputTokens, outputTokens, cachedInputTokens } = usage;
  return { usage: { inputTokens, outputTokens, ...(isCount(cachedInputTokens) && { cachedInputTokens }) } };
}

function correctCut(turn: Turn, { content, prose, calls, usage }: Response): Next {
  record(
    turn,
    content.filter((block) => block.type === 'text'),
    usage,
  );
  const detail = 'the response reached the length limit';
  const [first, ...rest] = isPrivate(prose, calls)
    ? []
    : turn.parts.speech.holdCut(turn.conversation, turn.state, prose, detail);
  const last = rest.at(-1);
  const ids = last ? `drafts ${first?.id} to ${last.id}` : `draft ${first?.id}`;
  const held = first ? ` Its text is held as ${ids}.` : '';
  return correct(
    turn,
    `[not sent] Your response was cut off at the length limit, so nothing was posted and no tool was run.${held} Try again, more briefly.`,
  );
}

/** Gives the model another round to put a response right, a bounded number of times. */
function correct(turn: Turn, notice: string): Next {
  const corrections = turn.state.corrections + 1;
  turn.progress.settle('');
  turn.notice(notice);
  turn.update({ corrections });
  if (corrections <= turn.conversation.agent.limits.corrections) return 'again';
  turn.conversation.announce('limit:reached', { limit: 'corrections' });
  return 'limit';
}

/** The name of the tool, if the whole of `prose` is a call of one written out. */
function callWrittenAsText(turn: Turn, prose: string): string | undefined {
  const text = prose.trim();
  if (text === SKIP_REPLY) return text;
  const name = text.endsWith(')') ? /^([\w-]{1,64})\((?=\s*[{)]|\w+\s*[=:])/.exec(text)?.[1] : undefined;
  return name && turn.parts.toolbox.find(turn.conversation, name) ? name : undefined;
}
