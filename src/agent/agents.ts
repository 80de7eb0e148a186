import { EarshotError } from '../core/errors.js';
import type { Store } from '../core/store.js';
import { quoted } from '../core/text.js';
import type { Agent, Pause } from './agent.js';

/** The agents of one framework. */
export class Agents {
  readonly all: readonly Agent[];
  readonly #byName: ReadonlyMap<string, Agent>;

  constructor(all: readonly Agent[]) {
    this.all = all;
    this.#byName = new Map(all.map((agent) => [agent.name, agent]));
  }

  find(name: string): Agent | undefined {
    return this.#byName.get(name);
  }

  get(name: string): Agent {
    const agent = this.find(name);
    if (agent) return agent;
    const known = this.all.map((other) => other.name).join(', ');
    throw new EarshotError(
      'unknown-agent',
      `No agent is named ${quoted(String(name))}. Use one of: ${known}.`,
    );
  }

  async load(store: Store): Promise<void> {
    for (const agent of this.all) {
      const [pause] = (await store.lookup(agent.name, 'pause', [''])) as (Pause | undefined)[];
      // A restart is how a new key arrives, so it earns a try at once.
      agent.pause = pause && { ...pause, triedAt: 0 };
    }
  }
}
