import type { Conversation } from '../agent/conversation.js';
import { WAKE_KIND } from '../agent/state.js';
import type { ChannelRegistry } from '../channels/registry.js';
import type { Block } from '../core/blocks.js';
import type { Locus } from '../core/destination.js';
import { type Row, type Said, saidKind, type Write } from '../core/records.js';
import { abridge } from '../core/text.js';
import type { RowBodyView, TimelinePage, WriteView } from './inspection-views.js';

/** A page has a hundred texts, and one tool's result can be megabytes. */
const LONGEST_TEXT = 4000;
const UNREAD_SHOWN = 50;

export function placeOf(registry: ChannelRegistry, locus: Locus): string {
  if (locus.kind === 'channel') return registry.nameOf(locus.to);
  return locus.kind === 'ask' ? 'API' : (locus.channelId ?? 'host');
}

/** A page of the current branch: the first rows after `after`, or else the last before `before`. */
export async function timelinePage(
  conversation: Conversation,
  registry: ChannelRegistry,
  {
    before = Infinity,
    after,
    limit,
  }: { before?: number | undefined; after?: number | undefined; limit: number },
): Promise<TimelinePage> {
  const { branch, scope, runtime } = conversation;
  const rows: Row[] = [];
  for await (const row of after === undefined ? branch.rowsBackward(1, before - 1) : branch.rows(after + 1))
    if (rows.push(row) === limit) break;
  rows.sort((a, b) => a.position - b.position);
  const older =
    (branch.ranges[0]?.[0] ?? Infinity) < (rows[0]?.position ?? (after === undefined ? 0 : Infinity));
  const newer = branch.last > (rows.at(-1)?.position ?? after ?? 0);

  const [inbox, said] = await Promise.all([
    newer ? [] : runtime.store.writes(scope, { at: 'unread', order: 'newest', limit: UNREAD_SHOWN + 1 }),
    runtime.store.entries(
      scope,
      rows.map(({ position }) => saidKind(position)),
    ),
  ]);
  const unread = inbox
    .slice(0, UNREAD_SHOWN)
    .map(({ write }) => write)
    .reverse();
  const placed = rows.flatMap((row) => (row.kind === 'write' ? row.write : []));
  const viewWrite = await writeViewer(conversation, [...placed, ...unread]);
  const saidByKind = Map.groupBy(said, ({ kind }) => kind);
  return {
    rows: rows.map((row) => {
      const { position, turn, at } = row;
      const body = bodyOf(row, registry, viewWrite);
      const posts = (saidByKind.get(saidKind(position)) ?? []).map(({ value }) => {
        const { text, at, to } = value as Said;
        const otherwise = row.kind === 'response' && row.locus.kind === 'ask' ? 'API' : 'host';
        return { text: abridge(text, LONGEST_TEXT), at, place: to ? registry.nameOf(to) : otherwise };
      });
      return { ...body, position, turn, at, posts };
    }),
    older,
    newer,
    unread: unread.map(viewWrite),
    moreUnread: inbox.length > unread.length,
  };
}

/** Reads the wakes of `writes` together. */
async function writeViewer(
  { runtime: { store }, scope, turn }: Conversation,
  writes: readonly Write[],
): Promise<(write: Write) => WriteView> {
  const ids = writes.map(({ id }) => id);
  // In this order, a wake that ends between the two reads is seen by one of them.
  const waiting = await store.lookup(scope, WAKE_KIND, ids);
  const statuses = await store.locate(scope, ids);
  const wakes = new Map(
    ids.map((id, index): [string, WriteView['wake']] => [
      id,
      waiting[index] ? { kind: turn.value?.wakes.includes(id) ? 'taken' : 'waiting' } : statuses[index]?.fate,
    ]),
  );
  return ({ id, source, at, content, author, channel, via }) => ({
    id,
    source,
    at,
    text: readable(content),
    author: author?.name,
    place: channel?.name ?? via?.channelId ?? (source === 'api' ? 'API' : undefined),
    wake: wakes.get(id),
  });
}

function bodyOf(row: Row, registry: ChannelRegistry, viewWrite: (write: Write) => WriteView): RowBodyView {
  switch (row.kind) {
    case 'write':
      return { kind: row.kind, write: viewWrite(row.write) };
    case 'left-out':
      return { kind: row.kind, count: row.count };
    case 'notice':
      return { kind: row.kind, text: abridge(row.text, LONGEST_TEXT) };
    case 'context':
      return { kind: row.kind, source: row.source, text: readable(row.content) };
    case 'results':
      return {
        kind: row.kind,
        results: row.results.map(({ content, isError }) => ({ text: readable(content), isError })),
      };
    case 'response': {
      const calls = row.content.flatMap((block) =>
        block.type === 'tool-call'
          ? { name: block.name, input: abridge(JSON.stringify(block.input), LONGEST_TEXT) }
          : [],
      );
      return {
        kind: row.kind,
        text: readable(row.content),
        calls,
        place: placeOf(registry, row.locus),
        usage: row.usage,
      };
    }
  }
}

/** The text, with each attachment as its type in brackets. */
function readable(content: readonly Block[]): string {
  const pieces = content.flatMap((block) => {
    if (block.type === 'text') return block.text;
    return 'mediaType' in block ? `[${block.mediaType}]` : [];
  });
  return abridge(pieces.join('\n'), LONGEST_TEXT);
}
