import { z } from 'zod';
import { validate } from '../../core/validate.js';
import { type ConnectionLimits, limitFields } from '../mcp/connection.js';
import { choiceFields, type ToolChoices } from '../mcp/tools.js';
import { commandFields, type Endpoint, remoteFields } from '../mcp/transports.js';
import { matching } from './capabilities.js';
import { resolveEndpoint } from './endpoint.js';
import type { Impact } from './grant.js';
import type { InferenceOptions } from './inference.js';
import { type Permissions, Policy, permissionFields } from './policy.js';

interface OwnOptions {
  id: string;
  /** Needed with a grant of `inferenceRequest`. */
  inference?: InferenceOptions;
  /** Ids of channels that are private though the server does not say so. `*` stands for any text. */
  privateChannels?: string[];
  /** Among several processes, whether only one connects. By default so, unless its only grants are `tools`, `modelInfo`, `inferenceLifecycle` and context hooks. */
  exclusive?: boolean;
  /** How long a turn waits for the server's context hook. 5 s by default. */
  hookMs?: number;
  /** Names who is behind the endpoint, so that its events stay its own when it moves. The URL or command by default. */
  identity?: string;
  /** Told once for each change of the server's manifest that matters. By default that is an `error` event. */
  onManifestChange?(impacts: Impact[]): void;
}

export type McplServerOptions = OwnOptions & Endpoint & Permissions & ToolChoices & ConnectionLimits;

const shared = {
  id: z.string().min(1),
  inference: z
    .strictObject({
      tokensPerDay: z.int().min(1),
      maxOutputTokens: z.int().min(1).optional(),
      agent: z.string().optional(),
    })
    .optional(),
  privateChannels: z.array(z.string().min(1)).optional(),
  exclusive: z.boolean().optional(),
  hookMs: z.number().positive().optional(),
  identity: z.string().min(1).optional(),
  onManifestChange: z
    .custom<(impacts: Impact[]) => void>((value) => typeof value === 'function', 'expected a function')
    .optional(),
  ...permissionFields,
  ...choiceFields,
  ...limitFields,
};

const url = z
  .string()
  .transform((given, context) => {
    const resolved = resolveEndpoint(given);
    if ('url' in resolved) return resolved.url;
    context.addIssue(resolved.fault);
    return z.NEVER;
  })
  .pipe(remoteFields.url);

const local = z.strictObject({ ...shared, ...commandFields });
const remote = z.strictObject({ ...shared, ...remoteFields, url });

export function readOptions(given: McplServerOptions): McplServerOptions {
  const schema: z.ZodType<McplServerOptions> = 'url' in Object(given) ? remote : local;
  return validate(schema, given, 'invalid-option', 'mcplServer takes an id, grants, and a command or a url');
}

/** Refuses grants that could never be used, which are more likely a slip than a wish. */
export function readPolicy(given: Permissions, { id, inference }: McplServerOptions): Policy {
  const usable = z
    .strictObject(permissionFields)
    .transform((permissions) => new Policy(permissions))
    .refine(
      (policy) =>
        policy.allows('channels.register') || !matching('channels.*').some((each) => policy.allows(each)),
      'without channels.register it has no channel for its other channel grants. Grant that too',
    )
    .refine(
      (policy) => policy.allows('inferenceRequest') || !policy.allows('inferenceRequest.streaming'),
      'inferenceRequest.streaming needs inferenceRequest. Grant that too',
    )
    .refine(
      (policy) => inference !== undefined || !policy.allows('inferenceRequest'),
      'inferenceRequest spends your tokens, so it needs a budget. Set inference: { tokensPerDay }',
    );
  return validate(usable, given, 'invalid-option', `The grants of server "${id}" were not applied`);
}
