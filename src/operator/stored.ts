import { isDeepStrictEqual } from 'node:util';
import { Agent } from '../agent/agent.js';
import { Conversation, type Owner } from '../agent/conversation.js';
import { scopeOf } from '../agent/names.js';
import { SharedState } from '../agent/shared-state.js';
import { LOADED_KINDS } from '../agent/state.js';
import { Activity } from '../core/activity.js';
import type { Clock } from '../core/clock.js';
import { Events } from '../core/events.js';
import { Lifecycle } from '../core/lifecycle.js';
import { DEFAULT_LIMITS, DEFAULT_PROCESS_LIMITS } from '../core/limits.js';
import type { Membrane } from '../core/membrane.js';
import type { Runtime } from '../core/runtime.js';
import { Slots } from '../core/slots.js';
import type { Store } from '../core/store.js';

const HOLDING_LIMITS = ['tokensPerDay', 'botTurns', 'unpromptedTurns', 'failuresToPause'] as const;

/** Stores the limits without which a reader of the store could not tell what holds a wake. */
export function keepLimits({ name, limits, shared }: Agent): void {
  const changed = HOLDING_LIMITS.filter((limit) => limits[limit] !== DEFAULT_LIMITS[limit]);
  // JSON has no infinity.
  const kept = Object.fromEntries(changed.map((limit) => [limit, Math.min(limits[limit], Number.MAX_VALUE)]));
  if (!isDeepStrictEqual(kept, shared.get('limits', name, '') ?? {})) shared.set('limits', name, '', kept);
}

const NOBODY: Owner = { changed() {}, released() {}, scheduleDue() {} };

const NO_MODEL: Membrane = {
  stream() {
    throw new Error('A conversation that was loaded to be read makes no request.');
  },
};

/**
 * Agents and conversations as the store has them, with none of a host's options. Nothing is claimed or started, so
 * the runtime's own rules can be put to them beside whoever runs them.
 */
export class StoreReader {
  readonly store: Store;
  readonly #runtime: Runtime;
  readonly #shared: SharedState;
  #loaded: Promise<void> | undefined;

  constructor(store: Store, clock: Clock) {
    this.store = store;
    this.#shared = new SharedState(store, undefined);
    this.#runtime = {
      store,
      clock,
      events: new Events(() => {}),
      activity: new Activity(),
      limits: DEFAULT_PROCESS_LIMITS,
      slots: new Slots(0, () => {}),
      lifecycle: new Lifecycle(),
      peers: undefined,
      calls: undefined,
    };
  }

  async agent(name: string): Promise<Agent> {
    const shared = this.#shared;
    this.#loaded ??= shared.load();
    await this.#loaded;
    const limits = shared.get('limits', name, '') ?? {};
    return new Agent(
      { name, systemPrompt: '' },
      { membrane: NO_MODEL, withXmlTools: (membrane) => membrane, limits, boot: '', shared },
    );
  }

  /** Its token is no claim's, so nothing that is staged in it could be committed. */
  async conversation(agent: string, key: string): Promise<Conversation> {
    const scope = scopeOf(agent, key);
    const entries = await this.store.entries(scope, LOADED_KINDS);
    return new Conversation(
      await this.agent(agent),
      key,
      this.#runtime,
      NOBODY,
      { scope, token: -1 },
      entries,
    );
  }
}
