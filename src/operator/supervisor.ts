import type { Agents } from '../agent/agents.js';
import type { Directory } from '../agent/directory.js';
import type { SharedState } from '../agent/shared-state.js';
import { repeatOpenings } from '../channels/openings.js';
import type { Rooms } from '../channels/rooms.js';
import type { PortFor, Servers } from '../channels/servers.js';
import { Cancel } from '../core/cancel.js';
import { after, systemClock } from '../core/clock.js';
import { EarshotError, failure } from '../core/errors.js';
import type { Runtime } from '../core/runtime.js';
import { quoted } from '../core/text.js';
import type { EventGate } from '../gate/event-gate.js';
import type { Modules } from '../modules/modules.js';
import { keepLimits } from './stored.js';

interface Supervised {
  runtime: Runtime;
  agents: Agents;
  shared: SharedState;
  directory: Directory;
  modules: Modules;
  servers: Servers;
  rooms: Rooms;
  gate: EventGate | undefined;
  portFor: PortFor;
}

export interface StartOptions {
  /** With `false`, only conversations that this process uses are run. All else waits in the store for another host. */
  dueWork?: boolean;
}

/** Opens, starts and stops the parts of a framework in the right order. */
export class Supervisor {
  readonly #parts: Supervised;
  #starting: Promise<void> | undefined;
  #stopping: Promise<void> | undefined;

  constructor(parts: Supervised) {
    this.#parts = parts;
  }

  async open(): Promise<void> {
    const { runtime, agents, shared, servers, gate } = this.#parts;
    let opened = false;
    try {
      await runtime.store.open();
      opened = true;
      await shared.load();
      for (const agent of agents.all) keepLimits(agent);
      await servers.open();
      gate?.open();
      await shared.commit();
    } catch (error) {
      gate?.dispose();
      if (opened) await runtime.store.close();
      throw error;
    }
  }

  async start({ dueWork = true }: StartOptions = {}): Promise<void> {
    if (this.#stopping)
      throw new EarshotError(
        'not-running',
        'A framework that has stopped cannot start again. Create a new one on the same store.',
      );
    this.#starting ??= this.#start(dueWork);
    await this.#starting;
  }

  stop(): Promise<void> {
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  /** Servers come first, so that resumed turns and posts find their channels. What they send meanwhile is kept. */
  async #start(dueWork: boolean): Promise<void> {
    const { runtime, directory, servers, modules, rooms, portFor } = this.#parts;
    runtime.lifecycle.start();
    await servers.start(portFor);
    if (!runtime.lifecycle.stopped.reason) await modules.start();
    if (runtime.lifecycle.stopped.reason) return;
    await rooms.registry.settle();
    this.#reportUnknownChannels();
    repeatOpenings(this.#parts);
    runtime.calls?.start();
    await servers.serve();
    await directory.start(dueWork);
  }

  async #stop(): Promise<void> {
    const { runtime, shared, directory, servers, modules, gate } = this.#parts;
    runtime.lifecycle.stop();
    runtime.calls?.stop();
    directory.stop();
    await this.#bounded(Promise.all([runtime.activity.idle(), servers.served()]));
    await this.#bounded(Promise.all([modules.stop(), servers.stop()]));
    try {
      gate?.dispose();
    } catch (cause) {
      runtime.events.emit('error', { error: failure('gate-failed', 'The gate was not disposed of', cause) });
    }
    await this.#bounded(Promise.allSettled([directory.close(), shared.commit()]));
    if (runtime.calls) await this.#bounded(runtime.calls.flush());
    runtime.calls?.close();
    servers.abandon();
    await runtime.store.close();
  }

  /** A shutdown's deadline holds in real time too, since a host's clock may be standing still. */
  async #bounded(work: Promise<unknown>): Promise<void> {
    const { clock, limits } = this.#parts.runtime;
    const deadline = new Cancel();
    const timers = [clock, systemClock].map((each) =>
      after(each, limits.stopMs, () => deadline.cancel(new Error('Out of time.'))),
    );
    await deadline.race(work);
    for (const stopTimer of timers) stopTimer();
  }

  /** It is only reported, since a server may register its channels later. */
  #reportUnknownChannels(): void {
    const { runtime, agents, rooms } = this.#parts;
    for (const { name: agent, config } of agents.all) {
      const { home, channels = [] } = config;
      const problems = channels
        .filter((name) => rooms.registry.match(name).length === 0)
        .map((name) => `no server has registered ${quoted(name)}, one of its channels`);
      const homes = typeof home === 'string' ? rooms.registry.match(home).length : 1;
      if (homes === 0)
        problems.push(
          `no server has registered its home ${quoted(String(home))}, so it speaks to the host instead`,
        );
      if (homes > 1)
        problems.push(
          `its home ${quoted(String(home))} names several channels, so it speaks to the host instead. Use serverId:channelId`,
        );
      for (const problem of problems) {
        runtime.events.emit('error', {
          agent,
          error: new EarshotError('invalid-option', `Agent "${agent}": ${problem}.`),
        });
      }
    }
  }
}
