import { historyId } from '../context/history-ids.js';
import { plural, quoted, timestamp } from '../core/text.js';
import type {
  AgentStatus,
  ConversationStatus,
  RowView,
  Sample,
  TimelinePage,
  WriteView,
} from '../operator/inspection-views.js';

export interface AgentListing extends AgentStatus {
  conversations: { key: string; rows: number; wakes: number; running: boolean }[];
  next: string | undefined;
}

/** Stored text must not pass for a line of its own. */
const joined = (lines: readonly string[]) => lines.map((line) => line.replaceAll('\n', '\\n')).join('\n');

/** As a shell takes it. */
const argument = (key: string) => `'${key.replaceAll("'", "'\\''")}'`;

export function showAgents(agents: readonly AgentListing[]): string {
  if (agents.length === 0) return 'The store has no conversations yet.';
  return joined(
    agents.flatMap(({ name, state, reason, conversations, next }) => [
      `${name}: ${state}${reason ? `. ${reason}` : ''}`,
      ...conversations.map(
        ({ key, rows, wakes, running }) =>
          `  ${argument(key)}  ${plural(rows, 'row')}, ${plural(wakes, 'wake')}${running ? ', in a turn' : ''}`,
      ),
      ...(next === undefined ? [] : [`  For more, add --agent ${argument(name)} --after ${argument(next)}`]),
    ]),
  );
}

export function showConversation(status: ConversationStatus, timeline: TimelinePage): string {
  const { agent, key, rows, turn, hold, watermarks } = status;
  const published = watermarks.published.map(({ place, position }) => `, published ${position} in ${place}`);
  return joined([
    `${agent} ${argument(key)}: ${plural(rows, 'row')}`,
    `Watermarks: consumed ${watermarks.consumed}, answered ${watermarks.answered}${published.join('')}`,
    ...(turn
      ? [`Turn ${turn.id} in ${turn.place} has had ${plural(turn.rounds, 'round')}, for ${turn.reason}`]
      : []),
    ...(hold ? [`Held: ${hold}`] : []),
    ...section('Wakes', status.wakes, ({ id, reason, taken, dueAt }) => {
      const state = taken ? 'taken by the turn' : dueAt === undefined ? 'muted' : `due ${timestamp(dueAt)}`;
      return `${id}  ${state}, for ${reason}`;
    }),
    ...section(
      'Timers',
      status.timers,
      ({ dueAt, kind, name, text }) => `${timestamp(dueAt)}  ${kind} ${quoted(name)}: ${quoted(text)}`,
    ),
    ...section(
      'Drafts',
      status.drafts,
      ({ id, reason, place, text }) => `${id}  ${reason}${place ? ` in ${place}` : ''}: ${quoted(text)}`,
    ),
    ...section(
      'Branches',
      status.branches,
      ({ name, current, last }) => `${name}  to row ${last}${current ? ', current' : ''}`,
    ),
    `Last rows:${timeline.rows.length === 0 ? ' none' : ''}`,
    ...timeline.rows.flatMap((row) => [
      `  ${row.position}  ${timestamp(row.at)}  ${showRow(row)}`,
      ...row.posts.map(({ place, text }) => `      sent to ${place}: ${quoted(text)}`),
    ]),
    `Unread:${timeline.unread.length === 0 ? ' none' : timeline.moreUnread ? ' the newest of more' : ''}`,
    ...timeline.unread.map((write) => `  ${timestamp(write.at)}  ${showWrite(write)}`),
  ]);
}

function section<T>(title: string, { items, total }: Sample<T>, show: (item: T) => string): string[] {
  const count = total === 0 ? ' none' : total > items.length ? ` ${items.length} of ${total}` : '';
  return [`${title}:${count}`, ...items.map((item) => `  ${show(item)}`)];
}

function showWrite({ id, source, author, place, text }: WriteView): string {
  return `${source} ${historyId.write(id)}${author ? ` from ${quoted(author)}` : ''}${place ? ` in ${place}` : ''}: ${quoted(text)}`;
}

function showRow(row: RowView): string {
  switch (row.kind) {
    case 'write':
      return showWrite(row.write);
    case 'left-out':
      return `${plural(row.count, 'message')} left out`;
    case 'results':
      return row.results
        .map(({ text, isError }) => `${isError ? 'error' : 'result'}: ${quoted(text)}`)
        .join(', ');
    case 'response':
      return `response: ${quoted(row.text)}${row.calls.map(({ name }) => `, calls ${name}`).join('')}`;
    default:
      return `${row.kind}: ${quoted(row.text)}`;
  }
}
