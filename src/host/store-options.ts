import type { Conversation } from '../agent/conversation.js';
import { MAIN_CONVERSATION, parseScope, scopeOf } from '../agent/names.js';
import { LOADED_KINDS } from '../agent/state.js';
import { systemClock } from '../core/clock.js';
import { EarshotError } from '../core/errors.js';
import type { Store } from '../core/store.js';
import { quoted } from '../core/text.js';
import { checkConversation } from '../operator/conversation-key.js';
import { StoreReader } from '../operator/stored.js';
import { postgresStore } from '../store/postgres/index.js';
import { PostgresSnapshot } from '../store/postgres/snapshot.js';
import { sqliteStore } from '../store/sqlite/index.js';
import { SqliteSnapshot } from '../store/sqlite/snapshot.js';
import { UsageError } from './command.js';
import { isPostgresUrl, newPool } from './pool.js';

const text = { type: 'string' } as const;

/** What the commands that work on a store have in common. */
export const STORE_OPTIONS = {
  store: text,
  schema: text,
  agent: text,
  conversation: text,
  json: { type: 'boolean' },
} as const;

export const STORE_HELP = `  --store <where>       The store's folder, or its database as postgres://user@host/name
  --schema <name>       Its schema in that database (default: earshot)
  --agent <name>        The agent, if the store has several`;

interface Where {
  store?: string | undefined;
  schema?: string | undefined;
}

/** Runs `work` on the store as it is now, beside any host that has it open. */
export function reading<T>(
  where: Where,
  signal: AbortSignal,
  work: (reader: StoreReader) => Promise<T>,
): Promise<T> {
  return withStores(where, signal, ({ snapshot }) => whileOpen(snapshot, work)).catch((error) => {
    // A write that fails aborts the signal too, and then the system's own error is the cause.
    throw signal.aborted && !error?.syscall ? new Error('Stopped, so the output is not whole.') : error;
  });
}

/** Runs `work` on a store that is there already, as a host would open it. */
export function changing<T>(
  where: Where,
  signal: AbortSignal,
  work: (reader: StoreReader) => Promise<T>,
): Promise<T> {
  return withStores(where, signal, async ({ snapshot, store }) => {
    // A host's way of opening would make a store where there is none.
    await whileOpen(snapshot, async () => {});
    return whileOpen(store, work);
  });
}

async function whileOpen<T>(store: Store, work: (reader: StoreReader) => Promise<T>): Promise<T> {
  await store.open();
  try {
    return await work(new StoreReader(store, systemClock));
  } finally {
    await store.close();
  }
}

async function withStores<T>(
  { store: place, schema }: Where,
  signal: AbortSignal,
  work: (stores: { snapshot: Store; store: Store }) => Promise<T>,
): Promise<T> {
  if (!place) throw new UsageError('Name the store with --store, as a folder or a postgres:// URL.');
  if (schema?.includes('://')) throw new UsageError('Give --schema a name, and the database with --store.');
  if (!isPostgresUrl(place)) {
    // An error about a folder quotes its path, which here could hold a password.
    if (/:\/\/|password=/.test(place))
      throw new UsageError('A database in --store must begin with postgres://.');
    if (schema !== undefined) throw new UsageError('--schema goes only with a postgres:// URL.');
    return work({ snapshot: new SqliteSnapshot(place), store: sqliteStore(place) });
  }
  const pool = await newPool(place, 3, 'The store was not opened');
  try {
    return await work({
      snapshot: new PostgresSnapshot(pool, { schema }, signal),
      store: postgresStore(pool, { schema }),
    });
  } finally {
    // It would wait for a connection that is still being made.
    if (!signal.aborted) await pool.end();
  }
}

/** The agents that have a conversation, by one read for each. */
export async function agentsIn(store: Store): Promise<string[]> {
  const agents = new Set<string>();
  for (let after: string | undefined; ;) {
    const [scope] = await store.conversations(undefined, { after, limit: 1 });
    if (scope === undefined) return [...agents];
    const { agent } = parseScope(scope);
    after = agents.has(agent) ? scope : scopeOf(agent, '\u{10ffff}');
    agents.add(agent);
  }
}

export const listAgents = (agents: readonly string[]): string =>
  agents.length > 0 ? `It has ${agents.map((each) => quoted(each)).join(', ')}.` : 'It has none yet.';

/** The agent that was named, or else the store's only one. */
export async function chooseAgent(store: Store, named: string | undefined): Promise<string> {
  const agents = await agentsIn(store);
  const [agent, other] = named === undefined ? agents : agents.filter((each) => each === named);
  if (agent !== undefined && other === undefined) return agent;
  const known = listAgents(agents);
  if (other !== undefined) throw new UsageError(`Choose one of the store's agents with --agent. ${known}`);
  const what = named === undefined ? 'agent' : `agent ${quoted(named)}`;
  throw new EarshotError('unknown-agent', `The store has no ${what} with a conversation. ${known}`);
}

/** A conversation that the store has, so that a mistyped key does not pass for an empty one. */
export async function chooseConversation(
  reader: StoreReader,
  named: { agent?: string | undefined; conversation?: string | undefined },
): Promise<Conversation> {
  const { store } = reader;
  const key = checkConversation(named.conversation);
  const conversation = await reader.conversation(await chooseAgent(store, named.agent), key);
  const { scope, watermarks } = conversation;
  if (watermarks.end > 0) return conversation;
  const unread = await store.writes(scope, { at: 'unread', order: 'oldest', limit: 1 });
  if (unread.length + (await store.entries(scope, LOADED_KINDS)).length > 0) return conversation;
  throw new EarshotError(
    'invalid-input',
    `There is nothing in the conversation ${quoted(key)}. "earshot inspect" lists those that there are, and the main one is '${MAIN_CONVERSATION}'.`,
  );
}
