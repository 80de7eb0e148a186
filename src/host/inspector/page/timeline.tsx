import { Fragment } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Focus, Snapshot } from '../protocol.js';
import { day, number } from './format.js';
import { Message, Row } from './row.js';
import { Watermarks, watermarksOf } from './watermarks.js';

export type Page = Pick<Focus, 'before' | 'after' | 'limit'>;

/** A page that is being read keeps its first row, and grows to this many. */
const HELD_ROWS = 200;
const NEAR_END_PX = 24;

interface Props {
  snapshot: Snapshot;
  shown: Page;
  turnTo(page: Page): void;
  explain(id: string): void;
}

export function Timeline({ snapshot: { status, timeline }, shown, turnTo, explain }: Props) {
  const { rows, unread, moreUnread, older, newer } = timeline;
  const [first, last] = [rows[0], rows.at(-1)];
  const list = useRef<HTMLElement>(null);
  const following = useRef(true);
  /** Where to scroll once the page that was asked for is shown. */
  const landing = useRef<{ page: Page; top: number }>(undefined);

  useLayoutEffect(() => {
    const { page, top } = landing.current ?? {};
    if (page && page.before === shown.before && page.after === shown.after) {
      landing.current = undefined;
      list.current?.scrollTo({ top });
    } else if (following.current) list.current?.scrollTo({ top: list.current.scrollHeight });
  });

  function go(page: Page, edge: 'start' | 'end') {
    following.current = page.before === undefined && page.after === undefined;
    landing.current = { page, top: edge === 'start' ? 0 : 2 ** 24 };
    turnTo(page);
  }

  function onScroll({ currentTarget: box }: { currentTarget: HTMLElement }) {
    const follows = !newer && box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX;
    if (landing.current || follows === following.current) return;
    following.current = follows;
    turnTo(follows ? {} : { after: (first?.position ?? 1) - 1, limit: HELD_ROWS });
  }

  const marks = watermarksOf(status);
  const pager = (label: string, possible: boolean, page: Page, edge: 'start' | 'end') => (
    <button type="button" aria-disabled={!possible} onClick={() => possible && go(page, edge)}>
      {label}
    </button>
  );
  return (
    <section class="card timeline" aria-label="Timeline">
      <div class="heading">
        <h2>Timeline</h2>
        <p class="totals">
          {first &&
            last &&
            `${day(first.at)} · rows ${number(first.position)}–${number(last.position)} of ${number(status.rows)}`}
        </p>
        <p class="buttons">
          <input
            type="number"
            min={1}
            aria-label="Go to row"
            placeholder="Go to row"
            onKeyDown={({ key, currentTarget: { valueAsNumber: row } }) => {
              if (key === 'Enter' && row >= 1)
                go({ after: Math.min(Math.floor(row), status.rows || 1) - 1 }, 'start');
            }}
          />
          {pager('Older', older, { before: first?.position }, 'end')}
          {pager('Newer', newer, { after: last?.position }, 'start')}
          {pager('Latest', newer || !following.current, {}, 'end')}
        </p>
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard has to be able to scroll it. */}
      <section class="rows" aria-label="Rows" tabIndex={0} ref={list} onScroll={onScroll}>
        {rows.length + unread.length === 0 && <p class="empty">Nothing has been said here yet.</p>}
        {!older && first && <Watermarks marks={marks} from={0} to={first.position} />}
        {rows.map((row, index) => (
          <Fragment key={row.position}>
            <Row
              row={row}
              agent={status.agent}
              opens={row.turn !== rows[index - 1]?.turn}
              explain={explain}
            />
            <Watermarks
              marks={marks}
              from={row.position}
              to={rows[index + 1]?.position ?? (newer ? row.position + 1 : Infinity)}
            />
          </Fragment>
        ))}
        {moreUnread && <p class="empty">Older unread messages are not shown.</p>}
        {unread.map((write) => (
          <Message key={write.id} write={write} explain={explain} />
        ))}
      </section>
    </section>
  );
}
