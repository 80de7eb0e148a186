import { EarshotError } from '../core/errors.js';
import { EventGate, type GateHooks } from './event-gate.js';
import type { GateConfig } from './policy.js';

export type GateOption = GateConfig | ((hooks: GateHooks) => EventGate) | false;

export function createGate(option: GateOption | undefined, hooks: GateHooks): EventGate | undefined {
  if (option === false) return undefined;
  if (typeof option !== 'function') return new EventGate(hooks, option);
  const gate = option(hooks);
  if (gate instanceof EventGate) return gate;
  throw new EarshotError(
    'invalid-option',
    'The gate function must return an EventGate: (hooks) => new MyGate(hooks).',
  );
}
