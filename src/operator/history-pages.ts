import type { Conversation } from '../agent/conversation.js';
import { writesAt } from '../context/history.js';
import { historyId } from '../context/history-ids.js';
import type { Block, ContentBlock } from '../core/blocks.js';
import type { Destination } from '../core/destination.js';
import { type Row, type Said, saidKind, type Write } from '../core/records.js';
import type { Author } from '../core/server.js';
import type { Place } from '../core/store.js';
import { FROM_SELF, hasTag } from '../core/tags.js';

export type HistoryItem = {
  id: string;
  /** Its row, which `branches.fork` takes as `at`. Absent while the agent has not read it. */
  position?: number | undefined;
  at: number;
} & (
  | {
      kind: 'heard';
      source: Write['source'];
      content: readonly ContentBlock[];
      author?: Author | undefined;
      channel?: Destination | undefined;
      messageId?: string | undefined;
    }
  /** Words that reached a channel, or with no `channel` an API caller or the host. */
  | {
      kind: 'said';
      content: readonly ContentBlock[];
      channel?: Destination | undefined;
      messageId?: string | undefined;
    }
  | { kind: 'calls'; calls: { callId: string; name: string; input: unknown }[] }
  | { kind: 'result'; callId: string; content: readonly Block[]; isError: boolean }
);

export interface HistoryPage {
  /** Oldest first. */
  items: HistoryItem[];
  /** Pass it as `before` for the page before this one. Absent on the first. */
  before?: string;
}

/** The inbox comes after every row. */
const UNREAD = Number.MAX_SAFE_INTEGER;

export const CURSOR = /^\d{1,16}-\d{1,16}$/;

/** The newest items before a cursor. Those of one row stay together, so a page can have a few more than `limit`. */
export async function pageOf(
  conversation: Conversation,
  { before, limit, tools }: { before?: string | undefined; limit: number; tools: boolean },
): Promise<HistoryPage> {
  const [position = UNREAD, seq = UNREAD] = before?.split('-').map(Number) ?? [];
  const items: HistoryItem[] = [];
  let cursor = '';
  for await (const [place, all] of backward(conversation, { position, seq })) {
    const shown = all.filter(({ kind }) => tools || kind === 'heard' || kind === 'said');
    if (shown.length === 0) continue;
    if (items.length >= limit) return { items: structuredClone(items.reverse()), before: cursor };
    items.push(...shown.reverse());
    cursor = `${place.position}-${place.seq}`;
  }
  return { items: structuredClone(items.reverse()) };
}

async function* backward(conversation: Conversation, before: Place): AsyncGenerator<[Place, HistoryItem[]]> {
  const { journal, branch } = conversation;
  // A write that a turn places meanwhile is met first in the inbox and then in its row.
  const met = new Set<string>();
  async function* writes(position: number): AsyncGenerator<[Place, HistoryItem[]]> {
    const at = position === UNREAD ? 'unread' : position;
    const past = position === before.position ? before.seq : undefined;
    for await (const { seq, write } of writesAt(conversation, { at, order: 'newest', past }))
      yield [{ position, seq }, once(write, at === 'unread' ? undefined : at)];
  }
  const once = (write: Write, position: number | undefined) =>
    met.size < met.add(write.id).size ? itemsOfWrite(write, position) : [];

  await journal.commit();
  if (before.position === UNREAD) yield* writes(UNREAD);
  for await (const row of branch.rowsBackward(1, before.position - (before.seq > 0 ? 0 : 1))) {
    const { position } = row;
    if (row.kind === 'left-out') yield* writes(position);
    const said = (await saidAt(conversation, position)).map(
      ({ id, text, at, to, messageId }): HistoryItem => {
        const content = [{ type: 'text', text } as const];
        return {
          kind: 'said',
          id: historyId.said(position, id),
          position,
          at,
          content,
          channel: to,
          messageId,
        };
      },
    );
    const items =
      row.kind === 'write' ? [...once(row.write, position), ...said] : [...said, ...itemsOfTools(row)];
    yield [{ position, seq: 0 }, items];
  }
}

export async function saidAt({ runtime, scope }: Conversation, position: number): Promise<Said[]> {
  return (await runtime.store.entries(scope, [saidKind(position)])).map(({ value }) => value as Said);
}

function itemsOfWrite(write: Write, position: number | undefined): HistoryItem[] {
  const { source, content, author, messageId, at } = write;
  if (source === 'notice' || source === 'receipt' || content.length === 0) return [];
  const common = {
    id: historyId.write(write.id),
    position,
    at,
    content,
    channel: write.channel?.to,
    messageId,
  };
  if (!hasTag(write, FROM_SELF)) return [{ kind: 'heard', ...common, source, author }];
  // With an id it is a server's echo of what is shown already. Without, another conversation posted it here.
  return messageId === undefined ? [{ kind: 'said', ...common }] : [];
}

function itemsOfTools(row: Row): HistoryItem[] {
  const { position, at } = row;
  if (row.kind === 'results') {
    return row.results.map(({ id: callId, content, isError }, index) => {
      return {
        kind: 'result',
        id: historyId.result(position, index),
        position,
        at,
        callId,
        content,
        isError,
      };
    });
  }
  const calls = (row.kind === 'response' ? row.content : []).flatMap((block) =>
    block.type === 'tool-call' ? { callId: block.id, name: block.name, input: block.input } : [],
  );
  return calls.length > 0 ? [{ kind: 'calls', id: historyId.row(position), position, at, calls }] : [];
}
