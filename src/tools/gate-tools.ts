import { z } from 'zod';
import type { Rooms } from '../channels/rooms.js';
import { quoted } from '../core/text.js';
import type { EventGate } from '../gate/event-gate.js';
import { policySchema } from '../gate/policy.js';
import { builtIn } from './built-in.js';
import { type Call, type Runnable, refused, succeeded } from './call.js';

const policyInput = z.object({
  set: policySchema.optional().describe('Replaces your policy of the same name, or is added last.'),
  remove: z.string().optional().describe('The name of one of your policies.'),
});

/** Policies apply to the whole agent and can name its channels, so a private conversation gets neither tool. */
export function gateTools(gate: EventGate, rooms: Rooms): Runnable[] {
  const offered = (conversation: Call['conversation']) => !rooms.isConfined(conversation);
  const status = builtIn({
    name: 'gate_status',
    description: 'See the policies that decide which messages wake you. The first that matches decides.',
    input: z.object({}),
    offered,
    run(_, { conversation }) {
      const data = gate.describe(conversation.agent.name);
      return succeeded(JSON.stringify(data), { data });
    },
  });
  const change = builtIn({
    name: 'gate_policy',
    description:
      "Set or remove a wake policy of your own. The host's policies are tried before yours. Times are in milliseconds.",
    input: policyInput,
    offered,
    run({ set, remove }, { conversation: { agent, journal } }) {
      if (set && remove === undefined) gate.setOwnPolicy(agent.name, set);
      else if (set || remove === undefined)
        return refused('Nothing was changed: give exactly one of set and remove.');
      else if (!gate.removeOwnPolicy(agent.name, remove))
        return refused(`Nothing was changed: you have no policy named ${quoted(remove)}.`);
      agent.shared.flushTo(journal);
      const reach = gate.describe(agent.name).allowed.addressed ? '' : ', to ambient messages only';
      return succeeded(
        set
          ? `Policy ${quoted(set.name)} applies from the next message on${reach}.`
          : `Removed ${quoted(remove ?? '')}.`,
      );
    },
  });
  return [status, change];
}
