import { createHash } from 'node:crypto';
import { type Agent, markerFor } from '../agent/agent.js';
import type { Conversation } from '../agent/conversation.js';
import { EarshotError } from '../core/errors.js';
import { guarded } from '../core/guarded.js';
import type { ToolDefinition } from '../core/membrane.js';
import { textTokens } from '../core/tokens.js';
import { guideFor } from './guide.js';
import type { Style } from './render.js';
import { ContextWindow } from './window.js';

/** All that a conversation's requests are made from. */
export interface Prompt {
  system: string;
  tools: readonly ToolDefinition[];
  window: ContextWindow;
}

/** The part of a prompt that is the same in all conversations with one system prompt and one list of tools. */
interface Frame {
  own: string;
  system: string;
  style: Style;
  digest: string;
}

/** With less room than this, not even a short message and its answer fit. */
export const LEAST_ROOM = 300;

/** What explaining the markup to a model with no native tool calls adds to the system prompt. */
const XML_GUIDE_TOKENS = 400;

/** Builds each loaded conversation's prompt once, and again only when its tools or its past change. */
export class Prompts {
  readonly #hasChannels: () => boolean;
  readonly #frames = new WeakMap<readonly ToolDefinition[], Map<Agent, Frame>>();
  readonly #prompts = new WeakMap<
    Conversation,
    { tools: readonly ToolDefinition[]; epoch: number; prompt: Promise<Prompt> }
  >();

  /** When `hasChannels` changes, so must the arrays of tools. */
  constructor(hasChannels: () => boolean) {
    this.#hasChannels = hasChannels;
  }

  /** `tools` is the same array for as long as the tools are the same. */
  of(conversation: Conversation, tools: readonly ToolDefinition[]): Promise<Prompt> {
    const { epoch } = conversation;
    const known = this.#prompts.get(conversation);
    if (known?.tools === tools && known.epoch === epoch) return known.prompt;
    const entry = { tools, epoch, prompt: this.#build(conversation, tools, true) };
    this.#prompts.set(conversation, entry);
    entry.prompt.catch(() => this.#prompts.get(conversation) === entry && this.#prompts.delete(conversation));
    return entry.prompt;
  }

  /** A prompt to read from, while a turn may be appending through its own. */
  preview(conversation: Conversation, tools: readonly ToolDefinition[]): Promise<Prompt> {
    return this.#build(conversation, tools, false);
  }

  async #build(
    conversation: Conversation,
    tools: readonly ToolDefinition[],
    inUse: boolean,
  ): Promise<Prompt> {
    const { agent, origin, runtime, halted } = conversation;
    const { systemPrompt } = agent.config;
    const own =
      typeof systemPrompt === 'string'
        ? systemPrompt
        : await guarded(runtime.clock, agent.limits.hookMs, halted, () => systemPrompt({ ...origin }));
    if (typeof own !== 'string') {
      throw new EarshotError(
        'invalid-option',
        `The systemPrompt function of agent "${agent.name}" must return text.`,
      );
    }
    const { system, style, digest } = this.#frameOf(agent, own, tools);
    if (inUse) noteConfiguration(conversation, digest);
    const room = Math.min(style.room, conversation.window.value.room ?? Infinity);
    return { system, tools, window: await ContextWindow.load(conversation, { ...style, room }) };
  }

  #frameOf(agent: Agent, own: string, tools: readonly ToolDefinition[]): Frame {
    const frames = this.#frames.getOrInsertComputed(tools, () => new Map());
    const known = frames.get(agent);
    if (known?.own === own) return known;
    const frame = newFrame(agent, own, tools, this.#hasChannels());
    frames.set(agent, frame);
    return frame;
  }
}

function newFrame(agent: Agent, own: string, tools: readonly ToolDefinition[], hasChannels: boolean): Frame {
  const system = `${own}\n\n${guideFor(agent.config, hasChannels)}`.trimStart();
  const fixed = system + JSON.stringify(tools);
  const style = {
    room: agent.contextTokens - textTokens(fixed) - (agent.config.toolMode === 'xml' ? XML_GUIDE_TOKENS : 0),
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
  return { own, system, style, digest };
}

function noteConfiguration(conversation: Conversation, digest: string): void {
  const { agent, window, watermarks } = conversation;
  const before = window.value;
  const model = agent.membrane.model && `${agent.membrane.model.provider} ${agent.membrane.model.id}`;
  if (digest === before.digest && model === before.model) return;
  // What one model found too long, and what it signed, means nothing to another.
  const repairs =
    model === before.model || !before.digest
      ? before.repairs
      : { ...before.repairs, reasoningThrough: watermarks.end };
  window.update({ digest, model, repairs, room: undefined });
  if (before.digest) conversation.announce('context:changed', { reason: 'configuration' });
}
