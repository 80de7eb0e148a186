import { Agent } from './agent/agent.js';
import { Agents } from './agent/agents.js';
import type { Conversation } from './agent/conversation.js';
import { Directory } from './agent/directory.js';
import { SharedState } from './agent/shared-state.js';
import { Echoes } from './channels/echoes.js';
import { Outbox } from './channels/outbox.js';
import { type CallOutsideTurn, ChannelRegistry } from './channels/registry.js';
import { Rooms } from './channels/rooms.js';
import { expectToolEchoes } from './channels/sent-for-other.js';
import { type PortFor, Servers } from './channels/servers.js';
import { SharedServers } from './channels/shared-servers.js';
import { Speech } from './channels/speech.js';
import { Typing } from './channels/typing.js';
import { Renders } from './coalescer/renders.js';
import { Compactor } from './context/compactor.js';
import { Prompts } from './context/prompts.js';
import { Activity } from './core/activity.js';
import { Calling } from './core/calling.js';
import { Calls } from './core/calls.js';
import { systemClock } from './core/clock.js';
import { Events } from './core/events.js';
import { newId } from './core/ids.js';
import { Lifecycle } from './core/lifecycle.js';
import { DEFAULT_PROCESS_LIMITS } from './core/limits.js';
import { Peers } from './core/peers.js';
import type { Runtime } from './core/runtime.js';
import { Slots } from './core/slots.js';
import type { Tool } from './core/tool.js';
import { createGate } from './gate/create-gate.js';
import { Addressing } from './intake/arrival.js';
import { Asking } from './intake/ask.js';
import { askAnywhere } from './intake/ask-anywhere.js';
import { Coalescing } from './intake/coalescing.js';
import { gateHooks } from './intake/gate-hooks.js';
import { Intake } from './intake/intake.js';
import { moduleResponses } from './intake/module-responses.js';
import { readNews } from './intake/news.js';
import { Ports } from './intake/ports.js';
import { serverPort } from './intake/server-port.js';
import { xmlToolMembrane } from './membrane/xml/index.js';
import { Modules } from './modules/modules.js';
import { holdChanged } from './operator/controls.js';
import { HostSchedules } from './operator/host-schedules.js';
import { Supervisor } from './operator/supervisor.js';
import type { FrameworkOptions } from './options.js';
import { Schedules } from './schedules/schedules.js';
import { Scripts } from './scripts/scripts.js';
import { sqliteStore } from './store/sqlite/index.js';
import { defaultLogger, logEvents } from './telemetry/log.js';
import { catalogue, hostTools } from './tools/catalogue.js';
import { Toolbox } from './tools/toolbox.js';
import { runTurn } from './turn/run-turn.js';
import type { TurnParts } from './turn/turn.js';
import { WakeScheduler } from './wake/scheduler.js';

export type Parts = ReturnType<typeof wire>;

