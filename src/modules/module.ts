import type { Block } from '../core/blocks.js';
import type { Clock } from '../core/clock.js';
import type { GatherContext } from '../core/context-source.js';
import type { DurableState } from '../core/durable-state.js';
import type { FrameworkEvents } from '../core/events.js';
import type { Receipt } from '../core/server.js';
import type { Tools } from '../core/tool-set.js';

/** A piece of the host that brings tools, context or events of its own. */
export interface Module {
  readonly name: string;
  readonly tools?: Tools;
  start?(ctx: ModuleContext): void | Promise<void>;
  stop?(): void | Promise<void>;
  /** Asked at the start of each turn. */
  gatherContext?: GatherContext;
  /** Gets the prose of turns that speak to the host. */
  onAgentSpeech?(speech: FrameworkEvents['speech']): void | Promise<void>;
  /** Sees each event given to `framework.pushEvent`. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a handler that returns nothing must fit
  onProcess?(event: ModuleEvent): EventResponse | void | Promise<EventResponse | void>;
}

export interface ModuleEvent {
  type: string;
  /** `'console'` or `'api'` makes its wake plain. */
  source?: string;
  metadata?: { channelId?: string; [more: string]: unknown };
  /** A repeat with the same id adds nothing. Modules still see it. */
  eventId?: string;
  [more: string]: unknown;
}

export interface EventResponse {
  /** Every agent hears these, in its main conversation. */
  addMessages?: { participant: string; content: string | Block[]; metadata?: { channelId?: string } }[];
  /** Wakes every agent, or those named. */
  requestInference?: boolean | string[];
}

export interface ModuleContext {
  readonly state: DurableState;
  readonly clock: Clock;
  pushEvent(event: ModuleEvent): Promise<Receipt>;
}
