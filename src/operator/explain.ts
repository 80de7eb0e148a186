import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { inRanges } from '../agent/branch.js';
import { currentBranch, parkedBranches } from '../agent/branches.js';
import type { Conversation } from '../agent/conversation.js';
import { parseScope, scopeOf } from '../agent/names.js';
import { rowAt } from '../context/history.js';
import { historyId, parseHistoryId } from '../context/history-ids.js';
import { textOf } from '../core/blocks.js';
import { EarshotError } from '../core/errors.js';
import type { Write } from '../core/records.js';
import { isConversation } from '../core/scopes.js';
import type { Store, WriteStatus } from '../core/store.js';
import { quoted } from '../core/text.js';
import { validate } from '../core/validate.js';
import { checkConversation } from './conversation-key.js';
import { Aftermath, excerpt } from './explain-replies.js';
import { summarize, summarizeAbsence } from './explain-summary.js';
import { wakeOf } from './explain-wake.js';
import type { ExplainOptions, Explanation, MessageAccount } from './explanation.js';
import type { StoreReader } from './stored.js';

const where = z.strictObject({ conversation: z.string().optional() });
const explainOptions = z.union(
  [
    where.extend({ id: z.string() }),
    where.extend({ messageId: z.string(), channelId: z.string().optional() }),
  ],
  'give either an id, or a messageId and optionally its channelId',
);

interface Found {
  key: string;
  write: Write;
}

/** Why an agent answered a message, or why not, from the store alone. */
export async function explain(
  reader: StoreReader,
  agent: string,
  given: ExplainOptions,
): Promise<Explanation> {
  const { store } = reader;
  const options = validate(explainOptions, given, 'invalid-input', 'Nothing was explained');
  const key = checkConversation(options.conversation);
  const scopes =
    'id' in options ? [] : (await store.scopesWith(options.messageId)).filter(isConversation).sort();
  const wanted = (scope: string) =>
    options.conversation === undefined ? parseScope(scope).agent === agent : scope === scopeOf(agent, key);
  const found = await ('id' in options
    ? byId(store, agent, key, options.id)
    : bySender(store, scopes.filter(wanted), options));
  const versions = (await Array.fromAsync(found, (each) => accountOf(reader, agent, each))).filter(
    (each) => each !== undefined,
  );
  // Parts of it are a store's own values, which nobody may change.
  if (versions.length > 0) return structuredClone({ found: true, summary: summarize(versions), versions });

  const within =
    'id' in options || options.conversation !== undefined ? ` in the conversation ${quoted(key)}` : '';
  const what = `agent ${quoted(agent)} has no message ${quoted('id' in options ? options.id : options.messageId)}${within}`;
  const elsewhere = scopes.filter((scope) => !wanted(scope)).map((scope) => quoted(scope));
  return {
    found: false,
    summary: summarizeAbsence(what, 'id' in options ? 'id' : 'messageId', elsewhere),
    versions,
  };
}

/** An event names a write by its own id, and the history puts a letter before that. */
async function byId(store: Store, agent: string, key: string, given: string): Promise<Found[]> {
  const ref = parseHistoryId(given);
  for (const id of ref?.kind === 'write' ? [ref.id, given] : [given]) {
    const [found] = await store.find(scopeOf(agent, key), { id });
    if (found) return [{ key, write: found.write }];
  }
  return [];
}

/** A sender's ids are unique only within a channel or a conversation, and an import copies them. */
async function bySender(
  store: Store,
  scopes: readonly string[],
  { messageId, channelId }: { messageId: string; channelId?: string | undefined },
): Promise<Found[]> {
  const found: Found[] = [];
  for (const scope of scopes) {
    for (const { write } of await store.find(scope, { messageId })) {
      const to = write.channel?.to;
      if (channelId === undefined || channelId === to?.channelId || channelId === to?.threadId)
        found.push({ key: parseScope(scope).conversation, write });
    }
  }
  const places = Map.groupBy(found, ({ key, write: { channel, source } }) => {
    const from = channel
      ? `channel ${quoted(channel.to.channelId)} of ${quoted(channel.to.serverId)}`
      : source;
    return `conversation ${quoted(key, 1000)} (${from})`;
  });
  if (places.size <= 1) return found.sort((a, b) => a.write.at - b.write.at);
  const some = [...places]
    .slice(0, 5)
    .map(([place, [first]]) => `${historyId.write(first?.write.id ?? '')} in ${place}`);
  throw new EarshotError(
    'invalid-input',
    `Several messages have the id ${quoted(messageId)}: ${some.join(', ')}. Give its channel or its conversation, or one of those ids with its conversation.`,
  );
}

/** A running host can place the write or settle its wake between two reads, and then it is read again. */
async function accountOf(
  reader: StoreReader,
  agent: string,
  found: Found,
): Promise<MessageAccount | undefined> {
  const { key, write } = found;
  const locate = async () => (await reader.store.locate(scopeOf(agent, key), [write.id]))[0];
  const status = await locate();
  if (!status) return undefined;
  const conversation = await reader.conversation(agent, key);
  if (!isDeepStrictEqual(status, await locate())) return accountOf(reader, agent, found);

  const { source, at, author, channel, verdict } = write;
  return {
    id: historyId.write(write.id),
    conversation: key,
    source,
    at,
    text: excerpt(textOf(write.content)),
    author,
    channel: channel && { ...channel.to, name: channel.name },
    verdict,
    ...(await courseOf(conversation, write, status)),
  };
}

async function courseOf(
  conversation: Conversation,
  write: Write,
  status: WriteStatus,
): Promise<Pick<MessageAccount, 'wake' | 'read' | 'request' | 'replies'>> {
  const wake = wakeOf(conversation, write, status);
  const row = status.position && (await rowAt(conversation, status.position));
  if (!row) return { wake, replies: [] };
  const { at, turn, position } = row;
  const other = conversation.branch.contains(position)
    ? undefined
    : (await parkedBranches(conversation)).find(({ ranges }) => inRanges(ranges, position));
  const read = { at, turn, position, leftOut: row.kind === 'left-out', otherBranch: other?.name };
  if (read.leftOut) return { wake, read, replies: [] };
  const aftermath = new Aftermath(
    conversation,
    read,
    conversation.wakes.get(write.id) ? undefined : status.fate,
  );
  const request = await aftermath.request(other ?? currentBranch(conversation), wake.kind !== 'none');
  return { wake, read, request, replies: await aftermath.replies(request, write.channel?.to) };
}
