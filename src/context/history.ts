import type { Conversation } from '../agent/conversation.js';
import { type Block, type ToolResultBlock, textOf } from '../core/blocks.js';
import { nextTick } from '../core/clock.js';
import type { Row, Write } from '../core/records.js';
import { searchText, wordsOf } from '../core/search.js';
import type { Place, UnreadWrite, WritesQuery } from '../core/store.js';
import { plural, timestamp } from '../core/text.js';
import { historyId, parseHistoryId } from './history-ids.js';
import { headerOf } from './render.js';

export const HISTORY_SEARCH = 'history_search';
export const HISTORY_READ = 'history_read';

/** What the results of those tools begin with. They only repeat history, so they are no part of it. */
export const RECALLED = '[history]';

export const isRecalled = ({ content: [first] }: ToolResultBlock): boolean =>
  first?.type === 'text' && first.text.startsWith(RECALLED);

/** One thing that the agent can recall: a write, a response or a tool's result. */
export interface Passage extends Place {
  id: string;
  /** The runtime's own line about it. */
  header: string;
  text: string;
  /** What a search looks at. */
  words(): string;
}

const PAGE = 100;
const HITS = 20;

/** The writes that have no row of their own, read in pages. */
export async function* writesAt(
  { runtime, scope }: Conversation,
  query: Omit<WritesQuery, 'limit'>,
): AsyncGenerator<UnreadWrite> {
  for (let { past } = query; ;) {
    const page = await runtime.store.writes(scope, { ...query, past, limit: PAGE });
    yield* page;
    if (page.length < PAGE) return;
    past = page.at(-1)?.seq;
    await nextTick();
  }
}

/** The row at a position, on any branch. */
export async function rowAt({ runtime, scope }: Conversation, position: number): Promise<Row | undefined> {
  const [row] = await runtime.store.rows(scope, position, position);
  return row;
}

/** The rows and left-out writes of these ranges that match, newest first. */
export async function* matches(
  conversation: Conversation,
  text: string,
  ranges: readonly (readonly [number, number])[],
  limit: Place = { position: Infinity, seq: 0 },
): AsyncGenerator<Place & { of: Row | Write }> {
  const { runtime, scope } = conversation;
  for (const [from, last] of ranges.toReversed()) {
    let before: Place | undefined = limit.position > last ? { position: last + 1, seq: 0 } : limit;
    while (before) {
      const hits = await runtime.store.search(scope, { text, from, before, limit: HITS });
      for (const { position, seq, write } of hits) {
        const of = write ?? (await rowAt(conversation, position));
        if (of) yield { position, seq, of };
      }
      before = hits[HITS - 1];
      if (before) await nextTick();
    }
  }
}

/** Where an id points, if that has been read and is on the current branch. */
export async function placeOf(
  conversation: Conversation,
  id: string,
): Promise<(Place & { index: number; row: Row }) | undefined> {
  const { runtime, scope, branch } = conversation;
  const ref = parseHistoryId(id);
  const [found] = ref?.kind === 'write' ? await runtime.store.find(scope, { id: ref.id }) : [];
  const position = ref?.kind === 'row' ? ref.position : found?.position;
  const row = position && branch.contains(position) && (await rowAt(conversation, position));
  if (!row) return undefined;
  const index = ref?.kind === 'row' ? (ref.index ?? 0) : 0;
  if (index >= (row.kind === 'results' ? row.results.length : 1)) return undefined;
  return { position, seq: row.kind === 'left-out' ? (found?.seq ?? 0) : 0, index, row };
}

/** The passages of the current branch from a place on, oldest first. */
export async function* passagesFrom(
  conversation: Conversation,
  start: Place & { index: number },
): AsyncGenerator<Passage> {
  for await (const row of conversation.branch.rows(start.position)) {
    const { position } = row;
    const first = position === start.position;
    yield* passagesOf({ position, seq: 0 }, row, first ? start.index : undefined);
    if (row.kind !== 'left-out') continue;
    const query = { at: position, order: 'oldest', past: first ? start.seq - 1 : 0 } as const;
    for await (const { seq, write } of writesAt(conversation, query))
      yield* passagesOf({ position, seq }, write);
  }
}

/** With `from`, a row's results begin with that one, which was asked for by name. */
export function passagesOf({ position, seq }: Place, of: Row | Write, from?: number): Passage[] {
  const passage = (id: string, header: string, content: readonly Block[], words = () => wordsOf(content)) => {
    const attachments = content.filter((block) => 'data' in block).length;
    const text = textOf(content.map(spelledOut));
    return {
      position,
      seq,
      id,
      text,
      words,
      header: header + (attachments ? `, with ${plural(attachments, 'attachment')}` : ''),
    };
  };
  if (!('kind' in of)) {
    if (of.source === 'receipt') return [];
    return [passage(historyId.write(of.id), headerOf(of), of.content, () => searchText(of))];
  }
  if (of.kind === 'write') return passagesOf({ position, seq }, of.write);
  if (of.kind === 'response') {
    const content = of.content.filter(
      (block) => block.type === 'text' || (block.type === 'tool-call' && !recalls(block.name)),
    );
    return content.length > 0
      ? [passage(historyId.row(position), `[you wrote] ${timestamp(of.at)}`, content)]
      : [];
  }
  if (of.kind !== 'results') return [];
  return of.results.flatMap((result, index) => {
    if (index < (from ?? 0) || (index !== from && isRecalled(result))) return [];
    const header = `[tool ${result.isError ? 'error' : 'result'}] ${timestamp(of.at)}`;
    return passage(historyId.result(position, index), header, result.content);
  });
}

const recalls = (tool: string) => tool === HISTORY_SEARCH || tool === HISTORY_READ;

const spelledOut = (block: Block): Block =>
  block.type === 'tool-call'
    ? { type: 'text', text: `${block.name}(${JSON.stringify(block.input)})` }
    : block;
