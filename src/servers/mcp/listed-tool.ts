import { createHash } from 'node:crypto';
import { z } from 'zod';
import { type ContentBlock, textBlock, textOf } from '../../core/blocks.js';
import { isBlank } from '../../core/text.js';
import { PORTABLE_NAME, type Sends, type Tool } from '../../core/tool.js';
import { validate } from '../../core/validate.js';
import type { Connection } from './connection.js';
import { blockOf } from './content.js';
import { RpcError } from './rpc.js';

export const listedTool = z.looseObject({
  name: z.string().min(1),
  description: z.string().nullish(),
  inputSchema: z.looseObject({ type: z.literal('object') }),
  annotations: z.looseObject({}).nullish(),
  execution: z.looseObject({}).nullish(),
});
const callResult = z.looseObject({
  content: z.array(z.unknown()).nullish(),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().nullish(),
});
const toolInput = z.record(z.string(), z.unknown());

/** A tool as its server lists it, with any other fields that it has. */
export type ListedTool = z.infer<typeof listedTool>;
export type ToolInput = z.infer<typeof toolInput>;

export interface ToolSettings {
  id: string;
  /** Which calls are run again when a restart cuts them: those named, or with `'hinted'` those that the server calls safe. */
  idempotent?: readonly string[] | 'hinted';
  /** Makes a tool a send tool. Its `channel` gets the server's own result of `tools/call`. */
  sends?(tool: ListedTool): Sends<ToolInput> | undefined;
}

/** A listed tool as the agent's, which calls it over `connection`. */
export function toolOf(
  listed: ListedTool,
  connection: Pick<Connection, 'request'>,
  settings: ToolSettings,
): Tool<ToolInput> {
  const { id, idempotent } = settings;
  const { name, annotations } = listed;
  const sends = settings.sends?.(listed);
  const results = new WeakMap<object, unknown>();
  return {
    name: toolName(id, name),
    ...portable(listed),
    input: toolInput,
    idempotent:
      idempotent === 'hinted'
        ? annotations?.idempotentHint === true || annotations?.readOnlyHint === true
        : (idempotent?.includes(name) ?? false),
    sends: sends && {
      text: (input) => sends.text(input),
      channel: (input, blocks) =>
        sends.channel(input, Array.isArray(blocks) ? results.get(blocks) : undefined),
    },
    run: async (input, { signal }) => {
      const result = await connection
        .request('tools/call', { name, arguments: input }, { signal, timeoutMs: Infinity })
        .catch((error) => {
          throw error instanceof RpcError ? new Error(`${error.message} (error ${error.code})`) : error;
        });
      const blocks = blocksOf(result);
      results.set(blocks, result);
      return blocks;
    },
  };
}

/**
 * `id__name`, where that is portable and splits one way only. Any other pair gets a name with a hash and no `__`,
 * so a name depends on no other tool and on no other server.
 */
export function toolName(id: string, name: string): string {
  const plain = `${id}__${name}`;
  if (PORTABLE_NAME.test(plain) && plain.indexOf('__') === id.length) return plain;
  const hash = createHash('sha256')
    .update(JSON.stringify([id, name]))
    .digest('hex')
    .slice(0, 10);
  const words = `${id.slice(0, 20)}_${name}`.replace(/^(?=[\d-])/, '_').slice(0, 53);
  return `${words}_${hash}`.replace(/[^a-zA-Z\d-]+/g, '_');
}

/** Providers refuse a whole request over one schema with no `properties`, or with a combinator at its top. */
function portable({ name, description, inputSchema }: ListedTool) {
  const { $schema: _, anyOf, oneOf, allOf, not, properties = {}, ...rest } = inputSchema;
  const rules = JSON.stringify({ anyOf, oneOf, allOf, not });
  const note = rules === '{}' ? '' : `\nThe input must also match this JSON Schema: ${rules}`;
  return { description: (description || name) + note, inputSchema: { ...rest, properties } };
}

/** What the model reads of a result. Throws the text of one that is an error. */
function blocksOf(answer: unknown): ContentBlock[] {
  const refusal = 'The server answered, but its result is malformed';
  const { content, structuredContent, isError } = validate(callResult, answer, 'server-failed', refusal);
  const blocks = (content ?? [])
    .map(blockOf)
    .filter((block) => block.type !== 'text' || !isBlank(block.text));
  if (structuredContent != null && !blocks.some((block) => block.type === 'text'))
    blocks.push(textBlock(JSON.stringify(structuredContent)));
  if (isError) throw new Error(textOf(blocks) || 'The server gave no reason.');
  return blocks.length > 0 ? blocks : [textBlock('Done, with no output.')];
}
