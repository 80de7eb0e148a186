import { EarshotError } from '../core/errors.js';
import { quoted } from '../core/text.js';
import type { Agent } from './agent.js';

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
}
