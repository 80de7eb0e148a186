import type { Block, Message } from '../core/blocks.js';
import { isRecord } from '../core/is-record.js';
import type { MembraneRequest, ToolDefinition } from '../core/membrane.js';
import { PORTABLE_ID, PORTABLE_NAME } from '../core/tool.js';

type Problems = Generator<string>;

const ALLOWED: Record<Message['role'] | 'result', readonly Block['type'][]> = {
  user: ['text', 'image', 'file'],
  assistant: ['text', 'reasoning', 'tool-call'],
  tool: ['tool-result'],
  result: ['text', 'image', 'file'],
};

/** Every reason for which some real provider would reject `request`. Empty for a good one. */
export function checkRequest(request: Pick<MembraneRequest, 'system' | 'messages' | 'tools'>): string[] {
  const { system, tools, messages } = request;
  return [
    ...checkUnicode(system, 'the system prompt'),
    ...checkTools(tools),
    ...checkOrder(messages),
    ...messages.flatMap((message, i) => [...checkMessage(message, `messages[${i}]`)]),
  ];
}

function* checkTools(tools: readonly ToolDefinition[]): Problems {
  const names = new Set<string>();
  for (const { name, description, inputSchema } of tools) {
    const where = `tool ${JSON.stringify(name)}`;
    if (!PORTABLE_NAME.test(name)) yield `${where} has a name that is not portable`;
    if (names.has(name)) yield `${where} is offered twice`;
    if (!isRecord(inputSchema) || inputSchema.type !== 'object') yield `${where} has no object schema`;
    yield* checkUnicode([description, inputSchema], where);
    names.add(name);
  }
}

function* checkOrder(messages: readonly Message[]): Problems {
  if (messages[0]?.role !== 'user') yield 'the first message is not from the user';
  if (messages.at(-1)?.role === 'assistant') yield "the last message is the assistant's";
  const used = new Set<string>();
  const awaited = new Set<string>();
  function* unanswered(): Problems {
    for (const id of awaited) yield `call "${id}" is not followed at once by its result`;
    awaited.clear();
  }
  for (const { role, content } of messages) {
    if (role !== 'tool') yield* unanswered();
    for (const block of content) {
      if (block.type === 'tool-call') {
        if (used.has(block.id)) yield `call id "${block.id}" is used twice`;
        used.add(block.id);
        awaited.add(block.id);
      } else if (block.type === 'tool-result' && !awaited.delete(block.id)) {
        yield `result "${block.id}" answers no call just before it`;
      }
    }
  }
  yield* unanswered();
}

function* checkMessage({ role, content }: Message, where: string): Problems {
  // A provider that cannot take reasoning back drops it, and is left with an empty message.
  if (content.every(({ type }) => type === 'reasoning')) yield `${where} is empty, or holds only reasoning`;
  yield* checkBlocks(content, ALLOWED[role], where);
}

function* checkBlocks(
  content: readonly Block[],
  allowed: readonly Block['type'][],
  parent: string,
): Problems {
  for (const [i, block] of content.entries()) {
    const where = `${parent}.content[${i}]`;
    if (!allowed.includes(block.type)) yield `${where} is a ${block.type} block, which cannot go there`;
    if (block.type === 'tool-result') {
      if (block.isError && block.content.length === 0) yield `${where} is an empty error result`;
      yield* checkBlocks(block.content, ALLOWED.result, where);
      continue;
    }
    yield* checkUnicode(block, where);
    if (block.type === 'text' && block.text.trim() === '') yield `${where} is blank text`;
    if (block.type === 'tool-call') {
      if (!PORTABLE_ID.test(block.id)) yield `${where} has a call id that is not portable`;
      if (!PORTABLE_NAME.test(block.name)) yield `${where} has a tool name that is not portable`;
      if (!isRecord(block.input)) yield `${where} has an input that is not an object`;
    }
  }
}

function* checkUnicode(value: unknown, where: string): Problems {
  if (!isWellFormed(value)) yield `${where} has a lone surrogate`;
}

function isWellFormed(value: unknown): boolean {
  if (typeof value === 'string') return value.isWellFormed();
  if (typeof value !== 'object' || value === null) return true;
  return Object.entries(value).every(([key, item]) => key.isWellFormed() && isWellFormed(item));
}
