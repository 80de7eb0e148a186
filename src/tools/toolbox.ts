import type { Conversation } from '../agent/conversation.js';
import { EarshotError, messageOf } from '../core/errors.js';
import { anyGlob } from '../core/glob.js';
import type { ToolDefinition } from '../core/membrane.js';
import { quoted } from '../core/text.js';
import { PORTABLE_NAME } from '../core/tool.js';
import { type Call, type Outcome, type Runnable, refused } from './call.js';
import { SKIP_REPLY } from './skip-reply.js';

/** The tools of one framework, and the one way to call them. */
export class Toolbox {
  readonly #tools = new Map<string, Runnable>();
  /** The tools that each server has set while running. */
  readonly #byServer = new Map<string, readonly Runnable[]>();
  /** The built-in tools that give way to those which a server declares. */
  readonly #replaceable: readonly Runnable[];
  /** By server. */
  readonly #declared = new Map<string, readonly string[]>();
  /** Each list that has been offered, by its names, so that conversations with the same tools share one. */
  readonly #lists = new Map<string, readonly ToolDefinition[]>();
  #offers = new WeakMap<Conversation, readonly ToolDefinition[]>();

  constructor(tools: readonly Runnable[]) {
    this.#replaceable = tools.filter(({ replaceable }) => replaceable);
    for (const tool of tools) {
      if (tool.serverId !== undefined)
        this.#byServer.set(tool.serverId, [...(this.#byServer.get(tool.serverId) ?? []), tool]);
      const { name } = tool.definition;
      if (this.#tools.has(name)) {
        throw new EarshotError(
          'invalid-option',
          `Two tools are named "${name}", counting the built-in ones. Rename one.`,
        );
      }
      this.#tools.set(name, tool);
    }
  }

  /** Replaces a server's tools, and returns what is wrong with each that is left out. Built-in ones give way to `declared`. */
  replace(serverId: string, tools: readonly Runnable[], declared?: readonly string[]): string[] {
    if (declared) this.#declared.set(serverId, declared);
    const displaced = new Set([...this.#declared.values()].flat());
    const before = this.#byServer.get(serverId) ?? [];
    for (const { definition } of before) this.#tools.delete(definition.name);
    for (const name of displaced) if (this.#tools.get(name)?.replaceable) this.#tools.delete(name);
    const problems: string[] = [];
    const after = tools.filter((tool) => {
      const { name } = tool.definition;
      const problem = this.#tools.has(name) ? 'another tool has that name' : malformed(tool.definition);
      if (problem) problems.push(`its tool ${quoted(String(name))} is left out, because ${problem}`);
      else this.#tools.set(name, tool);
      return !problem;
    });
    this.#byServer.set(serverId, after);
    for (const tool of this.#replaceable)
      if (!displaced.has(tool.definition.name)) this.#tools.getOrInsert(tool.definition.name, tool);
    const bytes = (list: readonly Runnable[]) => JSON.stringify(list.map(({ definition }) => definition));
    if (bytes(after) !== bytes(before)) this.forgetOffers();
    return problems;
  }

  /** Has each conversation's tools, and so its prompt, worked out again. */
  forgetOffers(): void {
    this.#offers = new WeakMap();
    this.#lists.clear();
  }

  /** The same array for as long as the tools are the same, in an order that does not depend on who registered first. */
  offeredTo(conversation: Conversation): readonly ToolDefinition[] {
    return this.#offers.getOrInsertComputed(conversation, () => this.preview(conversation));
  }

  /** The same, not kept. A host can ask during the start, while every channel still counts as private. */
  preview(conversation: Conversation): readonly ToolDefinition[] {
    const names = [...this.#tools.keys()].filter((name) => this.find(conversation, name));
    return this.#lists.getOrInsertComputed(names.join(), () =>
      names.sort().flatMap((name) => this.#tools.get(name)?.definition ?? []),
    );
  }

  /** The tool, if this conversation may call it. */
  find(conversation: Conversation, name: string): Runnable | undefined {
    const tool = this.#tools.get(name);
    const { allowedTools } = conversation.agent.config;
    const allowed = !allowedTools || name === SKIP_REPLY || anyGlob(allowedTools)(name);
    return allowed && tool?.offered?.(conversation) !== false ? tool : undefined;
  }

  /** Never throws. A tool that needs no waiting has its outcome at once, within its round's commit. */
  callTool(call: Call): Outcome | Promise<Outcome | undefined> {
    const { conversation, id: callId, key, name } = call;
    const tool = this.find(conversation, name);
    const turn = call.reading?.turn;
    const parent = call.script && key.slice(0, key.lastIndexOf('.'));
    const finished = (outcome: Outcome | undefined) => {
      if (outcome)
        conversation.emit('tool:finished', {
          callId,
          tool: name,
          key,
          turn,
          parent,
          isError: outcome.isError,
        });
      else conversation.emit('tool:cut', { callId, tool: name, key, turn, parent });
      return outcome;
    };
    const failed = (error: unknown) =>
      refused(
        error instanceof EarshotError && error.code === 'invalid-input'
          ? error.message
          : `${name} failed: ${messageOf(error)}`,
      );
    conversation.emit('tool:started', { callId, tool: name, key, turn, parent, known: tool !== undefined });
    if (call.cancel.reason) return Promise.resolve(finished(undefined));
    let outcome: ReturnType<Runnable['run']>;
    try {
      outcome = tool?.run(call) ?? refused(`You have no tool named ${quoted(name)}, so nothing was run.`);
    } catch (error) {
      outcome = failed(error);
    }
    if (outcome instanceof Promise)
      return conversation.runtime.activity.during(outcome.catch(failed).then(finished));
    finished(outcome);
    return outcome;
  }
}

function malformed({ name, description, inputSchema }: ToolDefinition): string | undefined {
  if (typeof name !== 'string' || !PORTABLE_NAME.test(name)) return 'providers reject that name';
  if (typeof description !== 'string') return 'it has no description';
  return Reflect.get(Object(inputSchema), 'type') === 'object'
    ? undefined
    : 'its input schema is not that of an object';
}
