import assert from 'node:assert/strict';

export const SYSTEM = 'You help in the team chat.';
export const QUESTION = 'Is build 41 green, and can we ship it today?';
export const TOOL = { name: 'build_status', description: 'The state of a build.' };
export const INPUT = { id: '41' };
export const runTool = ({ id }: { id: string }) => `Build ${id} has passed.`;
export const RESULT = runTool(INPUT);

const deltas = (word: string) => Array.from({ length: 20 }, (_, at) => `${at ? ' ' : ''}${word}${at}`);
const BEFORE_CALL = deltas('check');
const AFTER_CALL = deltas('reply');
export const PREAMBLE = BEFORE_CALL.join('');
export const REPLY = AFTER_CALL.join('');

/** The question, the response with the call, the result and the reply. */
export const MESSAGES_PER_TURN = 4;

export interface Conversation {
  /** Asks the question, and resolves with the text that streamed once the library has no work left. */
  turn(): Promise<string>;
  close?(): unknown;
}

export interface Runtime {
  /** A new conversation that has had this many turns. */
  converse(turns: number): Promise<Conversation>;
  close?(): unknown;
}

/** With a folder, it keeps its conversations there in SQLite. */
export type Contestant = (folder: string | undefined) => Promise<Runtime>;

let calls = 0;
const callId = () => `call_${++calls}`;

/** The messages of `turns` past turns, given those of one. */
export const pastTurns = <Message>(turns: number, one: (callId: string) => Message[]): Message[] =>
  Array.from({ length: turns }, () => one(callId())).flat();

let onRequest: ((messages: readonly unknown[], result: unknown) => void) | undefined;

/** The model behind every fake provider. `result` is the last message's text, if that is a tool's result. */
export function respond(messages: readonly unknown[], result: unknown) {
  onRequest?.(messages, result);
  return result === undefined ? { deltas: BEFORE_CALL, callId: callId() } : { deltas: AFTER_CALL };
}

/** The milliseconds of one turn, which throws unless it was the whole turn with the whole history. */
export async function timedTurn(conversation: Conversation, past: number): Promise<number> {
  const results: unknown[] = [];
  let shortest = Infinity;
  onRequest = (messages, result) => {
    results.push(result);
    shortest = Math.min(shortest, messages.length);
  };
  const start = performance.now();
  const text = await conversation.turn();
  const ms = performance.now() - start;
  onRequest = undefined;
  assert.deepEqual(results, [undefined, RESULT], 'A turn is two requests, the second with the result.');
  // earshot puts a blank line between the rounds.
  assert.equal(text.replace('\n\n', ''), PREAMBLE + REPLY, 'The reader did not get all the text.');
  assert.ok(shortest > past * MESSAGES_PER_TURN, `A request had only ${shortest} messages.`);
  return ms;
}

/** A turn whose last request is searched for every text of the history, which is too slow to do while timing. */
export async function auditedTurn(conversation: Conversation, past: number): Promise<void> {
  let request = '';
  onRequest = (messages) => {
    request = JSON.stringify(messages);
  };
  await conversation.turn();
  onRequest = undefined;
  const counts = [QUESTION, PREAMBLE, RESULT, REPLY].map((text) => request.split(text).length - 1);
  assert.deepEqual(counts, [past + 1, past + 1, past + 1, past], 'The request does not hold the history.');
}

/** Throws unless the connection that `pragma` reads has earshot's default sync level. */
export async function checkSync(pragma: (name: string) => unknown): Promise<void> {
  const level = [await pragma('journal_mode'), await pragma('synchronous')];
  assert.deepEqual(level, ['wal', 1], 'SQLite is not in WAL mode with synchronous = NORMAL.');
}
