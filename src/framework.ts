import type { Answer } from './agent/asks.js';
import type { Conversation } from './agent/conversation.js';
import { MAIN_CONVERSATION } from './agent/names.js';
import type { ChannelRegistry } from './channels/registry.js';
import type { Block } from './core/blocks.js';
import type { EventName, Listener } from './core/events.js';
import { newId } from './core/ids.js';
import type { PushEvent, Receipt } from './core/server.js';
import type { ToolResult } from './core/tool.js';
import type { EventGate } from './gate/event-gate.js';
import type { AskOptions } from './intake/ask.js';
import { AskStream, type StreamEvent } from './intake/stream.js';
import type { ModuleEvent } from './modules/module.js';
import { Approvals } from './operator/approvals.js';
import { Branches } from './operator/branches.js';
import { abortTurn, endSleep, pauseAgent, resumeAgent } from './operator/controls.js';
import { checkConversation } from './operator/conversation-key.js';
import { Drafts } from './operator/drafts.js';
import { type AskOnce, type EphemeralOptions, runEphemeral } from './operator/ephemeral.js';
import { explain } from './operator/explain.js';
import type { ExplainOptions, Explanation } from './operator/explanation.js';
import { forward } from './operator/forwarding.js';
import { History } from './operator/history.js';
import type { ScheduleInfo, ScheduleOptions } from './operator/host-schedules.js';
import { Inspection } from './operator/inspection.js';
import { compactNow, pin, unpin } from './operator/memory.js';
import { callOutsideTurn, type PuppetOptions } from './operator/puppet.js';
import { StoreReader } from './operator/stored.js';
import type { StartOptions } from './operator/supervisor.js';
import { type AgentView, viewOf } from './operator/view.js';
import { checkOptions, type FrameworkOptions } from './options.js';
import { memoryStore } from './store/memory.js';
import { type Parts, wire } from './wiring.js';

/** What a host holds. Its methods delegate, and it has no rule of its own. */
export class AgentFramework {
  /** `undefined` with `gate: false`. */
  readonly gate: EventGate | undefined;
  readonly channels: ChannelRegistry;
  readonly branches: Branches;
  readonly history: History;
  readonly approvals: Approvals;
  readonly drafts: Drafts;
  readonly inspect: Inspection;
  readonly #parts: Parts;
  #stopped: Promise<void> | undefined;

  /** Checks the options and opens the store. Nothing runs until `start`. */
  static async create(options: FrameworkOptions): Promise<AgentFramework> {
    checkOptions(options);
    const framework = new AgentFramework(options);
    await framework.#parts.supervisor.open();
    return framework;
  }

