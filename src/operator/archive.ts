import { z } from 'zod';
import { contentBlocks } from '../core/blocks.js';
import { PORTABLE_ID, PORTABLE_NAME } from '../core/tool.js';

/** The first line of an export. */
export const FORMAT = { format: 'earshot-conversation', version: 1 };

const position = z.int().min(1);
const count = z.int().min(0);
/** Within the years that a timestamp can show. */
const instant = z.number().min(0).max(253_402_300_799_999);
const words = z.string().regex(/\S/, 'it must not be blank');
const object = z.record(z.string(), z.unknown());
const destination = z.strictObject({
  serverId: z.string(),
  channelId: z.string(),
  threadId: z.string().optional(),
});

const write = z.strictObject({
  id: z.string().regex(/^[\w.:-]{1,200}$/, 'expected up to 200 letters, digits, "_", ".", ":" and "-"'),
  source: z.enum(['message', 'push', 'api', 'module', 'notice', 'receipt']),
  at: instant,
  content: contentBlocks,
  lane: z.string().default(''),
  backlog: z.boolean().default(false),
  channel: z
    .strictObject({ to: destination, name: z.string().regex(/^.{1,2000}$/, 'expected one short line') })
    .optional(),
  via: z.strictObject({ module: z.string(), channelId: z.string().optional() }).optional(),
  author: z.object({ id: z.string(), name: z.string() }).optional(),
  messageId: z.string().optional(),
  showsId: z.boolean().optional(),
  givenId: z.string().optional(),
  tags: z.array(z.string()).optional(),
  context: z.unknown().optional(),
  verdict: z.strictObject({ trigger: z.boolean(), policy: z.string().optional() }).optional(),
});

/** `stringify` writes a lone surrogate, and nothing else in that range, as an escape. */
const isWellFormed = (value: unknown) => !JSON.stringify(value).replaceAll('\\\\', '').includes('\\ud');

/** A response goes into a request as it is, so it must be one that providers accept. */
const response = z
  .array(
    z.discriminatedUnion('type', [
      z.strictObject({ type: z.literal('text'), text: words }),
      z.strictObject({ type: z.literal('reasoning'), text: z.string(), providerData: object.optional() }),
      z.strictObject({
        type: z.literal('tool-call'),
        id: z.string().regex(PORTABLE_ID),
        name: z.string().regex(PORTABLE_NAME),
        input: object,
        providerData: object.optional(),
      }),
    ]),
  )
  .refine((content) => content.some(({ type }) => type !== 'reasoning'), 'it needs text or a call')
  .refine(isWellFormed, 'it has half of a surrogate pair');

const locus = z.discriminatedUnion('kind', [
  z.strictObject({ kind: z.literal('channel'), to: destination }),
  z.strictObject({ kind: z.literal('ask'), id: z.string() }),
  z.strictObject({ kind: z.literal('host'), channelId: z.string().optional() }),
]);

const result = z.strictObject({
  type: z.literal('tool-result'),
  id: z.string(),
  content: contentBlocks,
  isError: z.boolean(),
});

const tokens = z.number().min(0);
const usage = z.strictObject({
  inputTokens: tokens,
  outputTokens: tokens,
  cachedInputTokens: tokens.optional(),
});

const placed = z.strictObject({ position, turn: z.string(), at: instant, joins: z.boolean().optional() });

const row = z.discriminatedUnion('kind', [
  placed.extend({ kind: z.literal('write'), write, away: z.boolean().optional() }),
  placed.extend({ kind: z.literal('left-out'), lanes: z.array(z.string()), count }),
  placed.extend({ kind: z.literal('notice'), text: words.max(10_000) }),
  placed.extend({ kind: z.literal('context'), source: z.string(), content: contentBlocks }),
  placed.extend({
    kind: z.literal('response'),
    content: response,
    locus: locus.default({ kind: 'host' }),
    usage: usage.optional(),
  }),
  placed.extend({ kind: z.literal('results'), results: z.array(result).min(1) }),
]);

const said = z.strictObject({
  id: z.string().min(1),
  text: z.string(),
  at: instant,
  to: destination.optional(),
  messageId: z.string().optional(),
  outside: z.boolean().optional(),
});

const summary = z.strictObject({
  id: z.string(),
  text: z.string(),
  through: count,
  previous: z.string().optional(),
});

/** What it does not name, such as the room that one provider was found to have, is learned again. */
const window = z.object({
  from: position,
  kept: z.array(position),
  digest: z.string().optional(),
  model: z.string().optional(),
  repairs: z
    .object({
      reasoningThrough: count.optional(),
      media: z.array(z.object({ first: position, last: position, leastLength: count })).optional(),
    })
    .optional(),
  summary: summary.optional(),
  ready: z.object({ summary, urgent: z.boolean() }).optional(),
});

const branch = z.strictObject({
  name: z.string().min(1),
  parent: z.string().optional(),
  forkedAt: count.optional(),
  ranges: z.array(z.tuple([position, position])),
  consumed: count,
  answered: count,
  window,
});

/** Every line after the first. */
export const archiveLine = z.discriminatedUnion('type', [
  z.strictObject({ type: z.literal('write'), write }),
  z.strictObject({ type: z.literal('row'), row }),
  z.strictObject({ type: z.literal('said'), position, said }),
  z.strictObject({ type: z.literal('summary'), summary }),
  z.strictObject({ type: z.literal('pin'), name: z.string().min(1), text: words }),
  z.strictObject({ type: z.literal('branch'), branch }),
  z.strictObject({ type: z.literal('end'), rows: count }),
]);

export type ArchiveLine = z.infer<typeof archiveLine>;
