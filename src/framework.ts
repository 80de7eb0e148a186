import { Agent } from './agent/agent.js';
import { Agents } from './agent/agents.js';
import type { Answer } from './agent/asks.js';
import type { Conversation } from './agent/conversation.js';
import { Directory } from './agent/directory.js';
import { MAIN_CONVERSATION } from './agent/names.js';
import { Echoes } from './channels/echoes.js';
import { Outbox } from './channels/outbox.js';
import { ChannelRegistry } from './channels/registry.js';
import { Rooms } from './channels/rooms.js';
import { Servers } from './channels/servers.js';
import { Speech } from './channels/speech.js';
import { Prompts } from './context/prompts.js';
import { Activity } from './core/activity.js';
import type { Block } from './core/blocks.js';
import { Calling } from './core/calling.js';
import { systemClock } from './core/clock.js';
import { type EventName, Events, type Listener } from './core/events.js';
import { newId } from './core/ids.js';
import { Lifecycle } from './core/lifecycle.js';
import { DEFAULT_PROCESS_LIMITS } from './core/limits.js';
import type { Runtime } from './core/runtime.js';
import type { PushEvent, Receipt } from './core/server.js';
import { createGate } from './gate/create-gate.js';
import type { EventGate } from './gate/event-gate.js';
import { Addressing } from './intake/arrival.js';
import { Asking, type AskOptions } from './intake/ask.js';
import { gateHooks } from './intake/gate-hooks.js';
import { Intake } from './intake/intake.js';
import { Ports } from './intake/ports.js';
import { AskStream, type StreamEvent } from './intake/stream.js';
import { callOutsideTurn } from './operator/puppet.js';
import { Supervisor } from './operator/supervisor.js';
import { type AgentView, viewOf } from './operator/view.js';
import { checkOptions, type FrameworkOptions } from './options.js';
import { sqliteStore } from './store/sqlite/index.js';
import { defaultLogger, logEvents } from './telemetry/log.js';
import { channelList } from './tools/channel-list.js';
import { channelPublish } from './tools/channel-publish.js';
import { hostTool } from './tools/host-tool.js';
import { Sending } from './tools/sending.js';
import { skipReply } from './tools/skip-reply.js';
import { Toolbox } from './tools/toolbox.js';
import { runTurn } from './turn/run-turn.js';
import type { TurnParts } from './turn/turn.js';
import { WakeScheduler } from './wake/scheduler.js';

/** Wires the parts together. It holds no rule of its own. */
export class AgentFramework {
  /** `undefined` with `gate: false`. */
  readonly gate: EventGate | undefined;
  readonly channels: ChannelRegistry;
  readonly #runtime: Runtime;
  readonly #agents: Agents;
  readonly #directory: Directory;
  readonly #ports: Ports;
  readonly #asking: Asking;
  readonly #supervisor: Supervisor;

  /** Checks the options and opens the store. Nothing runs until `start`. */
  static async create(options: FrameworkOptions): Promise<AgentFramework> {
    checkOptions(options);
    const framework = new AgentFramework(options);
    await framework.#supervisor.open();
    return framework;
  }

  private constructor(options: FrameworkOptions) {
    const { membrane, limits = {}, storePath = '', durability } = options;
    const store = options.store ?? sqliteStore(storePath, { durability });
    const runtime: Runtime = {
      store,
      clock: options.clock ?? systemClock,
      events: new Events(logEvents(options.logger ?? defaultLogger())),
      activity: new Activity(),
      lifecycle: new Lifecycle(),
      limits: { ...DEFAULT_PROCESS_LIMITS, ...limits },
    };
    const boot = newId();
    const agents = new Agents(options.agents.map((config) => new Agent(config, { membrane, limits, boot })));
    const directory = new Directory(runtime, agents, {
      activated(conversation) {
        outbox.resume(conversation);
        conversation.changed();
      },
      changed: (conversation) => scheduler.poke(conversation),
    });

    const servers = new Servers(runtime, options.servers ?? []);
    const channels = new ChannelRegistry(store, async (name, input, as) => {
      runtime.lifecycle.assertRunning();
      const agent = agents.get(as?.agent ?? options.agents[0]?.name ?? '');
      const call = (conversation: Conversation) => callOutsideTurn(parts, conversation, name, input);
      return directory.use(agent, as?.conversation ?? MAIN_CONVERSATION, call);
    });
    const rooms = new Rooms(channels);
    const echoes = new Echoes(store);
    const outbox = new Outbox(rooms, servers, echoes, directory);
    const gate = createGate(options.gate, gateHooks(runtime, agents, directory, rooms));

    const calling = new Calling<Conversation>();
    const hasChannels = servers.all.length > 0;
    const hostTools = [...(options.tools ?? []), ...servers.all.flatMap((server) => server.tools ?? [])];
    const parts: TurnParts = {
      rooms,
      outbox,
      directory,
      speech: new Speech(rooms, servers, outbox),
      prompts: new Prompts(hasChannels),
      toolbox: new Toolbox([
        skipReply(gate),
        ...(hasChannels ? [channelList(rooms), channelPublish(new Sending(rooms, outbox))] : []),
        ...hostTools.map((tool) => hostTool(tool, calling)),
      ]),
    };
    const scheduler = new WakeScheduler((conversation, plan) => runTurn(parts, conversation, plan));
    const intake = new Intake(
      runtime,
      directory,
      channels,
      echoes,
      new Addressing(rooms, gate, runtime.events),
    );

    this.gate = gate;
    this.channels = channels;
    this.#runtime = runtime;
    this.#agents = agents;
    this.#directory = directory;
    this.#ports = new Ports(runtime, agents, rooms, echoes, intake);
    this.#asking = new Asking(runtime, agents, directory, calling);
    this.#supervisor = new Supervisor({
      runtime,
      agents,
      directory,
      servers,
      rooms,
      gate,
      portFor: (id) => this.#ports.portFor(id),
    });
  }

  /** Starts the servers, and takes up whatever the store holds that is unfinished or due. */
  start(): Promise<void> {
    return this.#supervisor.start();
  }

  /** Bounded in time, loses nothing, and can be called twice. A running turn resumes at the next start. */
  stop(): Promise<void> {
    return this.#supervisor.stop();
  }

  /** Gives the agent API input, and resolves with the prose of the turn that it starts. */
  ask(agent: string, content: string | Block[], options?: AskOptions): Promise<Answer> {
    return this.#asking.ask(agent, content, options);
  }

  /** As `ask`, with the answer as it is written. Leaving the loop early gives the `ask` up. */
  stream(agent: string, content: string | Block[], options?: AskOptions): AsyncIterableIterator<StreamEvent> {
    return new AskStream((watcher) => this.#asking.ask(agent, content, options, watcher));
  }

  /** An event from the host itself, such as a webhook. Resolves once it is durable. */
  push(agent: string, event: PushEvent): Promise<Receipt> {
    return this.#ports.push(agent, event);
  }

  /** Resolves once no turn is live, no wake is due and no post is in flight. It waits for no future timer. */
  runUntilIdle(): Promise<void> {
    return this.#runtime.activity.idle();
  }

  /** Returns a function that stops listening. */
  on<Name extends EventName>(event: Name, listener: Listener<Name>): () => void {
    return this.#runtime.events.on(event, listener);
  }

  async getAgent(name: string, conversation: string = MAIN_CONVERSATION): Promise<AgentView> {
    return viewOf(this.#directory, this.#agents.get(name), conversation);
  }
}
