import type { Logger } from 'pino';
import { z } from 'zod';
import { type AgentConfig, OPT_IN_TOOLS } from './agent/agent.js';
import type { BeforePublish } from './core/before-publish.js';
import type { Clock } from './core/clock.js';
import { DEFAULT_LIMITS, DEFAULT_PROCESS_LIMITS, type Limits, type ProcessLimits } from './core/limits.js';
import type { Membrane } from './core/membrane.js';
import type { ChannelServer } from './core/server.js';
import type { Store } from './core/store.js';
import { PORTABLE_NAME } from './core/tool.js';
import { isToolSet, type Tools } from './core/tool-set.js';
import { validate } from './core/validate.js';
import type { GateOption } from './gate/create-gate.js';
import { gateConfig } from './gate/policy.js';
import type { Module } from './modules/module.js';
import type { ScheduleCheck } from './schedules/schedules.js';

export interface FrameworkOptions {
  /** A folder for a SQLite store. Give this or `store`. */
  storePath?: string;
  store?: Store;
  /** With `storePath`. A commit survives the death of the process; `'power-loss'` also waits for the disk. */
  durability?: 'process' | 'power-loss';
  /** The model of each agent that names none of its own. */
  membrane?: Membrane;
  agents: AgentConfig[];
  /** Tools made with `tool()`, an AI SDK `ToolSet`, or a list of both. */
  tools?: Tools;
  modules?: readonly Module[];
  /** Cheap tests that schedules can name, so that the model is woken only if there is something to do. */
  checks?: Record<string, ScheduleCheck>;
  servers?: readonly ChannelServer[];
  /** Policies, or a subclass of `EventGate`. With `false`, all but its own messages wake an agent. */
  gate?: GateOption;
  /** Sees all text before it goes to a channel, and can pass, change or hold it. */
  beforePublish?: BeforePublish;
  limits?: Partial<Limits & ProcessLimits>;
  clock?: Clock;
  logger?: Logger;
}

const isFunction = (value: unknown) => typeof value === 'function';

/** An object of the host's, known by its methods. */
const having = (methods: string[], expected: string) =>
  z.custom(
    (value) => methods.every((method) => isFunction(Reflect.get(Object(value), method))),
    `expected ${expected}`,
  );

const limitsOf = (defaults: object) =>
  z.strictObject(
    Object.fromEntries(
      Object.keys(defaults).map((name) => {
        // Doing something no more times is a choice. Having no time or room for it is a mistake.
        const least = /Retries$|^bounces$|^corrections$|^schedules$|^idle/.test(name) ? 0 : 1;
        const limit = z.int().min(least);
        return [
          name,
          (name === 'tokensPerDay'
            ? z.union([z.literal(Infinity), limit], 'expected a number of tokens')
            : limit
          ).exactOptional(),
        ];
      }),
    ),
  );

const distinctBy = <Key extends string>(key: Key) =>
  z.superRefine((items: Record<Key, string>[], ctx) => {
    const twice = items.find((item, index) => items.findIndex((other) => other[key] === item[key]) !== index);
    if (twice) ctx.addIssue(`two have the ${key} "${twice[key]}". Give each its own`);
  });

const membrane = having(['stream'], 'a Membrane. Wrap an AI SDK model in aiSdkMembrane(model)');

const callable = z.custom(isFunction, 'expected a function');

const name = z.string().min(1);

const tool = z.object({
  name: z
    .string('expected text. An AI SDK tool gets its name from a record: { weather }')
    .regex(PORTABLE_NAME, 'providers take up to 64 letters, digits, "_" and "-"'),
  description: z.string(),
  inputSchema: z.looseObject({}, 'expected a JSON Schema. Make the tool with tool({ … })'),
  run: callable,
  needsApproval: z.union([z.boolean(), callable], 'expected true, false or a function').optional(),
  sends: z.object({ text: callable, channel: callable }).optional(),
});

