import type { Block } from './blocks.js';
import type { Destination } from './destination.js';
import type { Origin } from './events.js';

export interface ContextRequest extends Origin {
  turn: string;
  /** Absent where the turn speaks to the host. */
  locus: Destination | undefined;
  /** The text of the newest write that the turn begins by reading. A server gets a private one only if it is its own. */
  message: string | undefined;
  signal: AbortSignal;
}

/** What an agent should know at the start of a turn. It is stored as a row, and only when it changes. */
export type GatherContext = (request: ContextRequest) => Gathered | Promise<Gathered>;

export type Gathered = string | Block[] | undefined | null;

export interface ContextSource {
  name: string;
  /** Absent for a module, which is the host's own code. */
  serverId?: string;
  gather: GatherContext;
}
