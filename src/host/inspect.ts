import { parseArgs } from 'node:util';
import { parseScope, scopeOf } from '../agent/names.js';
import { ChannelRegistry } from '../channels/registry.js';
import { systemClock } from '../core/clock.js';
import { printable } from '../core/text.js';
import { timelinePage } from '../operator/inspection-rows.js';
import { agentStatus, conversationStatus } from '../operator/inspection-status.js';
import type { StoreReader } from '../operator/stored.js';
import { refuseChange } from '../store/refusals.js';
import { type Command, UsageError } from './command.js';
import { type AgentListing, showAgents, showConversation } from './inspect-text.js';
import {
  agentsIn,
  chooseAgent,
  chooseConversation,
  reading,
  STORE_HELP,
  STORE_OPTIONS,
} from './store-options.js';

const MOST = 1000;

export const inspect: Command = {
  summary: "List a store's agents and conversations, or show one conversation",
  help: `Usage: earshot inspect --store <where> [--conversation <key>] [options]

Lists the agents and their conversations. With --conversation it shows that one's watermarks,
wakes, timers, drafts, branches and last rows. It only reads, so it works beside a running host.

Options:
${STORE_HELP}
  --conversation <key>  The one to show. The main conversation is '~main'
  --limit <n>           How many conversations of each agent, or how many rows (default: 20, at most ${MOST})
  --after <key>         List the agent's conversations that follow this one
  --json                Print it as JSON`,

  async run(args, { signal, print }) {
    const text = { type: 'string' } as const;
    const { values } = parseArgs({ args, options: { ...STORE_OPTIONS, limit: text, after: text } });
    const { after, json } = values;
    const limit = Number(values.limit ?? 20);
    if (!Number.isInteger(limit) || limit < 1 || limit > MOST)
      throw new UsageError(`--limit must be a whole number from 1 to ${MOST}.`);
    if (after !== undefined && values.conversation !== undefined)
      throw new UsageError('--after is for the list, so it does not go with --conversation.');

    const shown = await reading(values, signal, async (reader) => {
      const { store } = reader;
      if (values.conversation === undefined) {
        const names =
          (values.agent ?? after) === undefined
            ? await agentsIn(store)
            : [await chooseAgent(store, values.agent)];
        const agents = await Array.fromAsync(names, (name) => listing(reader, name, after, limit));
        return json ? JSON.stringify({ agents }) : showAgents(agents);
      }
      const conversation = await chooseConversation(reader, values);
      // No server has registered a label here, so channels go by their ids.
      const registry = new ChannelRegistry(store, refuseChange);
      const status = await conversationStatus(conversation, registry);
      const timeline = await timelinePage(conversation, registry, { limit });
      return json ? JSON.stringify({ ...status, timeline }) : showConversation(status, timeline);
    });
    print(printable(shown));
  },
};

async function listing(
  reader: StoreReader,
  name: string,
  after: string | undefined,
  limit: number,
): Promise<AgentListing> {
  const scopes = await reader.store.conversations(name, {
    after: after && scopeOf(name, after),
    limit: limit + 1,
  });
  const conversations = await Array.fromAsync(scopes.slice(0, limit), async (scope) => {
    const { key, watermarks, wakes, turn } = await reader.conversation(name, parseScope(scope).conversation);
    return { key, rows: watermarks.end, wakes: wakes.size, running: turn.value !== undefined };
  });
  const next = scopes.length > limit ? conversations.at(-1)?.key : undefined;
  const working = conversations.some(({ running }) => running);
  return { ...agentStatus(await reader.agent(name), working, systemClock.now()), conversations, next };
}
