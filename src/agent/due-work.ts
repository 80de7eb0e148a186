import { Alarm } from '../core/clock.js';
import type { Cluster } from '../core/cluster.js';
import { failure } from '../core/errors.js';
import { backOff } from '../core/limits.js';
import type { Runtime } from '../core/runtime.js';
import type { Fence } from '../core/store.js';
import type { Agent } from './agent.js';
import type { Agents } from './agents.js';
import { parseScope } from './names.js';
import type { Workload } from './workload.js';

type Load = (agent: Agent, key: string, fence?: Fence) => Promise<void>;

const SAME_TROUBLE_MS = 2 * 60_000;

/** Finds the conversations that are not loaded and have something due, and has them loaded. */
export class DueWork {
  readonly #runtime: Runtime;
  readonly #agents: Agents;
  readonly #workload: Workload;
  readonly #load: Load;
  readonly #alarm: Alarm;
  #running = false;
  #trouble = { count: 0, at: 0 };
  #taking: Promise<void> | undefined;
  /** There may be work that the last take left or did not see. */
  #more = false;

  constructor(runtime: Runtime, agents: Agents, workload: Workload, load: Load) {
    this.#runtime = runtime;
    this.#agents = agents;
    this.#workload = workload;
    this.#load = load;
    this.#alarm = new Alarm(runtime.clock, () => void this.look());
    runtime.peers?.on('due', () => this.#hinted());
    runtime.peers?.on('beat', (recovered) => {
      if (recovered) this.#trouble = { count: 0, at: 0 };
      this.#hinted();
    });
  }

  start(): Promise<void> {
    this.#running = true;
    return this.look();
  }

  stop(): void {
    this.#running = false;
    this.#alarm.set(Infinity);
  }

  /** Never rejects. */
  async look(): Promise<void> {
    const { peers, activity } = this.#runtime;
    if (!this.#running) return;
    this.#more = true;
    if (!peers) return activity.during(this.#loadAll());
    this.#taking ??= activity.during(this.#takeSome(peers.cluster));
    return this.#taking;
  }

  roomMade(): void {
    if (this.#more) this.#hinted();
  }

  ringAt(at: number): void {
    if (this.#running) this.#alarm.setNoLaterThan(at);
  }

  /** Backs off while the store keeps failing. Failures that come before the retry count as one. */
  retryLater(): void {
    const now = this.#runtime.clock.now();
    const { count, at } = this.#trouble;
    if (!this.#backsOff(now)) {
      // A retry may pay for a slow request before it fails again, and that is still the same trouble.
      const next = now - at > Math.max(backOff(count + 1), SAME_TROUBLE_MS) ? 1 : count + 1;
      this.#trouble = { count: next, at: now + backOff(next) };
    }
    this.ringAt(this.#trouble.at);
  }

  /** A retry that is further off than its back-off was planned before the clock was set back. */
  #backsOff(now: number): boolean {
    const { count, at } = this.#trouble;
    return now < at && at - now <= backOff(count);
  }

  #hinted(): void {
    if (this.#backsOff(this.#runtime.clock.now())) this.ringAt(this.#trouble.at);
    else void this.look();
  }

  async #loadAll(): Promise<void> {
    const due = await this.#runtime.store.due(this.#runtime.clock.now()).catch(this.#failed);
    this.ringAt(due?.next ?? Infinity);
    for (const scope of due?.scopes ?? []) await this.#loadOne(scope);
  }

  async #takeSome(cluster: Cluster): Promise<void> {
    await undefined;
    while (this.#more && this.#running) {
      const { agents, size } = this.#workload.room();
      if (agents.length === 0) break;
      this.#more = false;
      const names = agents.map(({ name }) => name);
      const lease = cluster.self;
      const taken = await cluster.take(this.#runtime.clock.now(), names, size).catch(this.#failed);
      if (!taken) break;
      if (cluster.self !== lease) {
        // They were claimed under a lease that has run out since.
        this.#more = true;
        continue;
      }
      this.ringAt(taken.next ?? Infinity);
      await Promise.all(taken.fences.map((fence) => this.#loadOne(fence.scope, fence)));
      const full = taken.fences.length === size;
      const again = full || this.#more;
      this.#more = again || agents.length < this.#agents.all.length;
      if (!again || this.#backsOff(this.#runtime.clock.now())) break;
    }
    this.#taking = undefined;
  }

  async #loadOne(scope: string, fence?: Fence): Promise<void> {
    const { agent: name, conversation } = parseScope(scope);
    // What an agent that the host has removed left behind waits for its return.
    const agent = this.#agents.find(name);
    if (agent) await this.#load(agent, conversation, fence).catch(this.#failed);
  }

  readonly #failed = (cause: unknown): undefined => {
    if (!this.#running) return;
    const error = failure(
      'store-failed',
      'Work that is due could not be loaded, and is tried again later',
      cause,
    );
    this.#runtime.events.emit('error', { error });
    this.retryLater();
  };
}
