import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Tool } from './tool.js';

/** What `tools` can be, on a framework or a module. */
export type Tools = ToolSet | readonly (Tool | ToolSet)[];

/** Tools written for the AI SDK, by name. */
export type ToolSet = Readonly<Record<string, AiSdkTool>>;

/** What is read of an AI SDK tool. Its functions are declared as methods, so that typed ones fit. */
export interface AiSdkTool {
  type?: string | undefined;
  description?: string | Method<[options: { context: unknown }], string> | undefined;
  inputSchema: AiSdkSchema;
  contextSchema?: AiSdkSchema | undefined;
  replay?: string | undefined;
  needsApproval?: boolean | Method<[input: unknown, options: AiSdkCall], unknown> | undefined;
  onInputStart?(options: AiSdkCall): unknown;
  onInputAvailable?(options: AiSdkCall & { input: unknown }): unknown;
  execute?(input: unknown, options: AiSdkCall): unknown;
  toModelOutput?(options: { toolCallId: string; input: unknown; output: unknown }): unknown;
}

export type Method<Args extends unknown[], Result> = { call(...args: Args): Result }['call'];

export interface AiSdkCall {
  toolCallId: string;
  messages: unknown[];
  abortSignal?: AbortSignal | undefined;
  context: unknown;
}

export type AiSdkSchema = StandardSchemaV1 | OwnSchema | (() => OwnSchema);

/** What the AI SDK's `jsonSchema()` and `zodSchema()` make. */
export interface OwnSchema {
  readonly jsonSchema: object;
  readonly validate?: ((value: unknown) => Checked | PromiseLike<Checked>) | undefined;
}

type Checked = { success: true; value: unknown } | { success: false; error: Error };

/** A plain record of objects. A promise of one, which has no fields either, must not pass for an empty set. */
export function isToolSet(value: unknown): value is ToolSet {
  if (typeof value !== 'object' || value === null) return false;
  const plain = [Object.prototype, null].includes(Object.getPrototypeOf(value));
  return plain && Object.values(value).every((each) => typeof each === 'object' && each !== null);
}
