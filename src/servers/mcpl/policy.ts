import { z } from 'zod';
import { anyGlob } from '../../core/glob.js';
import { quoted } from '../../core/text.js';
import { CAPABILITIES, type Capability, matching } from './capabilities.js';

/** A capability path, where `*` stands for one segment. The long form narrows it to channels whose ids match. */
export type GrantEntry = string | { capability: string; channels: string[] };

export interface Permissions {
  /** All that the server may do or be told. Whatever is not named here is denied. */
  grants: GrantEntry[];
  /** Narrows which feature sets are on, by name, where `*` stands for any text. All that the grants cover, by default. */
  featureSets?: { enable?: string[]; disable?: string[] };
}

const patterns = z.array(z.string().min(1));

const entry = z
  .union(
    [z.string(), z.strictObject({ capability: z.string(), channels: patterns.min(1) })],
    'expected a capability, or { capability, channels } with at least one channel',
  )
  .superRefine((grant, context) => {
    const message = faultOf(grant);
    if (message) context.addIssue({ code: 'custom', message });
  });

export const permissionFields = {
  grants: z.array(entry, 'list what the server may do, such as ["tools", "pushEvents", "channels.*"]'),
  featureSets: z.strictObject({ enable: patterns.optional(), disable: patterns.optional() }).optional(),
};

const patternOf = (grant: GrantEntry) => (typeof grant === 'string' ? grant : grant.capability);

function faultOf(grant: GrantEntry): string | undefined {
  const pattern = patternOf(grant);
  const named = matching(pattern);
  if (named.length === 0) {
    const stem = pattern.split('.')[0]?.toLowerCase() ?? '';
    const near = CAPABILITIES.filter((path) => path.toLowerCase().startsWith(stem));
    const choices = near.length > 0 ? near : new Set(CAPABILITIES.map((path) => path.replace(/\..*/, '.…')));
    return `${quoted(pattern)} grants nothing ("*" is one segment, and a parent grants no child). Choose from ${[...choices].join(', ')}`;
  }
  if (typeof grant !== 'string' && !named.every((path) => path.startsWith('channels.')))
    return `${quoted(pattern)} cannot be narrowed to channels. Only "channels.…" can`;
  return undefined;
}

/** What the host is willing to grant, whatever the server asks for. */
export class Policy {
  readonly #covers = new Map<Capability, (channelId: string) => boolean>();
  readonly selects: (featureSet: string) => boolean;

  constructor({ grants, featureSets: { enable = ['*'], disable = [] } = {} }: Permissions) {
    for (const capability of CAPABILITIES) {
      const channels = grants
        .filter((grant) => matching(patternOf(grant)).includes(capability))
        .flatMap((grant) => (typeof grant === 'string' ? '*' : grant.channels));
      if (channels.length > 0) this.#covers.set(capability, anyGlob(channels));
    }
    const [enabled, disabled] = [anyGlob(enable), anyGlob(disable)];
    this.selects = (featureSet) => enabled(featureSet) && !disabled(featureSet);
  }

  allows(capability: Capability, channelId?: string): boolean {
    const covers = this.#covers.get(capability);
    return covers !== undefined && (channelId === undefined || covers(channelId));
  }
}
