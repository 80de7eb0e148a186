import type { Block, ToolCallBlock } from '../core/blocks.js';
import type { FinishReason, MembraneEvent, Usage } from '../core/membrane.js';
import { jsonLength } from '../core/text.js';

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
    const { content, prose, calls } = this.#response;
    if (calls.length === 0 || event.type !== 'text' || typeof event.text !== 'string') return event;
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
