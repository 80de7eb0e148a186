import type { ComponentChildren } from 'preact';
import type { Sample } from '../../../operator/inspection-views.js';
import type { Snapshot } from '../protocol.js';
import { Approval, Draft } from './decisions.js';
import { localTimes, moment, number, when } from './format.js';

interface PanelProps<T> {
  title: string;
  of: Sample<T>;
  children(item: T): ComponentChildren;
}

function Panel<T>({ title, of: { items, total }, children }: PanelProps<T>) {
  return (
    <section aria-label={title}>
      <h2>
        {title} <span class="count">{number(total)}</span>
      </h2>
      <ul>{items.map(children)}</ul>
      {total > items.length && <p class="empty">{number(total - items.length)} more are not shown.</p>}
    </section>
  );
}

/** What waits in the conversation. Approvals are those of every agent, so that none is overlooked. */
export function Panels({ snapshot: { status, approvals } }: { snapshot: Snapshot }) {
  return (
    <aside>
      <Panel title="Approvals" of={approvals}>
        {(approval) => <Approval key={approval.id} approval={approval} />}
      </Panel>
      <Panel title="Drafts" of={status.drafts}>
        {(draft) => <Draft key={draft.id} draft={draft} agent={status.agent} conversation={status.key} />}
      </Panel>
      <Panel title="Wakes" of={status.wakes}>
        {({ id, reason, place, taken, dueAt }) => (
          <li key={id}>
            <p class="spread">
              <bdi>{place ?? 'anywhere'}</bdi>
              <span
                class={taken ? 'state working' : 'state waiting'}
                title={dueAt === undefined ? undefined : moment(dueAt)}
              >
                {taken ? 'in this turn' : dueAt === undefined ? 'muted' : `due ${when(dueAt)}`}
              </span>
            </p>
            <p class="muted">{localTimes(reason)}</p>
          </li>
        )}
      </Panel>
      <Panel title="Timers" of={status.timers}>
        {({ id, kind, name, text, dueAt }) => (
          <li key={id} title={text}>
            <p class="spread">
              <bdi>{kind === 'schedule' ? name : 'notice'}</bdi> <time>{moment(dueAt)}</time>
            </p>
            <p class="muted">{kind === 'schedule' ? text : name}</p>
          </li>
        )}
      </Panel>
      <Panel title="Branches" of={status.branches}>
        {({ name, current, last, parent, forkedAt = 0 }) => (
          <li key={name}>
            <p class="spread">
              <bdi>{name}</bdi>{' '}
              <span class={current ? 'state ready' : 'muted'}>
                {current ? 'current' : `to row ${number(last)}`}
              </span>
            </p>
            {parent !== undefined && <p class="muted">{`from ${parent}, at row ${number(forkedAt)}`}</p>}
          </li>
        )}
      </Panel>
    </aside>
  );
}