/** Lets a `ToolSet` pass, whose tools are checked as they are converted. */
const orToolSet = (schema: z.ZodType) =>
  z.unknown().superRefine((given, ctx) => {
    if (given instanceof Promise) ctx.addIssue('expected tools, and got a promise. Await it');
    else if (!isToolSet(given))
      for (const { path, message } of schema.safeParse(given).error?.issues ?? [])
        ctx.addIssue({ code: 'custom', path, message });
  });

const tools = orToolSet(z.array(orToolSet(tool)));

const hook = callable.optional();

const moduleHooks = { start: hook, stop: hook, gatherContext: hook, onAgentSpeech: hook, onProcess: hook };

export const agentName = z
  .string()
  .regex(/^[^/\p{Cc}]{1,100}$/u, 'expected up to 100 characters, with no "/"');

const agent = z.strictObject({
  name: agentName,
  systemPrompt: z.custom(
    (value) => typeof value === 'string' || isFunction(value),
    'expected text or a function',
  ),
  membrane: membrane.optional(),
  scope: z.enum(['rooms', 'channel', 'shared']).optional(),
  reach: z.enum(['own', 'all']).optional(),
  channels: z.array(name).optional(),
  home: z
    .union(
      [name, z.strictObject({ serverId: name, channelId: name, threadId: name.optional() })],
      'expected the name of a channel, or a Destination',
    )
    .optional(),
  allowedTools: z.array(name).optional(),
  needsApproval: z.union([z.array(name), callable], 'expected the names of tools, or a function').optional(),
  enableTools: z.array(z.enum(OPT_IN_TOOLS)).optional(),
  proseRouting: z.enum(['hybrid', 'locus', 'explicit', 'disabled']).optional(),
  proseDelivery: z.enum(['live', 'final', 'turn-end']).optional(),
  toolMode: z.enum(['native', 'xml']).optional(),
  wakeFor: z.array(name).optional(),
  compaction: z
    .union(
      [z.literal(false), having(['summarize'], 'false, or an object with summarize')],
      'expected false, or an object with summarize',
    )
    .optional(),
  autoRewind: z
    .union([z.literal(false), z.int().min(1)], 'expected false, or a number of refusals')
    .optional(),
  contextTokens: z.int().min(1).optional(),
  limits: limitsOf(DEFAULT_LIMITS).optional(),
});

const options = z
  .strictObject({
    storePath: name.optional(),
    store: having(['open', 'commit'], 'a Store, such as memoryStore()').optional(),
    durability: z.enum(['process', 'power-loss']).optional(),
    membrane: membrane.optional(),
    agents: z.array(agent).min(1).check(distinctBy('name')),
    tools: tools.optional(),
    modules: z
      .array(z.object({ name, tools: tools.optional(), ...moduleHooks }))
      .check(distinctBy('name'))
      .optional(),
    beforePublish: callable.optional(),
    checks: z.record(name, callable).optional(),
    servers: z
      .array(
        z.object({
          id: name,
          start: callable,
          publish: callable,
          tools: z.array(tool).optional(),
        }),
      )
      .check(distinctBy('id'))
      .optional(),
    gate: z
      .preprocess((gate) => (gate === false || isFunction(gate) ? undefined : gate), gateConfig.optional())
      .optional(),
    limits: limitsOf({ ...DEFAULT_LIMITS, ...DEFAULT_PROCESS_LIMITS }).optional(),
    clock: having(['now', 'after'], 'a Clock, with now and after').optional(),
    logger: having(['isLevelEnabled', 'warn'], 'a pino logger').optional(),
  })
  .superRefine(({ storePath, store, durability }, ctx) => {
    if ((storePath === undefined) === (store === undefined)) {
      ctx.addIssue('give exactly one of storePath (a folder) and store (such as memoryStore())');
    }
    if (store && durability) ctx.addIssue('durability goes with storePath, and a store has its own options');
  });

export function checkOptions(given: FrameworkOptions): void {
  validate(options, given, 'invalid-option', 'The framework was not created, because an option is wrong');
}
