import { z } from 'zod';
import { answer, answersIn, LOOK_UP } from '../../replay/script.js';

export const SYSTEM = 'You help in a support chat.';
export const TOOL = { name: LOOK_UP, description: 'Looks questions up in the manual.' };
export const TOOL_INPUT = z.object({ questions: z.array(z.number()) });

/** What the model says when it has nothing to answer. The host posts none of it. */
export const SILENCE = '-';

/** One block of a request, as a model reads it: without the JSON, ids and metadata that carry it. */
export interface Part {
  kind: 'system' | 'tool' | 'user' | 'assistant' | 'call' | 'result';
  text: string;
}

export const toolPart = (name: string, description: string | undefined, schema: unknown): Part => ({
  kind: 'tool',
  text: `${name} ${description} ${JSON.stringify(schema)}`,
});

export const callPart = (name: string, input: unknown): Part => ({
  kind: 'call',
  text: `${name} ${JSON.stringify(input)}`,
});

export type Reply = { text: string } | { id: string; input: { questions: number[] } };

/** Under earshot's header, or on the line that a peer is given. */
const QUESTION = /^\[(#[^\]]+)\] .*?(?:\n\| )?\(Q(\d+)\)/gm;

/** A pure function of the request: it looks up the open questions, then answers all in view, room by room. */
export function respond(parts: readonly Part[], looksUp: boolean): Reply {
  const open = new Map<number, string>();
  for (const { kind, text } of parts) {
    if (kind === 'assistant') for (const number of answersIn(text)) open.delete(number);
    if (kind !== 'user') continue;
    for (const [, room = '', digits] of text.matchAll(QUESTION)) open.set(Number(digits), room);
  }
  if (open.size === 0) return { text: SILENCE };

  const questions = [...open.keys()];
  const lookedUp = parts.findLast(({ kind }) => kind === 'assistant' || kind === 'call')?.kind === 'call';
  if (looksUp && !lookedUp) return { id: `call_${questions[0]}`, input: { questions } };
  const rooms = [...Map.groupBy(questions, (number) => open.get(number))];
  return { text: rooms.map(([room, numbers]) => `>>>${room} ${answer(numbers)}`).join('\n') };
}
