import { z } from 'zod';
import type { Agents } from '../agent/agents.js';
import type { Directory } from '../agent/directory.js';
import { parseScope, scopeOf } from '../agent/names.js';
import { BRANCH_KIND, WATERMARKS_KIND } from '../agent/state.js';
import type { ChannelRegistry } from '../channels/registry.js';
import type { Runtime } from '../core/runtime.js';
import { validate } from '../core/validate.js';
import { checkConversation } from './conversation-key.js';
import { timelinePage } from './inspection-rows.js';
import { agentStatus, conversationStatus, summaryOf } from './inspection-status.js';
import type { AgentStatus, ConversationStatus, ConversationsPage, TimelinePage } from './inspection-views.js';

interface InspectionParts {
  runtime: Runtime;
  agents: Agents;
  directory: Directory;
  registry: ChannelRegistry;
}

export interface TimelineOptions {
  /** The main conversation by default. */
  conversation?: string | undefined;
  /** The last rows before this position, or with `after` the first after that one. By default the newest. */
  before?: number | undefined;
  after?: number | undefined;
  /** 100 by default. */
  limit?: number | undefined;
}

const NOT_READ = 'Nothing was read';

const limit = z.int().min(1).max(1000).default(100);
const position = z.int().min(0).optional();
const where = z.strictObject({ conversation: z.string().optional() });
const listOptions = z.strictObject({ after: z.string().optional(), limit });
const timelineOptions = where
  .extend({ before: position, after: position, limit })
  .refine(
    ({ before, after }) => before === undefined || after === undefined,
    'give before or after, not both',
  );

/** Reads what was last committed. It claims, loads and wakes no conversation, whichever process holds it. */
export class Inspection {
  readonly #parts: InspectionParts;

  constructor(parts: InspectionParts) {
    this.#parts = parts;
  }

  async agents(): Promise<AgentStatus[]> {
    const { runtime, agents, directory } = this.#parts;
    const reason = runtime.lifecycle.refusal;
    if (reason) return agents.all.map(({ name }) => ({ name, state: 'stopped', reason }));
    await runtime.peers?.catchUp();
    const working = new Set(
      [...directory.loaded()].flatMap(({ agent, running }) => (running ? [agent] : [])),
    );
    return agents.all.map((agent) => agentStatus(agent, working.has(agent), runtime.clock.now()));
  }

  /** A page of an agent's stored conversations. */
  async conversations(
    name: string,
    options: { after?: string | undefined; limit?: number | undefined } = {},
  ): Promise<ConversationsPage> {
    const { runtime, agents, directory, registry } = this.#parts;
    const agent = agents.get(name);
    const { after, limit } = validate(listOptions, options, 'invalid-input', NOT_READ);
    const scopes = await runtime.store.conversations(name, {
      after: after && scopeOf(name, after),
      limit: limit + 1,
    });
    const conversations = await Array.fromAsync(scopes.slice(0, limit), async (scope) =>
      summaryOf(
        await directory.copy(agent, parseScope(scope).conversation, [WATERMARKS_KIND, 'turn']),
        registry,
      ),
    );
    return { conversations, next: scopes.length > limit ? conversations.at(-1)?.key : undefined };
  }

  /** A conversation's turn, watermarks, wakes, drafts, timers and branches. */
  async conversation(
    agent: string,
    options: { conversation?: string | undefined } = {},
  ): Promise<ConversationStatus> {
    const { conversation } = validate(where, options, 'invalid-input', NOT_READ);
    return conversationStatus(await this.#copy(agent, conversation), this.#parts.registry);
  }

  /** A page of the current branch. It costs the same however long that is. */
  async timeline(agent: string, options: TimelineOptions = {}): Promise<TimelinePage> {
    const { conversation, ...page } = validate(timelineOptions, options, 'invalid-input', NOT_READ);
    const copy = await this.#copy(agent, conversation, [WATERMARKS_KIND, BRANCH_KIND, 'turn']);
    // Fates and usage are a store's own values, which nobody may change.
    return structuredClone(await timelinePage(copy, this.#parts.registry, page));
  }

  #copy(agent: string, key: string | undefined, kinds?: readonly string[]) {
    const { agents, directory } = this.#parts;
    return directory.copy(agents.get(agent), checkConversation(key), kinds);
  }
}
