import {
  type Block,
  type FileBlock,
  type Message,
  type ToolCallBlock,
  textBlock,
} from '../../core/blocks.js';
import { isRecord } from '../../core/is-record.js';
import { CDATA, defuse, escapeName, json, nextTag } from './markup.js';
import { asUnreadable } from './unreadable.js';

const isCall = (block: Block) => block.type === 'tool-call';

/** `message` with its calls or results as text. `previous` holds the calls that results answer. */
export function asText({ role, content }: Message, previous: Message | undefined): Message {
  switch (role) {
    case 'user':
      return { role, content: content.map(defused) };
    case 'assistant':
      return { role, content: withCalls(content) };
    case 'tool':
      return { role: 'user', content: joined(results(content, previous?.content ?? [])) };
  }
}

function withCalls(content: readonly Block[]): readonly Block[] {
  const calls = content.filter(isCall);
  if (calls.length === 0) return content;
  const rest = content.filter((block) => !isCall(block));
  const prose = rest.findLast((block) => block.type === 'text');
  const gap = prose && !prose.text.endsWith('\n') ? '\n' : '';
  const markup =
    calls.map(asUnreadable).find(Boolean)?.written ??
    ['<function_calls>', ...calls.flatMap(invoke), '</function_calls>'].join('\n');
  return [...rest, textBlock(gap + markup)];
}

function invoke({ name, input }: ToolCallBlock): string[] {
  const parameters = Object.entries(isRecord(input) ? input : {})
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `<parameter name="${escapeName(key)}">${written(value)}</parameter>`);
  return [`<invoke name="${escapeName(name)}">`, ...parameters, '</invoke>'];
}

function written(value: unknown): string {
  if (typeof value !== 'string') return json(value);
  if (nextTag(value) < 0 && !/^\s*<!\[CDATA\[/i.test(value)) return value;
  return CDATA.open + value.replaceAll(CDATA.close, `]]${CDATA.close}${CDATA.open}>`) + CDATA.close;
}

function* results(content: readonly Block[], before: readonly Block[]): Generator<Block> {
  const calls = new Map(before.filter(isCall).map((call) => [call.id, call]));
  yield textBlock('<function_results>');
  for (const result of content) {
    if (result.type !== 'tool-result') continue;
    const call = calls.get(result.id);
    const unreadable = call && asUnreadable(call);
    const name = call && !unreadable ? ` name="${escapeName(call.name)}"` : '';
    yield textBlock(`<function_result${name}${result.isError ? ' error="true"' : ''}>`);
    yield* unreadable ? [textBlock(unreadable.error)] : result.content.map(defused);
    yield textBlock('</function_result>');
  }
  yield textBlock('</function_results>');
}

/** Neighbouring text becomes one block, since providers join blocks in different ways. */
function joined(blocks: Iterable<Block>): Block[] {
  const content: Block[] = [];
  for (const block of blocks) {
    const last = content.at(-1);
    if (block.type === 'text' && last?.type === 'text') last.text += `\n${block.text}`;
    else content.push(block);
  }
  return content;
}

function defused(block: Block): Block {
  if (block.type === 'text') return textBlock(defuse(block.text));
  return block.type === 'file' ? defusedFile(block) : block;
}

/** A membrane may show a file's name, and a text file itself, as text. Latin-1 leaves all other bytes as they are. */
function defusedFile(file: FileBlock): FileBlock {
  const isText = /^text\/|[/+](json|xml|yaml)$/i.test(file.mediaType);
  const data = isText
    ? Buffer.from(defuse(Buffer.from(file.data, 'base64').toString('latin1')), 'latin1').toString('base64')
    : file.data;
  return { ...file, data, ...(file.name && { name: defuse(file.name) }) };
}