/** Builds the parts of one framework, lowest level first. The few calls upward are passed down as functions. */
export function wire(options: FrameworkOptions, callOutsideTurn: CallOutsideTurn) {
  const { membrane, limits = {}, storePath = '', durability } = options;
  const store = options.store ?? sqliteStore(storePath, { durability });
  const clock = options.clock ?? systemClock;
  const logger = options.logger ?? defaultLogger();
  const peers = store.cluster && new Peers(store.cluster);
  const runtime: Runtime = {
    store,
    peers,
    calls: peers && new Calls(store, peers),
    clock,
    events: new Events(logEvents(logger)),
    activity: new Activity(),
    lifecycle: new Lifecycle(),
    limits: { ...DEFAULT_PROCESS_LIMITS, ...limits },
    slots: new Slots(limits.requestsInFlight ?? DEFAULT_PROCESS_LIMITS.requestsInFlight, (origin) =>
      runtime.events.emit('limit:reached', { ...origin, limit: 'requestsInFlight' }),
    ),
  };

  const shared = new SharedState(store, peers);
  const common = { membrane, limits, shared, boot: newId(), withXmlTools: xmlToolMembrane };
  const agents = new Agents(options.agents.map((config) => new Agent(config, common)));
  const directory: Directory = new Directory(runtime, agents, {
    activated(conversation) {
      scripts.resume(conversation);
      outbox.resume(conversation);
      conversation.changed();
    },
    changed: (conversation) => scheduler.poke(conversation),
    news: readNews,
    scheduleDue: (conversation, timer) => void conversation.spawn(() => schedules.fire(conversation, timer)),
  });
  shared.onHoldChanged = (agent, kind) => holdChanged(directory, agents.find(agent), kind);

  const registry = new ChannelRegistry(store, callOutsideTurn, peers);
  const rooms = new Rooms(registry);
  const echoes = new Echoes(store);
  const setTools = (serverId: string, tools: readonly Tool[], declared?: readonly string[]): string[] =>
    toolbox.replace(serverId, hostTools(toolParts, tools, serverId), declared);
  const { calls } = runtime;
  const servers: Servers =
    peers && calls
      ? new SharedServers(runtime, options.servers ?? [], {
          peers,
          calls,
          registry,
          echoes,
          onSent: expectToolEchoes(agents, rooms, echoes),
          offerTools: setTools,
          onHasChannels: () => toolbox.forgetOffers(),
        })
      : new Servers(runtime, options.servers ?? []);
  const outbox = new Outbox(rooms, servers, echoes, directory, options.beforePublish);
  const gate = createGate(options.gate, gateHooks({ runtime, agents, directory, rooms, shared }));
  const schedules = new Schedules(options.checks);
  const scripts = new Scripts(runtime, (conversation, key) => outbox.forget(conversation, key));
  const scheduler = new WakeScheduler(directory, (conversation, plan) =>
    runTurn(turnParts, conversation, plan),
  );

  const intake = new Intake({ runtime, directory, registry, echoes });
  const addressing = new Addressing(rooms, gate, runtime.events);
  const coalescing = new Coalescing(agents, addressing, intake);
  const modules = new Modules(runtime, options.modules ?? [], moduleResponses(clock, agents, rooms, intake));
  const calling = new Calling<Conversation>();
  const ownTools = [options, ...modules.all].flatMap(({ tools }) => tools ?? []);
  const toolParts = {
    agents,
    directory,
    rooms,
    servers,
    outbox,
    schedules,
    gate,
    calling,
    scripts,
    toolbox: () => toolbox,
  };
  const toolbox: Toolbox = new Toolbox(catalogue(toolParts, ownTools));
  const prompts = new Prompts(() => servers.hasChannels);
  const compactor = new Compactor();
  const moduleSources = modules.contextSources;
  const turnParts: TurnParts = {
    rooms,
    outbox,
    directory,
    toolbox,
    speech: new Speech(rooms, servers, outbox),
    typing: new Typing(clock, servers),
    prompts,
    compactor,
    renders: new Renders((id) => servers.get(id), coalescing),
    get contextSources() {
      return [...moduleSources, ...servers.contextSources];
    },
  };

  const ports = new Ports({ runtime, agents, registry, echoes, intake, addressing, coalescing });
  const portFor: PortFor = (serverId, fence) =>
    serverPort({ runtime, agents, rooms, ports, setTools }, serverId, fence);
  return {
    runtime,
    logger,
    agents,
    directory,
    registry,
    gate,
    outbox,
    toolbox,
    scripts,
    prompts,
    compactor,
    calling,
    modules,
    ports,
    ask: askAnywhere(runtime, new Asking(runtime, agents, directory, calling)),
    hostSchedules: new HostSchedules(runtime, directory, rooms, schedules),
    supervisor: new Supervisor({
      runtime,
      agents,
      shared,
      directory,
      servers,
      modules,
      rooms,
      gate,
      portFor,
    }),
  };
}
