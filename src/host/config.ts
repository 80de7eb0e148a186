import type { AgentFramework } from '../framework.js';
import type { FrameworkOptions } from '../options.js';

export { membraneFromEnv } from './config-model.js';

export interface RunningHost {
  /** Aborts when the host begins to stop. */
  signal: AbortSignal;
  /** Stops the host, as Ctrl-C does. */
  stop(): void;
}

export interface HostConfig extends FrameworkOptions {
  /** Called by `earshot run` once the framework has started. If it throws, the host stops. */
  onStart?(framework: AgentFramework, host: RunningHost): unknown;
  /** Called by `earshot run` and `earshot chat` once the framework has stopped, or has failed to open. */
  onStop?(): unknown;
}

/** What a config module exports by default. */
export type ConfigExport = HostConfig | (() => HostConfig | Promise<HostConfig>);

/** Gives the default export of a config module its type. */
export function defineConfig(config: HostConfig): HostConfig;
export function defineConfig(config: ConfigExport): ConfigExport;
export function defineConfig(config: ConfigExport): ConfigExport {
  return config;
}