  private constructor(options: FrameworkOptions) {
    const first = options.agents[0]?.name ?? '';
    this.#parts = wire(options, (name, input, as) =>
      this.executeToolCall(as?.agent ?? first, name, input, { conversation: as?.conversation }),
    );
    this.gate = this.#parts.gate;
    this.channels = this.#parts.registry;
    this.branches = new Branches(this.#parts);
    this.history = new History(this.#parts);
    this.approvals = new Approvals(this.#parts);
    this.drafts = new Drafts(this.#parts);
    this.inspect = new Inspection(this.#parts);

    const { runtime } = this.#parts;
    forward<AgentFramework>(
      runtime,
      this,
      {
        repeatable: ['schedule', 'unschedule', 'pin', 'unpin', 'compact', 'resume', 'wake'],
        once: ['executeToolCall'],
        urgent: ['abort', 'pause'],
      },
      'framework',
    );
    forward(runtime, this.branches, { repeatable: ['switch'], once: ['fork', 'undo'] }, 'branches');
    forward(runtime, this.history, { repeatable: ['eraseMessage'], once: ['eraseConversation'] }, 'history');
    forward(runtime, this.approvals, { repeatable: ['list'], once: ['approve', 'deny'] }, 'approvals');
    forward(runtime, this.drafts, { repeatable: [], once: ['resend', 'discard'] }, 'drafts');
  }

  /** Starts the servers and modules, and takes up whatever the store holds that is unfinished or due. */
  start(options?: StartOptions): Promise<void> {
    return this.#parts.supervisor.start(options);
  }

  /** Bounded in time, loses nothing, and can be called twice. A running turn resumes at the next start. */
  stop(): Promise<void> {
    const { supervisor, runtime } = this.#parts;
    this.#stopped ??= supervisor.stop().finally(() => runtime.events.emit('stopped', {}));
    return this.#stopped;
  }

  /** Gives the agent API input, and resolves with the prose of the turn that it starts. */
  ask(agent: string, content: string | Block[], options?: AskOptions): Promise<Answer> {
    return this.#parts.ask(agent, content, options);
  }

  /** As `ask`, with the answer as it is written. Leaving the loop early gives the `ask` up. */
  stream(agent: string, content: string | Block[], options?: AskOptions): AsyncIterableIterator<StreamEvent> {
    return new AskStream((watcher) => this.#parts.ask(agent, content, options, watcher));
  }

  /** An event from the host itself, such as a webhook. Resolves once it is durable. */
  push(agent: string, event: PushEvent): Promise<Receipt> {
    return this.#parts.ports.push(agent, event);
  }

  /** Shows an event to every module. Resolves once what they make of it is durable. */
  pushEvent(event: ModuleEvent): Promise<Receipt> {
    return this.#parts.modules.dispatch(event);
  }

  /** Sets a schedule, or replaces the host's schedule of that name. */
  async schedule(agent: string, options: ScheduleOptions): Promise<void> {
    return this.#parts.hostSchedules.declare(this.#parts.agents.get(agent), options);
  }

  /** Resolves with whether the host had such a schedule running. */
  async unschedule(agent: string, name: string): Promise<boolean> {
    return this.#parts.hostSchedules.cancel(this.#parts.agents.get(agent), name);
  }

  /** A conversation's schedules: the host's and the agent's own. */
  async schedules(agent: string, conversation: string = MAIN_CONVERSATION): Promise<ScheduleInfo[]> {
    return this.#parts.hostSchedules.list(this.#parts.agents.get(agent), conversation);
  }

  /** Calls a tool as the agent, under its permissions and outside any turn. The model never learns of it. */
  executeToolCall(
    agent: string,
    name: string,
    input?: unknown,
    options: PuppetOptions = {},
  ): Promise<ToolResult> {
    return this.#within(agent, options.conversation, (conversation) =>
      callOutsideTurn(this.#parts, conversation, name, input, options),
    );
  }

  /** Runs a one-off agent with the model and tools of `agent`, and a history of its own that is not kept. */
  async runEphemeral(
    agent: string,
    content: string | Block[],
    options: EphemeralOptions = {},
  ): Promise<Answer> {
    const { runtime, directory, agents, toolbox } = this.#parts;
    const parts = { toolbox, askOnce: this.#askOnce, callTool: this.executeToolCall.bind(this, agent) };
    runtime.lifecycle.assertRunning();
    return directory.read(agents.get(agent), checkConversation(options.conversation), (conversation) =>
      runEphemeral(parts, conversation, content, options),
    );
  }

  /** Ends a conversation's running turn with the outcome `aborted`. Resolves with whether there was one. */
  async abort(agent: string, conversation: string = MAIN_CONVERSATION): Promise<boolean> {
    return abortTurn(this.#parts, this.#parts.agents.get(agent), conversation);
  }

  /** Sets a note that every request of a conversation shows, whatever is summarised or goes out of view. */
  pin(agent: string, name: string, text: string, conversation?: string): Promise<void> {
    return this.#change(agent, conversation, (loaded) => pin(loaded, name, text));
  }

  /** Resolves with whether there was such a note. */
  unpin(agent: string, name: string, conversation?: string): Promise<boolean> {
    return this.#change(agent, conversation, (loaded) => unpin(loaded, name));
  }

  /** Summarises a conversation now, for its next request. Resolves with whether there was anything to summarise. */
  compact(agent: string, conversation?: string): Promise<boolean> {
    return this.#within(agent, conversation, (loaded) => compactNow(this.#parts, loaded));
  }

  /** Stops an agent's requests until `resume`, across restarts too. Its messages and wakes are kept. */
  async pause(agent: string): Promise<void> {
    this.#parts.runtime.lifecycle.assertRunning();
    return pauseAgent(this.#parts.directory, this.#parts.agents.get(agent));
  }

  /** Lifts a pause, whether an operator or failures caused it. */
  async resume(agent: string): Promise<void> {
    this.#parts.runtime.lifecycle.assertRunning();
    return resumeAgent(this.#parts.directory, this.#parts.agents.get(agent));
  }

  /** Ends an agent's sleep. */
  async wake(agent: string): Promise<void> {
    this.#parts.runtime.lifecycle.assertRunning();
    return endSleep(this.#parts.directory, this.#parts.agents.get(agent));
  }

  /** Why the agent answered a message, or why not. It reads only the store, so any process can ask at any time. */
  async explain(agent: string, message: ExplainOptions): Promise<Explanation> {
    const { runtime, agents } = this.#parts;
    return explain(new StoreReader(runtime.store, runtime.clock), agents.get(agent).name, message);
  }

  /** Resolves once no turn is live, no wake is due and no post is in flight. It waits for no future timer. */
  runUntilIdle(): Promise<void> {
    return this.#parts.runtime.activity.idle();
  }

  /** Returns a function that stops listening. */
  on<Name extends EventName>(event: Name, listener: Listener<Name>): () => void {
    return this.#parts.runtime.events.on(event, listener);
  }

  async getAgent(name: string, conversation: string = MAIN_CONVERSATION): Promise<AgentView> {
    return viewOf(this.#parts.directory, this.#parts.agents.get(name), conversation);
  }

  async #within<T>(
    agent: string,
    key: string | undefined,
    work: (conversation: Conversation) => Promise<T>,
  ): Promise<T> {
    const { runtime, directory, agents } = this.#parts;
    runtime.lifecycle.assertRunning();
    return directory.use(agents.get(agent), checkConversation(key), work);
  }

  async #change<T>(
    agent: string,
    key: string | undefined,
    change: (conversation: Conversation) => T,
  ): Promise<T> {
    const { runtime, directory, agents } = this.#parts;
    runtime.lifecycle.assertRunning();
    return directory.change(agents.get(agent), checkConversation(key), change);
  }

  readonly #askOnce: AskOnce = async (agent, tools, content, signal) => {
    const { runtime, logger } = this.#parts;
    const inner = await AgentFramework.create({
      store: memoryStore(),
      agents: [agent],
      tools,
      gate: false,
      clock: runtime.clock,
      logger,
    });
    inner.on('request:finished', (event) => runtime.events.emit('request:finished', event));
    try {
      await inner.start();
      // A key of its own, so that a membrane does not take it for the agent's main conversation.
      return await inner.ask(agent.name, content, { signal, conversation: `ephemeral:${newId()}` });
    } finally {
      await inner.stop();
    }
  };
}
