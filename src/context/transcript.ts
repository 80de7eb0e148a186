import { type Block, type Message, type ToolResultBlock, textBlock } from '../core/blocks.js';
import { BLOCK_TOKENS } from '../core/tokens.js';
import { type Rendered, renderNotice } from './render.js';

const NO_RESULT = [textBlock('No result of this call was kept. It may have taken effect.')];
const NO_CALL = renderNotice('[notice] The result of a call that is not in view was left out here.');
const NO_START = renderNotice('[notice] What came before is not in view.');

/**
 * Turns rendered rows into messages that a provider accepts, whatever the rows are: it begins with the user, each
 * call has its own id and is followed at once by its result, and no result is without its call.
 */
export class Transcript {
  readonly messages: { role: Message['role']; content: Block[] }[] = [];
  tokens = 0;
  readonly #callIds = new Set<string>();
  /** The calls that wait for results: the id that each was stored with, and the one that it is shown with. */
  #open: [stored: string, shown: string][] = [];

  hasCallId(id: string): boolean {
    return this.#callIds.has(id);
  }

  /** With `joins`, a user's row extends the last message, which no request has carried yet. */
  add({ role, content, tokens }: Rendered, joins = false): void {
    if (content.length === 0) return;
    if (role === 'tool' && this.#open.length === 0) {
      this.add(NO_CALL);
      return;
    }
    if (role !== 'user' && this.messages.length === 0) this.add(NO_START);
    if (this.#open.length > 0) this.#close(role === 'tool' ? content : []);
    this.tokens += tokens;
    const last = this.messages.at(-1);
    if (role === 'assistant')
      this.messages.push({ role, content: content.map((block) => this.#opened(block)) });
    else if (role === 'tool') return;
    else if (joins && last?.role === 'user') for (const block of content) last.content.push(block);
    else this.messages.push({ role, content: [...content] });
  }

  /** Gives a result to each call that still waits for one. */
  end(): void {
    if (this.#open.length > 0) this.#close([]);
  }

  #opened(block: Block): Block {
    if (block.type !== 'tool-call') return block;
    let { id } = block;
    for (let n = this.#callIds.size; this.#callIds.has(id); n++) id = `repeated_${n}`;
    this.#callIds.add(id);
    this.#open.push([block.id, id]);
    return id === block.id ? block : { ...block, id };
  }

  #close(blocks: readonly Block[]): void {
    const results = new Map(
      blocks.filter((block) => block.type === 'tool-result').map((result) => [result.id, result]),
    );
    const content = this.#open.map(([stored, id]): ToolResultBlock => {
      const result = results.get(stored);
      if (result) return id === stored ? result : { ...result, id };
      this.tokens += 5 * BLOCK_TOKENS;
      return { type: 'tool-result', id, content: NO_RESULT, isError: true };
    });
    this.#open = [];
    this.messages.push({ role: 'tool', content });
  }
}
