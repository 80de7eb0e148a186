import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import { EarshotError, failure, messageOf } from '../core/errors.js';
import { asZod } from '../core/schema.js';
import { quoted } from '../core/text.js';
import { type Tool, type ToolContext, tool } from '../core/tool.js';
import {
  type AiSdkCall,
  type AiSdkSchema,
  type AiSdkTool,
  isToolSet,
  type Method,
  type ToolSet,
} from '../core/tool-set.js';
import { describeIssues, validate } from '../core/validate.js';
import { fromModelOutput } from './ai-sdk-output.js';

type Verdict = 'not-applicable' | 'approved' | 'denied' | 'user-approval';
type Status = Verdict | { type: Verdict; reason?: string | undefined } | undefined;
type Judge<Args extends unknown[]> = Method<Args, Status | PromiseLike<Status>>;

interface OneCall {
  toolCallId: string;
  messages: unknown[];
  toolContext: unknown;
  runtimeContext: unknown;
}

interface AnyCall {
  toolCall: { type: 'tool-call'; toolCallId: string; toolName: string; input: unknown };
  tools: ToolSet | undefined;
  toolsContext: unknown;
  runtimeContext: unknown;
  messages: unknown[];
}

/** What the AI SDK takes beside `tools`, under the same names. */
export interface AiSdkToolsOptions {
  toolApproval?: Judge<[call: AnyCall]> | Record<string, Status | Judge<[input: unknown, call: OneCall]>>;
  /** By tool. One that has none gets the `context` of the write that started the turn. */
  toolsContext?: Record<string, unknown>;
}

/** Converts tools written for the AI SDK. A framework does so itself with a `ToolSet` that needs no options. */
export function aiSdkTools(set: ToolSet, options: AiSdkToolsOptions = {}): Tool[] {
  if (!isToolSet(set))
    throw new EarshotError('invalid-option', 'aiSdkTools takes a record of AI SDK tools, by name.');
  // A misspelt name would leave the tool that was meant without its approval.
  const byTool = z.partialRecord(z.enum(Object.keys(set)), z.unknown());
  const known = z.strictObject({
    toolApproval: z
      .preprocess((given) => (typeof given === 'function' ? {} : given), byTool.optional())
      .optional(),
    toolsContext: byTool.optional(),
  });
  validate(known, options, 'invalid-option', 'An option of aiSdkTools is wrong');
  return Object.entries(set).map(([name, given]) => convert(name, given, set, options));
}

function convert(name: string, given: AiSdkTool, set: ToolSet, options: AiSdkToolsOptions): Tool {
  const { toolApproval, toolsContext = {} } = options;
  const fixed = own(toolsContext, name);
  const { description, input, jsonSchema, contextSchema } = read(name, given, fixed);
  const rule = typeof toolApproval === 'function' ? undefined : own(toolApproval ?? {}, name);

  async function callOf({ callId, signal, context }: ToolContext): Promise<AiSdkCall> {
    const { data, error } = await contextSchema.safeParseAsync(fixed ?? context);
    if (error)
      throw new Error(`the host gave it a wrong context, so it was not run: ${describeIssues(error)}`);
    return { toolCallId: callId, messages: [], abortSignal: signal, context: data };
  }

  async function judge(input: unknown, ctx: ToolContext): Promise<Status> {
    const call = await callOf(ctx);
    const { toolCallId, messages } = call;
    const shared = { messages, runtimeContext: ctx.context };
    if (typeof toolApproval === 'function') {
      const toolCall = { type: 'tool-call' as const, toolCallId, toolName: name, input };
      return toolApproval({ ...shared, toolCall, tools: set, toolsContext });
    }
    if (typeof rule === 'function') return rule(input, { ...shared, toolCallId, toolContext: call.context });
    const { needsApproval: check } = given;
    return (
      rule ?? ((typeof check === 'function' ? await check(input, call) : check) ? 'user-approval' : undefined)
    );
  }

  const judged = typeof toolApproval === 'function' || rule || given.needsApproval;
  return tool({
    name,
    description,
    input,
    jsonSchema,
    idempotent: given.replay === 'safe',
    needsApproval: judged ? async (input, ctx) => waits(await judge(input, ctx)) : undefined,
    async run(input, ctx) {
      const call = await callOf(ctx);
      await given.onInputStart?.(call);
      await given.onInputAvailable?.({ ...call, input });
      ctx.signal.throwIfAborted();
      const output = await lastOf(given.execute?.(input, call), ctx.signal);
      if (!given.toModelOutput) return output ?? null;
      return fromModelOutput(await given.toModelOutput({ toolCallId: ctx.callId, input, output }));
    },
  });
}

/** What must be known of a tool before any call. */
function read(name: string, given: AiSdkTool, context: unknown) {
  try {
    if (given.type === 'provider') throw new Error('only its provider can define or run it. Leave it out');
    if ('run' in given) throw new Error('it was made with earshot. Put it in a list: tools: [mine, toolSet]');
    if (typeof given.execute !== 'function')
      throw new Error('it has no execute, and every call is run by the host. Give it one');
    const { description = '', inputSchema = z.object({}), contextSchema = z.unknown() } = given;
    return {
      ...standard(inputSchema),
      description: typeof description === 'function' ? description({ context }) : description,
      contextSchema: asZod(standard(contextSchema).input),
    };
  } catch (cause) {
    throw failure('invalid-option', `The AI SDK tool ${quoted(name)} cannot be used`, cause);
  }
}

function standard(schema: AiSdkSchema): { input: StandardSchemaV1; jsonSchema?: object } {
  if ('~standard' in schema) return { input: schema };
  const { jsonSchema, validate: check } = typeof schema === 'function' ? schema() : schema;
  if (!jsonSchema)
    throw new Error("its schema is of no known kind. Wrap a JSON Schema in the AI SDK's jsonSchema()");
  if ('then' in jsonSchema && typeof jsonSchema.then === 'function')
    throw new Error('its JSON Schema is a promise. Await that, and give jsonSchema() the result');
  const input = z.unknown().transform(async (value, ctx) => {
    const result = (await check?.(value)) ?? { success: true, value };
    if (result.success) return result.value;
    ctx.addIssue(messageOf(result.error));
    return z.NEVER;
  });
  return { input, jsonSchema };
}

/** A status that is not known asks the host, which is the safe side. */
function waits(status: Status): boolean {
  const { type, reason } = typeof status === 'object' ? status : { type: status, reason: undefined };
  if (type === 'denied')
    throw new Error(`the host denied the call, so it was not run${reason ? `: ${reason}` : ''}`);
  return type !== undefined && type !== 'approved' && type !== 'not-applicable';
}

/** A generator's earlier values are progress for a screen, and its last is the result. */
async function lastOf(result: unknown, signal: AbortSignal): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(result))) return result;
  let last: unknown;
  for await (last of Object(result)) signal.throwIfAborted();
  return last;
}

const own = <T>(record: Record<string, T>, name: string): T | undefined =>
  Object.hasOwn(record, name) ? record[name] : undefined;
