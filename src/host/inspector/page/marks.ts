import type { Usage } from '../../../core/membrane.js';
import type { TimelinePage, WriteView } from '../../../operator/inspection-views.js';
import { fateOf } from './format.js';

/** One thing that happened, in the lane of its place. */
export type Mark = { key: string; at: number; place: string; title: string } & (
  | { kind: 'message'; id: string; tone: string }
  | { kind: 'round'; turn: string; usage: Usage | undefined }
  | { kind: 'post'; turn: string }
);

/** `x` is from 0 to 100. */
export type Placed = Mark & { x: number };

function messageMarks(write: WriteView): Mark[] {
  const { id, at, source, author = source, place = 'host', text } = write;
  if (source === 'notice' || source === 'receipt') return [];
  const { tone, label } = fateOf(write);
  return [
    { kind: 'message', key: id, id, at, place, tone, title: `${author}: ${text.slice(0, 100)} (${label})` },
  ];
}

/** A page's marks in order of time. A gap grows with the logarithm of its length, or a night would squash the day. */
export function marksOf({ rows, unread }: TimelinePage): Placed[] {
  const marks = rows.flatMap((row): Mark[] => {
    const { position, at, turn } = row;
    const posts = row.posts.map(
      ({ at, place, text }, index): Mark => ({
        kind: 'post',
        key: `post ${position} ${index}`,
        at,
        place,
        turn,
        title: `Posted: ${text.slice(0, 100)}`,
      }),
    );
    if (row.kind === 'write') return [...messageMarks(row.write), ...posts];
    if (row.kind !== 'response') return posts;
    const { place, usage } = row;
    return [
      {
        kind: 'round',
        key: `round ${position}`,
        at,
        place,
        turn,
        usage,
        title: `The round of row ${position}`,
      },
      ...posts,
    ];
  });
  const sorted = [...marks, ...unread.flatMap(messageMarks)].sort((a, b) => a.at - b.at);
  let width = 0;
  return sorted
    .map((mark, index) => {
      const before = sorted[index - 1];
      if (before) width += 2 + Math.log1p((mark.at - before.at) / 1000);
      return { ...mark, x: width };
    })
    .map((mark) => ({ ...mark, x: width === 0 ? 50 : (100 * mark.x) / width }));
}
