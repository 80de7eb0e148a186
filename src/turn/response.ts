import type { Block, ToolCallBlock } from '../core/blocks.js';
import type { FinishReason, MembraneEvent, Usage } from '../core/membrane.js';
import { isBlank, jsonLength } from '../core/text.js';
import { PORTABLE_ID, PORTABLE_NAME } from '../core/tool.js';

/** One whole answer of the model. Its calls have their input as the membrane gave it. */
export interface Response {
  content: Block[];
  prose: string;
  calls: ToolCallBlock[];
  reason: FinishReason;
  usage?: Usage | undefined;
}

/** Gathers a stream's events into a response. */
export class ResponseBuilder {
  readonly #response: Response = { content: [], prose: '', calls: [], reason: 'length' };
  #charsLeft: number;

  constructor(maxChars: number) {
    this.#charsLeft = maxChars;
  }

  /** Text that resumes after a call begins a line, so that a marker at its start still counts. */
  onItsLine(event: MembraneEvent): MembraneEvent {
    const { content, prose } = this.#response;
    if (event.type !== 'text' || typeof event.text !== 'string') return event;
    const resumes = content.at(-1)?.type === 'tool-call' && prose !== '' && !prose.endsWith('\n');
    return resumes ? { type: 'text', text: `\n${event.text}` } : event;
  }

  /** Returns the response once it is finished, or has grown too long. */
  add(event: MembraneEvent): Response | undefined {
    const response = this.#response;
    switch (event.type) {
      case 'finish':
        return { ...response, reason: event.reason, usage: event.usage };
      case 'text': {
        if (typeof event.text !== 'string')
          throw new TypeError('The membrane sent a text event with no text.');
        const last = response.content.at(-1);
        if (last?.type === 'text') last.text += event.text;
        else response.content.push({ type: 'text', text: event.text });
        response.prose += event.text;
        this.#charsLeft -= event.text.length;
        break;
      }
      case 'tool-call':
        response.calls.push(event);
        response.content.push(event);
        this.#charsLeft -= Math.max(100, jsonLength(event));
        break;
      case 'reasoning':
        response.content.push(event);
        this.#charsLeft -= Math.max(100, jsonLength(event));
        break;
    }
    return this.#charsLeft < 0 ? response : undefined;
  }
}

/**
 * The response as it is stored: something that any provider takes back. A call keeps its id if that is portable and
 * free. A response with neither text nor calls is stored as nothing.
 */
export function portable(
  content: readonly Block[],
  position: number,
  isTaken: (id: string) => boolean,
): Block[] {
  const ids = new Set<string>();
  const stored = content.flatMap((block, index): Block | [] => {
    if (block.type === 'text')
      return isBlank(block.text) ? [] : { type: 'text', text: block.text.toWellFormed() };
    if (block.type === 'reasoning')
      return isBlank(block.text) && !block.providerData ? [] : (asJson(block) as Block);
    if (block.type !== 'tool-call') return [];
    let { id } = block;
    for (let n = index; typeof id !== 'string' || !PORTABLE_ID.test(id) || ids.has(id) || isTaken(id); n++) {
      id = `call_${position}_${n}`;
    }
    ids.add(id);
    const name = PORTABLE_NAME.test(block.name) ? String(block.name) : 'unknown_tool';
    const input = asJson(block.input);
    const isObject = typeof input === 'object' && input !== null && !Array.isArray(input);
    const call: ToolCallBlock = { type: 'tool-call', id, name, input: isObject ? input : {} };
    return block.providerData ? { ...call, providerData: block.providerData } : call;
  });
  return stored.some((block) => block.type !== 'reasoning') ? stored : [];
}

/** A copy with only what JSON holds, and no half of a surrogate pair, which providers reject. */
function asJson(value: unknown): unknown {
  try {
    const json = JSON.stringify(value);
    // `stringify` writes a lone surrogate, and nothing else in that range, as an escape.
    return JSON.parse(
      json.includes('\\ud')
        ? json.replace(/\\\\|\\ud[89a-f]../g, (found) => (found.length > 2 ? '\ufffd' : found))
        : json,
    );
  } catch {
    return undefined;
  }
}
