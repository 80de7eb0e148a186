import { type ToolCallBlock, textBlock } from '../../core/blocks.js';
import type { MembraneEvent, MembraneRequest } from '../../core/membrane.js';
import { ProseScanner } from './prose.js';
import { readCalls } from './read-calls.js';
import { unreadableCall } from './unreadable.js';
import { inputOf } from './values.js';

/** The runtime cannot count what is kept from it, so a response with more markup than this is cut here. */
const MAX_MARKUP = 1_000_000;

type Finish = Extract<MembraneEvent, { type: 'finish' }>;

/** Prose is passed on as it comes. Calls wait for the finish, since either all of them are made or none. */
export async function* eventsOf(
  events: AsyncIterable<MembraneEvent>,
  request: MembraneRequest,
): AsyncGenerator<MembraneEvent> {
  const scanner = new ProseScanner();
  for await (const event of events) {
    if (event.type === 'finish') return yield* ending(scanner, event, request);
    // An empty delta tells the runtime that a model in the middle of a long call has not gone silent.
    yield event.type === 'text' ? textBlock(scanner.push(event.text)) : event;
    if (scanner.kept > MAX_MARKUP) return yield { type: 'finish', reason: 'length' };
  }
}

function* ending(scanner: ProseScanner, finish: Finish, request: MembraneRequest): Generator<MembraneEvent> {
  const cut = finish.reason === 'length' || finish.reason === 'refusal';
  const prose = scanner.end(cut);
  if (prose) yield textBlock(prose);
  const calls = scanner.markup === undefined ? [] : callsIn(scanner.markup, cut, request);
  yield* calls;
  yield calls.length > 0 && !cut ? { ...finish, reason: 'tool-calls' } : finish;
}

function callsIn(markup: string, cut: boolean, { tools, messages }: MembraneRequest): ToolCallBlock[] {
  const id = (index: number) => `call_${messages.length}_${index}`;
  const reading = readCalls(markup);
  // The finish reason already says what is wrong with a response that was cut.
  if ('problem' in reading) return cut ? [] : [unreadableCall(id(0), markup, reading.problem)];
  return reading.calls.map(({ name, parameters }, index) => ({
    type: 'tool-call',
    id: id(index),
    name,
    input: inputOf(parameters, tools.find((tool) => tool.name === name)?.inputSchema),
  }));
}
