import type { FinishReason, MembraneEvent, Usage } from '../core/membrane.js';
import type { Latch } from './latch.js';
import type { RecordedRequest } from './recorded-request.js';

/** One response. Its fields are played in this order. */
export interface Reply {
  reasoning?: string;
  /** An array is streamed as one delta per item. */
  text?: string | readonly string[];
  /** Keeps the stream open until the latch is released or the request is aborted. */
  hold?: Latch;
  /** `input` is `{}` and `id` is fresh unless given. */
  calls?: readonly { name: string; input?: unknown; id?: string }[];
  /** Thrown in place of the finish. */
  fail?: unknown;
  /** By default `tool-calls` if there are calls, else `stop`. With `none` the stream just ends. */
  finish?: FinishReason | 'none';
  usage?: Usage;
}

/** A string is short for `{ text }`. */
export type Round = string | Reply | ((request: RecordedRequest) => string | Reply | Promise<string | Reply>);

const FIELDS: readonly string[] = ['reasoning', 'text', 'hold', 'calls', 'fail', 'finish', 'usage'];

/** Tests are often not type-checked, and a misspelt field would otherwise play as silence. */
export function toReply(round: string | Reply): Reply {
  if (typeof round === 'string') return { text: round };
  if (typeof round !== 'object' || round === null) {
    throw new TypeError(`${round} is not a round. Use a string, or {} for an empty response.`);
  }
  const unknown = Object.keys(round).find((key) => !FIELDS.includes(key));
  if (unknown) throw new TypeError(`A round has no field "${unknown}". Use ${FIELDS.join(', ')}.`);
  return round;
}

export async function* eventsOf(
  reply: Reply,
  signal: AbortSignal,
  freshId: () => string,
): AsyncGenerator<MembraneEvent> {
  const { reasoning, text = [], hold, calls = [], fail, usage } = reply;
  const { finish = calls.length > 0 ? 'tool-calls' : 'stop' } = reply;
  if (reasoning !== undefined) yield { type: 'reasoning', text: reasoning };
  for (const delta of [text].flat()) yield { type: 'text', text: delta };
  await hold?.wait(signal);
  for (const { name, input = {}, id = freshId() } of calls) yield { type: 'tool-call', id, name, input };
  if (fail !== undefined) throw fail;
  if (finish !== 'none') yield { type: 'finish', reason: finish, ...(usage && { usage }) };
}
