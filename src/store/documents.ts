import type { Row, Write } from '../core/records.js';
import { searchText } from '../core/search.js';
import type { Hit, Place, UnreadWrite, WritesQuery } from '../core/store.js';

/** The history of one scope, which may be read lazily. */
export interface Source {
  rows(from: number, to: number): Iterable<Row>;
  writes(query: WritesQuery): Iterable<UnreadWrite>;
}

export interface Document {
  hit: Hit;
  text: string;
}

export const START: Place = { position: 0, seq: 0 };

/** One slice of work on an index: some milliseconds, unless a single document is larger. */
export const SLICE = { documents: 500, chars: 100_000 };

/** The slice of documents that follows `after`, and whether it is full, so that more may follow. */
export function sliceAfter(source: Source, after: Place): { documents: Document[]; full: boolean } {
  const documents: Document[] = [];
  let chars = 0;
  for (const [hit, of] of placesAfter(source, after)) {
    const text = searchText(of);
    // A hit holds its whole write, with what is not indexed.
    chars += Math.max(text.length, hit.write?.weight ?? 0);
    if (documents.push({ hit, text }) === SLICE.documents || chars >= SLICE.chars)
      return { documents, full: true };
  }
  return { documents, full: false };
}

function* placesAfter(source: Source, after: Place): Iterable<[Hit, Row | Write]> {
  function* leftOut(position: number, past: number): Iterable<[Hit, Write]> {
    for (const { seq, write } of source.writes({
      at: position,
      order: 'oldest',
      past,
      limit: SLICE.documents,
    }))
      yield [{ position, seq, write }, write];
  }
  yield* leftOut(after.position, after.seq);
  for (const row of source.rows(after.position + 1, after.position + SLICE.documents)) {
    yield [{ position: row.position, seq: 0 }, row];
    if (row.kind === 'left-out') yield* leftOut(row.position, 0);
  }
}
