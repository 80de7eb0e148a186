import type { Message, ReasoningBlock, ToolCallBlock } from './blocks.js';

/** A model. Rounds, retries and tools are the runtime's, so they work the same with every provider. */
export interface Membrane {
  /** What servers are told when they ask. */
  readonly model?: { id: string; provider: string } | undefined;
  /** One request, one stream. A failed request is an iterator that throws. */
  stream(request: MembraneRequest): AsyncIterable<MembraneEvent>;
}

export interface ToolDefinition {
  name: string;
  description: string;
  inputSchema: object;
}

/** A message or tool list that was in one request is the same, unchanged object in the next. */
export interface MembraneRequest {
  agent: string;
  conversation: string;
  system: string;
  messages: readonly Message[];
  tools: readonly ToolDefinition[];
  signal: AbortSignal;
  purpose: 'turn' | 'summary' | 'server';
  /** Lowers the membrane's own limit for this request. */
  maxOutputTokens?: number | undefined;
}

export interface Usage {
  /** All input tokens, cached or not. */
  inputTokens: number;
  outputTokens: number;
  cachedInputTokens?: number;
}

export type FinishReason = 'stop' | 'tool-calls' | 'length' | 'refusal';

/** One whole block of reasoning, sent when it is complete, so that it comes with its signature. */
export type ReasoningEvent = ReasoningBlock;

export type MembraneEvent =
  | { type: 'text'; text: string }
  | ToolCallBlock
  | ReasoningEvent
  | { type: 'finish'; reason: FinishReason; usage?: Usage };

/** What the runtime reads on any error that a membrane throws. An error with none of it fails the turn. */
export interface FailureMarks {
  /** The same request may work later: an overload, a rate limit, a dropped connection. */
  retryable?: boolean;
  /** The provider's `retry-after`. */
  retryAfterMs?: number;
  /** No request will work until a person acts: a bad key, no credit. It pauses the agent. */
  permanent?: boolean;
  /** What in the request the provider objects to. Without it, the error's words are searched for that. */
  objection?: Objection;
}

/** The request is too long, holds reasoning or a signature that is stale, or holds an attachment that is refused. */
export type Objection = 'too-long' | 'reasoning' | 'media';

export class MembraneError extends Error implements FailureMarks {
  override readonly name = 'MembraneError';
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;
  readonly permanent: boolean;
  readonly objection: Objection | undefined;

  constructor(message: string, options: FailureMarks & ErrorOptions = {}) {
    super(message, options);
    this.retryable = options.retryable ?? false;
    this.retryAfterMs = options.retryAfterMs;
    this.permanent = options.permanent ?? false;
    this.objection = options.objection;
  }
}

export function marksOf(error: unknown): FailureMarks {
  return typeof error === 'object' && error !== null ? error : {};
}
