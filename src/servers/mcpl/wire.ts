import { z } from 'zod';
import { type ContentBlock, textBlock } from '../../core/blocks.js';
import { quoted } from '../../core/text.js';
import { blockOf } from '../mcp/content.js';
import { RpcError } from '../mcp/rpc.js';

export const id = z.string().min(1).max(500);

/** A field that is only a hint, so that a faulty one reads as absent. */
export const hint = <T>(schema: z.ZodType<T>) => schema.optional().catch(undefined);

/** An object of hints. */
export const hints = <Shape extends z.ZodRawShape>(shape: Shape) => hint(z.object(shape));

/** A word with no namespace is not a tag. */
export const tags = z
  .array(id)
  .max(99)
  .nullish()
  .transform((all) => all?.filter((tag) => tag.includes(':')) ?? []);

const reference = z
  .object({
    type: z.enum(['resource', 'resource_link', 'image', 'audio']),
    uri: hint(z.string()),
    data: hint(z.string()),
    disposition: hint(z.enum(['never', 'ref'])),
    name: hint(z.string()),
    mimeType: hint(z.string()),
    sizeBytes: hint(z.int().min(0)),
  })
  .refine(({ type, uri, data, disposition }) => disposition || (uri && !data && type !== 'resource_link'));

/** What a model sees of a reference. Its address may be a credential, so that is neither shown nor fetched. */
export function stubOf(block: unknown): ContentBlock | undefined {
  const { data } = reference.safeParse(block);
  if (!data) return undefined;
  const { name, mimeType, sizeBytes } = data;
  const claims = [name && quoted(name), mimeType && quoted(mimeType), sizeBytes && `${sizeBytes} bytes`];
  return textBlock(
    `[Attachment, not fetched. Its server says: ${claims.filter(Boolean).join(', ') || 'nothing'}]`,
  );
}

const block = z
  .looseObject({ type: z.string() })
  .refine(({ type, text }) => type !== 'text' || typeof text === 'string', 'a text block needs text');

export const content = z
  .union([z.string(), z.array(block).max(1000)], 'expected text or up to 1000 content blocks')
  .transform((given): ContentBlock[] =>
    typeof given === 'string'
      ? [textBlock(given)]
      : given.map((each) => (each.type === 'text' ? undefined : stubOf(each)) ?? blockOf(each)),
  );

const flag = z.boolean().optional();

export const coalesce = z
  .object({
    key: z.string().refine((key) => key !== '' && Buffer.byteLength(key) <= 256, 'expected 1 to 256 bytes'),
    channelId: id.optional(),
    deferred: flag,
    retract: flag,
    initial: flag,
    data: z.unknown().optional(),
  })
  .refine(({ retract, deferred, initial }) => !(retract && (deferred || initial)), {
    path: ['retract'],
    error: 'it goes with neither deferred nor initial',
  })
  .refine(
    ({ data, deferred }) =>
      data === undefined || (deferred && Buffer.byteLength(JSON.stringify(data)) <= 4096),
    { path: ['data'], error: 'it needs deferred, and may take 4096 bytes' },
  );

export type WireCoalesce = z.infer<typeof coalesce>;

/** Parses a request's params, or throws the error that names the first faulty field. */
export function read<T>(schema: z.ZodType<T>, params: unknown): T {
  const parsed = schema.safeParse(params);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new RpcError(RpcError.INVALID_PARAMS, 'Invalid params', {
    field: issue?.path.join('.'),
    reason: issue?.message,
  });
}
