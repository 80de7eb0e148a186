import type { Destination } from '../core/destination.js';
import { EarshotError } from '../core/errors.js';
import type { Origin } from '../core/events.js';
import { DEFAULT_LIMITS, type Limits } from '../core/limits.js';
import type { Membrane } from '../core/membrane.js';
import type { Caller } from './asks.js';

export interface AgentConfig {
  name: string;
  /** A function is called each time that a conversation is loaded. Keep its answer steady for the prompt cache. */
  systemPrompt: string | ((conversation: Origin) => string | Promise<string>);
  membrane?: Membrane;
  /** Which channels share a history. By default public ones do, and each private one has its own. */
  scope?: 'rooms' | 'channel' | 'shared';
  /** `'all'` lets a private conversation list and post to every channel. */
  reach?: 'own' | 'all';
  /** The channels that it hears. All by default. */
  channels?: string[];
  /** Where plain text goes in a turn that no channel or caller started. */
  home?: string | Destination;
  contextTokens?: number;
  limits?: Partial<Limits>;
}

/** Failures have stopped the turns of an agent or a conversation, but for a try now and then. */
export interface Pause {
  reason: string;
  triedAt: number;
}

/** A name, a prompt, a model and limits, and what its conversations have in common. */
export class Agent {
  readonly name: string;
  readonly config: AgentConfig;
  readonly membrane: Membrane;
  readonly limits: Limits;
  readonly contextTokens: number;
  /** Tells this run of the process from earlier ones. */
  readonly boot: string;
  /** Who waits for each `ask`. It outlives a reload. An empty set means that they all gave up. */
  readonly callers = new Map<string, Set<Caller>>();
  pause: Pause | undefined;

  constructor(config: AgentConfig, shared: { membrane?: Membrane; limits: Partial<Limits>; boot: string }) {
    const membrane = config.membrane ?? shared.membrane;
    if (!membrane) {
      throw new EarshotError(
        'invalid-option',
        `Agent "${config.name}" has no model. Give it, or the framework, a membrane.`,
      );
    }
    this.name = config.name;
    this.config = config;
    this.membrane = membrane;
    this.limits = { ...DEFAULT_LIMITS, ...shared.limits, ...config.limits };
    this.contextTokens = config.contextTokens ?? 100_000;
    this.boot = shared.boot;
  }
}
