import type { TimelinePage } from '../../../operator/inspection-views.js';
import { clock, moment } from './format.js';
import { marksOf, type Placed } from './marks.js';
import { Tokens } from './tokens.js';

/** In percent of the axis, so that two labels do not meet. */
const TICK_GAP = 16;
/** More marks than this are drawn small, or they would hide each other. */
const CROWD = 60;

interface Props {
  timeline: TimelinePage;
  explain(id: string): void;
}

/** The rows of this page over time: a lane for each place, and under them what each round cost. */
export function Activity({ timeline, explain }: Props) {
  const marks = marksOf(timeline);
  const lanes = [...Map.groupBy(marks, ({ place }) => place)].sort(([a], [b]) => a.localeCompare(b));
  const ticks: Placed[] = [];
  for (const mark of marks) if (mark.x - (ticks.at(-1)?.x ?? -TICK_GAP) >= TICK_GAP) ticks.push(mark);
  return (
    <section class="card activity" aria-label="Activity">
      <div class="heading">
        <h2>Activity</h2>
        <p class="legend">
          <i class="message woke" /> woke <i class="message dropped" /> dropped <i class="message waiting" />{' '}
          waits
          <i class="message quiet" /> no wake <i class="round" /> round <i class="post" /> post
        </p>
      </div>
      <div class={marks.length > CROWD ? 'lanes crowded' : 'lanes'}>
        {lanes.map(([place, own]) => (
          <Lane key={place} place={place} marks={own} explain={explain} />
        ))}
      </div>
      <Tokens marks={marks} />
      <div class="lane axis">
        <span />
        <div class="track">
          {ticks.map(({ key, x, at }) => (
            <time key={key} style={{ left: `${x}%` }} title={moment(at)}>
              {clock(at)}
            </time>
          ))}
        </div>
      </div>
    </section>
  );
}

function Lane({ place, marks, explain }: { place: string; marks: Placed[] } & Pick<Props, 'explain'>) {
  const turns = Map.groupBy(
    marks.filter((mark) => mark.kind !== 'message'),
    ({ turn }) => turn,
  );
  return (
    <div class="lane">
      <bdi title={place}>{place}</bdi>
      <div class="track">
        {[...turns].map(([turn, own]) => (
          <span
            key={turn}
            class="turn"
            style={{ left: `${own[0]?.x}%`, right: `${100 - (own.at(-1)?.x ?? 0)}%` }}
          />
        ))}
        {marks.map((mark) => {
          const common = { style: { left: `${mark.x}%` }, title: `${moment(mark.at)}\n${mark.title}` };
          // The timeline has the same button for the keyboard.
          return mark.kind === 'message' ? (
            <button
              key={mark.key}
              type="button"
              tabIndex={-1}
              class={`message ${mark.tone}`}
              onClick={() => explain(mark.id)}
              {...common}
            />
          ) : (
            <i key={mark.key} class={mark.kind} {...common} />
          );
        })}
      </div>
    </div>
  );
}
