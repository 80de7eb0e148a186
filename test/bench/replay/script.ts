import type { Block, MembraneEvent, MembraneRequest, Message } from 'earshot';

/**
 * A model as a pure function of its request. It remembers nothing, so whatever it answers, and wherever it
 * takes its words to go, the runtime has shown it. Questions are numbered so that answers can be traced.
 */

export const LOOK_UP = 'look_up';

export const question = (number: number, text: string) => `(Q${number}) ${text}`;
export const answer = (numbers: number[]) =>
  numbers.map((number) => `(A${number}) Try a restart.`).join('\n');

export const answersIn = (text: string) => numbersIn(text, /\(A(\d+)\)/g);
const numbersIn = (text: string, pattern: RegExp) =>
  [...text.matchAll(pattern)].map(([, digits]) => Number(digits));

const HEADER = /^\[(#[^\]]+)\] .*/;
const QUESTION = /^\[(#[^\]]+)\] .*, to you.*\n\| \(Q(\d+)\)/;
const TURN_NOTICE = /^\[turn\] .* Your plain text goes to (#\S+)\.$/;

const textsOf = ({ content }: Message) =>
  content.flatMap((block) => (block.type === 'text' ? block.text : []));

/** Where plain text goes: the room of the newest message, unless a notice or a header says otherwise. */
export function locusOf({ messages }: MembraneRequest): string | undefined {
  for (const message of messages.toReversed()) {
    if (message.role !== 'user') continue;
    const texts = textsOf(message);
    const headers = texts.map((text) => HEADER.exec(text));
    const away = new Set(headers.map((header) => header?.[0].includes('(another room') && header[1]));
    for (const text of texts.toReversed()) {
      const room = HEADER.exec(text)?.[1];
      const locus = TURN_NOTICE.exec(text)?.[1] ?? (away.has(room) ? undefined : room);
      if (locus) return locus;
    }
  }
  return undefined;
}

/** The questions in view that have no answer in view, by room. */
function openQuestions({ messages }: MembraneRequest): Map<string, number[]> {
  const answered = new Set(answersIn(JSON.stringify(messages.filter(({ role }) => role === 'assistant'))));
  const open = new Map<string, number[]>();
  for (const text of messages.filter(({ role }) => role === 'user').flatMap(textsOf)) {
    const [, room, digits] = QUESTION.exec(text) ?? [];
    if (room && !answered.has(Number(digits))) open.set(room, [...(open.get(room) ?? []), Number(digits)]);
  }
  return open;
}

/** Whether the request goes on with a turn, which it does after any tool call but `skip_reply`. */
export function continuesTurn({ messages }: MembraneRequest): boolean {
  const last = messages.findLast(({ role }) => role === 'assistant');
  return last?.content.some((block) => block.type === 'tool-call' && block.name !== 'skip_reply') ?? false;
}

/** As long as the request allows, so that the figures do not flatter compaction. */
export function summarize({ messages }: MembraneRequest): MembraneEvent[] {
  const words = Number(/in (\d+) words at most\.$/.exec(messages.flatMap(textsOf).join('\n'))?.[1]);
  return [
    { type: 'text', text: 'People asked and were answered. '.repeat(words / 5) },
    { type: 'finish', reason: 'stop' },
  ];
}

/**
 * A turn begins with a look-up, and then answers all that is open in its locus. What is open in another room is
 * answered after `>>>`, or with `channel_publish`, or left for its own turn, by the number of its oldest question.
 */
export function respond(request: MembraneRequest): MembraneEvent[] {
  if (request.purpose === 'summary') return summarize(request);
  const open = openQuestions(request);
  const locus = locusOf(request) ?? '';
  const here = open.get(locus);
  const call = (name: string, input: object, id: unknown) =>
    ({ type: 'tool-call', id: `${name}_${id}`, name, input }) satisfies Block;
  const toolCalls: MembraneEvent = { type: 'finish', reason: 'tool-calls' };
  if (here && !continuesTurn(request)) return [call(LOOK_UP, { questions: here }, here[0]), toolCalls];

  const prose = here ? [answer(here)] : [];
  const calls: MembraneEvent[] = [];
  for (const [room, numbers] of open) {
    const [oldest = 0] = numbers;
    if (room === locus || oldest % 4 === 0) continue;
    if (oldest % 4 === 1)
      calls.push(call('channel_publish', { channelId: room, content: answer(numbers) }, oldest));
    else prose.push(`>>>${room} ${answer(numbers)}`);
  }
  if (prose.length + calls.length === 0) return [call('skip_reply', {}, request.messages.length), toolCalls];
  const text: MembraneEvent[] = prose.length > 0 ? [{ type: 'text', text: prose.join('\n') }] : [];
  return [...text, ...calls, calls.length > 0 ? toolCalls : { type: 'finish', reason: 'stop' }];
}
