export type { AgentConfig } from './agent/agent.js';
export type { Answer } from './agent/asks.js';
export { MAIN_CONVERSATION } from './agent/names.js';
export type { Draft } from './agent/state.js';
export { ChannelRegistry } from './channels/registry.js';
export type * from './core/before-publish.js';
export type * from './core/blocks.js';
export type { Clock } from './core/clock.js';
export type { Compaction, SummaryRequest } from './core/compaction.js';
export type { ContextRequest } from './core/context-source.js';
export { type Destination, destinationKey } from './core/destination.js';
export type { DurableState } from './core/durable-state.js';
export { EarshotError, type ErrorCode } from './core/errors.js';
export type { ApprovalRequest, EventName, FrameworkEvents, TurnOutcome } from './core/events.js';
export type { Limits, ProcessLimits } from './core/limits.js';
export type * from './core/membrane.js';
export { MembraneError } from './core/membrane.js';
export type { Row, Write } from './core/records.js';
export type * from './core/server.js';
export type * from './core/store.js';
export {
  type Sends,
  type Tool,
  type ToolContext,
  type ToolOptions,
  type ToolResult,
  tool,
} from './core/tool.js';
export type { AiSdkTool, ToolSet, Tools } from './core/tool-set.js';
export { AgentFramework } from './framework.js';
export type { GateEvent, GateVerdict } from './gate/event.js';
export {
  EventGate,
  type GateHooks,
  type GateStatus,
  type SelfWakeOptions,
  type WritePlacement,
} from './gate/event-gate.js';
export type { Allowance, Behavior, GateConfig, Match, Policy } from './gate/policy.js';
export type { AskOptions } from './intake/ask.js';
export type { StreamEvent } from './intake/stream.js';
export { type AiSdkMembraneOptions, type AiSdkModel, aiSdkMembrane } from './membrane/ai-sdk/index.js';
export { xmlToolMembrane } from './membrane/xml/index.js';
export type * from './modules/module.js';
export type { Approvals } from './operator/approvals.js';
export type { Branches, BranchInfo, ForkOptions, UndoOptions } from './operator/branches.js';
export type { DraftOptions, Drafts, ResendOptions, Resent } from './operator/drafts.js';
export type { EphemeralOptions } from './operator/ephemeral.js';
export type * from './operator/explanation.js';
export type { EraseMessageOptions, History, HistoryOptions } from './operator/history.js';
export type { HistoryItem, HistoryPage } from './operator/history-pages.js';
export type { ScheduleInfo, ScheduleOptions } from './operator/host-schedules.js';
export type { Inspection, TimelineOptions } from './operator/inspection.js';
export type * from './operator/inspection-views.js';
export type { PuppetOptions } from './operator/puppet.js';
export type { StartOptions } from './operator/supervisor.js';
export type { AgentView } from './operator/view.js';
export type { FrameworkOptions } from './options.js';
export type { ScheduleCheck } from './schedules/schedules.js';
export { memoryStore } from './store/memory.js';
export { type SqliteStoreOptions, sqliteStore } from './store/sqlite/index.js';
export { readSkipReplyWake, type SkipReplyWake, skipReplyWakeRefusal } from './wake/skip-reply-wake.js';
