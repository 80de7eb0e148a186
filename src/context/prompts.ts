import { createHash } from 'node:crypto';
import { markerFor } from '../agent/agent.js';
import type { Conversation } from '../agent/conversation.js';
import { EarshotError } from '../core/errors.js';
import type { ToolDefinition } from '../core/membrane.js';
import { textTokens } from '../core/tokens.js';
import { guideFor } from './guide.js';
import { ContextWindow } from './window.js';

/** All that a conversation's requests are made from. */
export interface Prompt {
  system: string;
  tools: readonly ToolDefinition[];
  window: ContextWindow;
}

/** With less room than this, not even a short message and its answer fit. */
const LEAST_ROOM = 300;

/** What explaining the markup to a model with no native tool calls adds to the system prompt. */
const XML_GUIDE_TOKENS = 400;

/** Builds each loaded conversation's prompt once, and again only when its tools change. */
export class Prompts {
  readonly #hasChannels: boolean;
  readonly #prompts = new WeakMap<Conversation, Prompt>();

  constructor(hasChannels: boolean) {
    this.#hasChannels = hasChannels;
  }

  /** `tools` is the same array for as long as the tools are the same. */
  async of(conversation: Conversation, tools: readonly ToolDefinition[]): Promise<Prompt> {
    let prompt = this.#prompts.get(conversation);
    if (prompt?.tools !== tools) {
      prompt = await this.#build(conversation, tools);
      this.#prompts.set(conversation, prompt);
    }
    return prompt;
  }

  async #build(conversation: Conversation, tools: readonly ToolDefinition[]): Promise<Prompt> {
    const { agent, origin } = conversation;
    const { systemPrompt } = agent.config;
    const own = typeof systemPrompt === 'string' ? systemPrompt : await systemPrompt({ ...origin });
    if (typeof own !== 'string') {
      throw new EarshotError(
        'invalid-option',
        `The systemPrompt function of agent "${agent.name}" must return text.`,
      );
    }
    const system = `${own}\n\n${guideFor(agent.config, this.#hasChannels)}`.trimStart();
    const fixed = system + JSON.stringify(tools);
    const style = {
      room:
        agent.contextTokens - textTokens(fixed) - (agent.config.toolMode === 'xml' ? XML_GUIDE_TOKENS : 0),
      resultChars: agent.limits.resultChars,
      marker: markerFor(agent.config.proseRouting),
    };
    if (style.room < LEAST_ROOM) {
      const needed = agent.contextTokens - style.room + LEAST_ROOM;
      throw new EarshotError(
        'invalid-option',
        `The system prompt and tools of agent "${agent.name}" leave no room for messages. Raise its contextTokens to at least ${needed}.`,
      );
    }

    const digest = createHash('sha256').update(fixed).update(JSON.stringify(style)).digest('base64url');
    const before = conversation.window.value.digest;
    if (digest !== before) {
      conversation.window.update({ digest });
      if (before) conversation.announce('context:changed', { reason: 'configuration' });
    }
    return { system, tools, window: await ContextWindow.load(conversation, style) };
  }
}
