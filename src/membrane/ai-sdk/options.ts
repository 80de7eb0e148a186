import { z } from 'zod';
import { EarshotError } from '../../core/errors.js';
import { type AiSdkModel, speaksResponses } from './model.js';

export interface AiSdkMembraneOptions {
  maxOutputTokens?: number | undefined;
  temperature?: number | undefined;
  topP?: number | undefined;
  topK?: number | undefined;
  presencePenalty?: number | undefined;
  frequencyPenalty?: number | undefined;
  stopSequences?: readonly string[] | undefined;
  seed?: number | undefined;
  /** Settings by provider name, such as `{ anthropic: { thinking: { type: 'adaptive' } } }`. */
  providerOptions?: Record<string, Record<string, unknown>> | undefined;
  /** Added to every HTTP request. */
  headers?: Record<string, string | undefined> | undefined;
  /** Anthropic's cache markers: `true` (the default) caches for five minutes, `'1h'` for an hour. */
  cache?: boolean | '1h' | undefined;
  /** What the model can take as an attachment. Default: JPEG, PNG, GIF, WebP and PDF. */
  mediaTypes?: readonly string[] | undefined;
}

const schema = z.strictObject({
  maxOutputTokens: z.int().positive().optional(),
  temperature: z.number().nonnegative().optional(),
  topP: z.number().min(0).max(1).optional(),
  topK: z.int().optional(),
  presencePenalty: z.number().optional(),
  frequencyPenalty: z.number().optional(),
  stopSequences: z.array(z.string()).optional(),
  seed: z.int().optional(),
  providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())).default({}),
  headers: z.record(z.string(), z.string().optional()).optional(),
  cache: z.literal([true, false, '1h']).default(true),
  mediaTypes: z
    .array(z.string().toLowerCase())
    .default(['image/jpeg', 'image/png', 'image/gif', 'image/webp', 'application/pdf']),
});

export function readOptions(model: AiSdkModel, options: AiSdkMembraneOptions) {
  const parsed = schema.safeParse(options);
  if (!parsed.success) {
    const known = Object.keys(schema.shape).join(', ');
    throw new EarshotError(
      'invalid-option',
      `aiSdkMembrane was given wrong options:\n${z.prettifyError(parsed.error)}\nIt takes ${known}.`,
    );
  }
  const { cache, mediaTypes, ...settings } = parsed.data;
  const { openai, azure, anthropic } = settings.providerOptions;
  if (speaksResponses(model)) {
    // What OpenAI stores expires, and a history does not. Unstored, reasoning comes back encrypted for us to keep.
    settings.providerOptions = {
      ...settings.providerOptions,
      openai: { store: false, ...openai },
      ...(azure && { azure: { store: false, ...azure } }),
    };
  }
  // The host's own marker would be a fifth.
  return { settings, mediaTypes, cache: anthropic?.cacheControl ? false : cache };
}
