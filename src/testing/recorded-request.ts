import { isDeepStrictEqual } from 'node:util';
import type { Block, Message, ToolResultBlock } from '../core/blocks.js';
import type { MembraneRequest, ToolDefinition } from '../core/membrane.js';

/** A request as it was when it was made, and how it differs from the one before in its conversation. */
export class RecordedRequest implements MembraneRequest {
  readonly agent: string;
  readonly conversation: string;
  readonly purpose: MembraneRequest['purpose'];
  readonly signal: AbortSignal;
  readonly system: string;
  readonly tools: readonly ToolDefinition[];
  readonly messages: readonly Message[];
  /** The messages after those that it shares with the request before. */
  readonly added: readonly Message[];
  /** It begins with the whole request before, so a prompt cache would hit. True of a first request. */
  readonly continues: boolean;

  constructor(request: MembraneRequest, previous?: RecordedRequest) {
    const before = previous ?? {
      system: request.system,
      tools: structuredClone(request.tools),
      messages: [],
    };
    const changed = before.messages.findIndex(
      (message, i) => !isDeepStrictEqual(message, request.messages[i]),
    );
    const shared = changed < 0 ? before.messages.length : changed;
    const sameTools = JSON.stringify(before.tools) === JSON.stringify(request.tools);

    this.agent = request.agent;
    this.conversation = request.conversation;
    this.purpose = request.purpose;
    this.signal = request.signal;
    this.system = request.system;
    // Only what is new gets copied, so a long conversation is held once.
    this.tools = sameTools ? before.tools : structuredClone(request.tools);
    this.added = structuredClone(request.messages.slice(shared));
    this.messages = [...before.messages.slice(0, shared), ...this.added];
    this.continues = changed < 0 && sameTools && before.system === request.system;
  }

  /** The system prompt and all messages as text, with tool calls and results. */
  get text(): string {
    return [this.system, ...this.messages.map(printContent)].join('\n');
  }

  get addedText(): string {
    return this.added.map(printContent).join('\n');
  }

  /** The tool results in `added`. */
  get results(): ToolResultBlock[] {
    return this.added.flatMap(({ content }) => content.filter((block) => block.type === 'tool-result'));
  }
}

function printContent({ content }: { content: readonly Block[] }): string {
  return content.map(printBlock).join('\n');
}

function printBlock(block: Block): string {
  switch (block.type) {
    case 'text':
    case 'reasoning':
      return block.text;
    case 'tool-call':
      return `${block.name}(${JSON.stringify(block.input)})`;
    case 'tool-result':
      return printContent(block);
    case 'image':
    case 'file':
      return `[${block.mediaType}]`;
  }
}
