import type { ConversationStatus } from '../../../operator/inspection-views.js';
import { number } from './format.js';

interface Watermark {
  kind: 'published' | 'answered' | 'consumed';
  position: number;
  label: string;
}

const MEANINGS = {
  published: 'The last post delivered there was written after reading up to here',
  answered: 'The last request that came back had read up to here',
  consumed: 'The last request was handed the rows up to here',
};

export const watermarksOf = ({
  watermarks: { published, answered, consumed },
}: ConversationStatus): Watermark[] => [
  ...published.map(
    ({ place, position }): Watermark => ({ kind: 'published', position, label: `published in ${place}` }),
  ),
  { kind: 'answered', position: answered, label: 'answered' },
  { kind: 'consumed', position: consumed, label: 'consumed' },
];

/** A line for each watermark from the row at `from` up to the next, which on a branch need not be `from + 1`. */
export function Watermarks({ marks, from, to }: { marks: Watermark[]; from: number; to: number }) {
  const here = marks.filter(({ position }) => from <= position && position < to);
  if (here.length === 0) return null;
  return (
    <p class={`watermark ${here.at(-1)?.kind}`}>
      {here.map(({ kind, label, position }) => (
        <bdi key={label} class={kind} title={MEANINGS[kind]}>
          {label} · {number(position)}
        </bdi>
      ))}
    </p>
  );
}
