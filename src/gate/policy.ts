import type { RE2JS } from 're2js';
import { z } from 'zod';
import { messageOf } from '../core/errors.js';
import { lazy } from '../core/lazy.js';

const re2js = lazy<typeof import('re2js')>('re2js');

/** What a limit is counted by. */
export type PolicyKey = 'channel' | 'author' | 'server' | 'all';

/** All that is given must hold. Names and tags are globs, where `*` stands for anything; of a list, any may match. */
export interface Match {
  agent?: string | string[];
  /** `message`, `push`, or the id of a server. */
  source?: string | string[];
  /** An id, `#label` or `serverId:channelId`. */
  channel?: string | string[];
  /** An id. */
  author?: string | string[];
  /** A display name, which on most services anybody can take. */
  authorName?: string | string[];
  tagsAny?: string[];
  tagsAll?: string[];
  tagsNone?: string[];
  /** Found anywhere in the text, in any letter case. */
  text?: string | string[];
  /** An RE2 regular expression, found anywhere in the text. */
  pattern?: string;
}

export type Behavior =
  | 'always'
  | 'defer'
  | { debounce: number; maxWait?: number; key?: PolicyKey }
  | { rate_limit: { max: number; perMs: number; key?: PolicyKey } }
  | { passive_sample: { every: number; key?: PolicyKey } };

export interface Policy {
  name: string;
  match: Match;
  behavior: Behavior;
}

export const BEHAVIORS = ['always', 'defer', 'debounce', 'rate_limit', 'passive_sample'] as const;

export type BehaviorName = (typeof BEHAVIORS)[number];

/** What agents may do to their own policies. */
export interface Allowance {
  /** How many each may have. 20 by default. */
  max?: number;
  behaviors?: BehaviorName[];
  /** The longest that one may hold a wake. An hour by default. */
  maxDelayMs?: number;
  /** Whether they also apply to what is not ambient, and so can keep an agent from answering. No by default. */
  addressed?: boolean;
}

export interface GateConfig {
  /** The first that matches decides. */
  policies?: Policy[];
  /** For what no policy matches, in place of "ambient defers, all else wakes". */
  default?: 'always' | 'defer';
  /** A JSON file with more `policies`, tried after these, and a `default`. It is read again when it changes. */
  file?: string;
  agentPolicies?: Allowance;
}

const word = z.string().min(1).max(500);
const words = z.array(word).min(1).max(100);
const oneOrMore = z.union([word, words], 'expected text or a list of texts');
const ms = z.int().min(1).max(1e11);
const key = z.enum(['channel', 'author', 'server', 'all']).optional();

/** Its matching takes linear time, whoever wrote it. */
export const compilePattern = (pattern: string): RE2JS => re2js().RE2JS.compile(pattern);

const pattern = word.superRefine((source, ctx) => {
  try {
    if (compilePattern(source).programSize() > 2000) ctx.addIssue('the pattern is too large');
  } catch (error) {
    ctx.addIssue(`expected an RE2 pattern (${messageOf(error)})`);
  }
});

const match = z.strictObject({
  agent: oneOrMore.optional(),
  source: oneOrMore.optional(),
  channel: oneOrMore.optional(),
  author: oneOrMore.optional(),
  authorName: oneOrMore.optional(),
  tagsAny: words.optional(),
  tagsAll: words.optional(),
  tagsNone: words.optional(),
  text: oneOrMore.optional(),
  pattern: pattern.optional(),
});

const behavior = z.union(
  [
    z.enum(['always', 'defer']),
    z.strictObject({ debounce: ms, maxWait: ms.optional(), key }),
    z.strictObject({ rate_limit: z.strictObject({ max: z.int().min(1).max(1000), perMs: ms, key }) }),
    z.strictObject({ passive_sample: z.strictObject({ every: z.int().min(1), key }) }),
  ],
  'expected "always", "defer", { debounce: ms, maxWait?, key? }, { rate_limit: { max, perMs, key? } } or { passive_sample: { every, key? } }',
);

export const policySchema: z.ZodType<Policy> = z.strictObject({
  name: z.string().min(1).max(100),
  match,
  behavior,
});

/** A policy's counts are kept under its name. */
const policies = z.array(policySchema).superRefine((all, ctx) => {
  const names = new Set<string>();
  for (const [index, { name }] of all.entries()) {
    if (names.has(name))
      ctx.addIssue({ code: 'custom', path: [index, 'name'], message: `two policies are named "${name}"` });
    names.add(name);
  }
});

export const policySet = z.strictObject({
  policies: policies.optional(),
  default: z.enum(['always', 'defer']).optional(),
});

export type PolicySet = Pick<GateConfig, 'policies' | 'default'>;

export const gateConfig: z.ZodType<GateConfig> = policySet.extend({
  file: z.string().min(1).optional(),
  agentPolicies: z
    .strictObject({
      max: z.int().min(0).optional(),
      behaviors: z.array(z.enum(BEHAVIORS)).optional(),
      maxDelayMs: ms.optional(),
      addressed: z.boolean().optional(),
    })
    .optional(),
});
