import { z } from 'zod';
import type { AgentConfig } from '../agent/agent.js';
import type { Answer } from '../agent/asks.js';
import { brakeOn } from '../agent/brakes.js';
import type { Conversation } from '../agent/conversation.js';
import { metered } from '../agent/metered.js';
import { type Block, textOf } from '../core/blocks.js';
import { anyGlob } from '../core/glob.js';
import type { Membrane } from '../core/membrane.js';
import type { Tool, ToolResult } from '../core/tool.js';
import { validate } from '../core/validate.js';
import type { Toolbox } from '../tools/toolbox.js';
import { type PuppetOptions, puppetOptions } from './puppet.js';

export interface EphemeralOptions extends PuppetOptions {
  /** By default, the agent's own. */
  systemPrompt?: string;
  membrane?: Membrane;
  /** Narrows the tools that the agent lends it. */
  allowedTools?: string[];
}

/** Runs one `ask` of an agent that exists for nothing else, on a store that is thrown away. */
export type AskOnce = (
  agent: AgentConfig,
  tools: Tool[],
  content: string | Block[],
  signal: AbortSignal,
) => Promise<Answer>;

interface EphemeralParts {
  toolbox: Toolbox;
  askOnce: AskOnce;
  /** Runs wherever the conversation is held. The one-off agent stays with its caller, whose membrane it may use. */
  callTool(name: string, input: unknown, options: PuppetOptions): Promise<ToolResult>;
}

const ephemeralOptions = puppetOptions.extend({
  systemPrompt: z.string().optional(),
  membrane: z.custom<Membrane>().optional(),
  allowedTools: z.array(z.string()).optional(),
});

/** A one-off agent with a history of its own. It calls the tools of `conversation`'s agent as a puppet does. */
export async function runEphemeral(
  parts: EphemeralParts,
  conversation: Conversation,
  content: string | Block[],
  given: EphemeralOptions,
): Promise<Answer> {
  const {
    systemPrompt,
    membrane,
    allowedTools = ['*'],
    ...options
  } = validate(ephemeralOptions, given, 'invalid-input', 'An option of runEphemeral is wrong');
  const { agent, halted, origin } = conversation;
  const brake = brakeOn(agent, conversation.runtime.clock.now());
  if (brake) throw brake.refusal();
  const allowed = anyGlob(allowedTools);
  const tools = parts.toolbox
    .preview(conversation)
    .filter(({ name }) => allowed(name) && parts.toolbox.find(conversation, name)?.lendable)
    .map(
      (definition): Tool => ({
        ...definition,
        async run(input, { signal }) {
          const result = await parts.callTool(definition.name, input, { ...options, signal });
          if (result.isError) throw new Error(textOf(result.content));
          return result.content;
        },
      }),
    );
  const own = agent.config.systemPrompt;
  const config: AgentConfig = {
    name: agent.name,
    systemPrompt: systemPrompt ?? (typeof own === 'string' ? own : () => own({ ...origin })),
    membrane: metered(conversation.runtime, agent, membrane),
    allowedTools: tools.map(({ name }) => name),
    proseRouting: 'locus',
    compaction: false,
    contextTokens: agent.contextTokens,
    limits: { ...agent.limits, tokensPerDay: Infinity },
  };
  // A copy of a conversation that runs elsewhere is never halted.
  const signals = [halted.signal, conversation.runtime.lifecycle.stopped.signal, options.signal ?? []].flat();
  return parts.askOnce(config, tools, content, AbortSignal.any(signals));
}
