import type { Block } from './blocks.js';
import type { Origin } from './events.js';

export interface ContextRequest extends Origin {
  signal: AbortSignal;
}

/** What an agent should know at the start of a turn. It is stored as a row, and only when it changes. */
export type GatherContext = (request: ContextRequest) => Gathered | Promise<Gathered>;

export type Gathered = string | Block[] | undefined | null;

export interface ContextSource {
  name: string;
  gather: GatherContext;
}
