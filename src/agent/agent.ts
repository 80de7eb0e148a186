import type { Compaction } from '../core/compaction.js';
import type { Destination } from '../core/destination.js';
import { EarshotError } from '../core/errors.js';
import type { Origin } from '../core/events.js';
import { DEFAULT_LIMITS, type Limits } from '../core/limits.js';
import type { Membrane } from '../core/membrane.js';
import type { ToolContext } from '../core/tool.js';
import type { Caller } from './asks.js';
import type { Pause, SharedState } from './shared-state.js';

/** The built-in tools with which a stranger could talk an agent into not listening, or into running code. */
export const OPT_IN_TOOLS = [
  'code_execution',
  'sleep',
  'tune_out',
  'channel_open',
  'channel_close',
  'gate_status',
  'gate_policy',
] as const;

export type OptInTool = (typeof OPT_IN_TOOLS)[number];

export type ProseRouting = 'hybrid' | 'locus' | 'explicit' | 'disabled';

/** What begins a line of prose that is for a named room, where there is such a thing. */
export const markerFor = (routing: ProseRouting = 'hybrid'): string | undefined =>
  ({ hybrid: '>>>', explicit: '>>', locus: undefined, disabled: undefined })[routing];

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
  /** The tools that it may call, as globs. All by default, and `skip_reply` always. */
  allowedTools?: string[];
  enableTools?: OptInTool[];
  /** More tools of the host or of servers whose calls wait for approval: globs, or a test that is not `false`. */
  needsApproval?:
    | string[]
    | ((call: { tool: string; input: unknown }, ctx: ToolContext) => boolean | Promise<boolean>);
  proseRouting?: ProseRouting;
  /** Post each round's prose as it comes, only the last round's, or the whole turn's at its end. */
  proseDelivery?: 'live' | 'final' | 'turn-end';
  /** `'xml'` is for a model with no native tool calls. */
  toolMode?: 'native' | 'xml';
  /** The ids of people who can always end its sleep by addressing it. */
  wakeFor?: string[];
  contextTokens?: number;
  /** How old history is summarised: by the agent's model by default. With `false` it only goes out of view. */
  compaction?: Compaction | false;
  /** After this many refusals in a row, it goes on without the refused input. 2 by default. */
  autoRewind?: number | false;
  limits?: Partial<Limits>;
}

/** A name, a prompt, a model and limits, and what its conversations have in common. */
export class Agent {
  readonly name: string;
  readonly config: AgentConfig;
  readonly membrane: Membrane;
  readonly limits: Limits;
  readonly contextTokens: number;
  /** New with each run of the process and each `resume`, both of which earn a paused conversation a try. */
  boot: string;
  /** Who waits for each `ask`. It outlives a reload. An empty set means that they all gave up. */
  readonly callers = new Map<string, Set<Caller>>();
  /** The conversations whose turn a failed commit has cut, which is no fault of the turn's. */
  readonly cutByStore = new Set<string>();
  readonly shared: SharedState;

  constructor(config: AgentConfig, common: Common) {
    const membrane = config.membrane ?? common.membrane;
    if (!membrane) {
      throw new EarshotError(
        'invalid-option',
        `Agent "${config.name}" has no model. Give it, or the framework, a membrane.`,
      );
    }
    this.name = config.name;
    this.config = config;
    this.membrane = config.toolMode === 'xml' ? common.withXmlTools(membrane) : membrane;
    this.limits = { ...DEFAULT_LIMITS };
    for (const name of Object.keys(DEFAULT_LIMITS) as (keyof Limits)[]) {
      this.limits[name] = config.limits?.[name] ?? common.limits[name] ?? DEFAULT_LIMITS[name];
    }
    this.contextTokens = config.contextTokens ?? 100_000;
    this.boot = common.boot;
    this.shared = common.shared;
  }

  get pause(): Pause | undefined {
    return this.shared.get('pause', this.name, '');
  }
}

/** What the framework gives all of its agents. */
interface Common {
  membrane: Membrane | undefined;
  withXmlTools(membrane: Membrane): Membrane;
  limits: Partial<Limits>;
  boot: string;
  shared: SharedState;
}
