import type { Message } from './blocks.js';
import type { Origin } from './events.js';

/** How the older part of a conversation is made short. When that happens, and where the cut is, is the runtime's. */
export interface Compaction {
  /** Resolves with one text that stands for `previous` and `messages` together. A throw or blank text changes nothing. */
  summarize(request: SummaryRequest): Promise<string>;
}

export interface SummaryRequest extends Origin {
  /** The summary of all that came before `messages`. */
  previous: string | undefined;
  /** Whole rounds, as the model saw them. */
  messages: readonly Message[];
  /** A longer summary is cut. */
  maxTokens: number;
  signal: AbortSignal;
  /** Asks the agent's own model, with the purpose `summary`. */
  complete(system: string, text: string): Promise<string>;
}
