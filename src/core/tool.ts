import type { StandardSchemaV1 } from '@standard-schema/spec';
import { z } from 'zod';
import type { ContentBlock } from './blocks.js';
import type { Destination } from './destination.js';
import { EarshotError, failure } from './errors.js';
import type { ToolDefinition } from './membrane.js';
import { asZod, toJsonSchema } from './schema.js';
import type { Author } from './server.js';

export interface ToolContext {
  /** Aborts when the call times out, the turn is aborted or the framework stops. */
  readonly signal: AbortSignal;
  readonly callId: string;
  readonly agent: string;
  readonly conversation: string;
  /** Absent where the turn speaks to the host. */
  readonly locus: Destination | undefined;
  /** The authors of all non-ambient writes that started this turn or were heard in it. */
  readonly askedBy: readonly Author[];
  /** The host's JSON on the oldest write that started this turn and has any. */
  readonly context: unknown;
}

export interface ToolOptions<Input> {
  name: string;
  description: string;
  /** Any Standard Schema of an object, such as zod's. Left out, the tool takes no input. */
  input?: StandardSchemaV1<unknown, Input>;
  /** What the model is told of the input, in place of what `input` says of itself. It checks nothing. */
  jsonSchema?: object;
  /** Returns a string, content blocks or any JSON value. What it throws becomes an error result. */
  run(input: Input, ctx: ToolContext): unknown;
  /** Asked before each call. Anything but `true` refuses it. */
  allow?(ctx: ToolContext): boolean | Promise<boolean>;
  /** Unless this is or returns `false`, a call waits for the host's approval. `allow` is asked before and after. */
  needsApproval?: boolean | NeedsApproval<Input>;
  /** Running it twice does no harm, so a call that a restart cut is run again. */
  idempotent?: boolean;
  /** Makes it a send tool: what it sends counts as an answer, as a post does. */
  sends?: Sends<Input>;
}

/** Declared as a method, so that a tool with a typed input still counts as a `Tool`. */
type NeedsApproval<Input> = { check(input: Input, ctx: ToolContext): boolean | Promise<boolean> }['check'];

type SentTo = string | { channelId: string; threadId?: string; messageId?: string } | undefined | null;

export interface Sends<Input> {
  text(input: Input): string | Promise<string>;
  /** The id of a channel of the tool's own server, or nothing. `result` is absent if the call failed. */
  channel(input: Input, result: unknown): SentTo | Promise<SentTo>;
}

export interface Tool<Input = unknown> extends Omit<ToolOptions<Input>, 'jsonSchema'>, ToolDefinition {
  input?: z.ZodType<Input>;
}

/** The tool names that every provider accepts. */
export const PORTABLE_NAME = /^[a-zA-Z_][\w-]{0,63}$/;

/** The tool call ids that every provider accepts. */
export const PORTABLE_ID = /^[\w-]{1,40}$/;

/** The name that a membrane gives a call which it could not read. No tool can have it. */
export const UNREADABLE_CALL = 'unreadable call';

export function tool<Input = Record<string, never>>(options: ToolOptions<Input>): Tool<Input> {
  const { input, jsonSchema, ...rest } = options;
  const { name } = rest;
  if (typeof name !== 'string' || !PORTABLE_NAME.test(name)) {
    throw new EarshotError(
      'invalid-option',
      `Providers reject the tool name ${JSON.stringify(name)}. Use up to 64 letters, digits, "_" and "-", starting with a letter.`,
    );
  }
  if (input !== undefined && typeof input?.['~standard']?.validate !== 'function') {
    throw new EarshotError(
      'invalid-option',
      `The input of tool "${name}" is not a Standard Schema, such as z.object({ … }). Give a JSON Schema as jsonSchema.`,
    );
  }
  const inputSchema = jsonSchemaOf(name, input ?? z.object({}), jsonSchema);
  return { ...rest, input: input && asZod(input), inputSchema };
}

export function jsonSchemaOf(name: string, input: StandardSchemaV1, given?: object): object {
  try {
    const { $schema: _, ...schema }: Record<string, unknown> = { ...(given ?? toJsonSchema(input)) };
    if (schema.type !== 'object')
      throw new Error('providers take only an object. Wrap it in one, such as z.object({ … })');
    return schema;
  } catch (cause) {
    throw failure('invalid-option', `The input of tool "${name}" cannot be described to a model`, cause);
  }
}

/** What a call came to. */
export interface ToolResult {
  /** What the model reads. */
  content: readonly ContentBlock[];
  isError: boolean;
  /** The same for a program, where a built-in tool has more to say than text. */
  data?: unknown;
}
