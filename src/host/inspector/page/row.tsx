import type { ComponentChildren } from 'preact';
import type { RowView, WriteView } from '../../../operator/inspection-views.js';
import { clock, compact, fateOf, moment, number, percent } from './format.js';

interface LineProps {
  /** Absent for a write that is still in the inbox. */
  position?: number | undefined;
  at: number;
  kind: string;
  who: string;
  place?: string | undefined;
  aside?: ComponentChildren;
  children: ComponentChildren;
  onClick?(): void;
}

function Line({ position, at, kind, who, place, aside, children, onClick }: LineProps) {
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: a line that takes clicks has a button, whose clicks bubble here.
    <article class={`row ${kind}`} onClick={onClick}>
      <span class="position">{position === undefined ? 'unread' : number(position)}</span>
      <time title={moment(at)}>{clock(at)}</time>
      <span class="who">
        <bdi>{who}</bdi> <bdi class="muted">{place}</bdi>
      </span>
      <div class="text">{children}</div>
      <span class="aside">{aside}</span>
    </article>
  );
}

interface MessageProps {
  write: WriteView;
  position?: number;
  explain(id: string): void;
}

export function Message({ write, position, explain }: MessageProps) {
  const { id, at, source, author = source, place, text, wake } = write;
  const { tone, label } = fateOf(write);
  const own = source === 'notice' || source === 'receipt';
  const line = { position, at, who: author, place, kind: own ? 'minor' : 'heard' };
  if (own && !wake) return <Line {...line}>{text}</Line>;
  const fate = (
    <button type="button" class={`fate ${tone}`} title="Explain this message">
      {label}
    </button>
  );
  // Dragging over text to copy it ends in a click too.
  const onClick = () => String(getSelection()) === '' && explain(id);
  return (
    <Line {...line} aside={fate} onClick={onClick}>
      {text}
    </Line>
  );
}

interface RowProps {
  row: RowView;
  agent: string;
  /** It is the first of its turn. */
  opens: boolean;
  explain(id: string): void;
}

export function Row(props: RowProps) {
  const { row, opens } = props;
  return (
    <div class={opens ? 'opens' : undefined}>
      <Body {...props} />
      {row.posts.map(({ place, text, at }, index) => (
        <p key={index} class="posted" title={moment(at)}>
          <i class="post" /> posted to <bdi>{place}</bdi>
          {(row.kind !== 'response' || text !== row.text) && <span class="text">: {text}</span>}
        </p>
      ))}
    </div>
  );
}

function Body({ row, agent, explain }: RowProps) {
  const { position, at } = row;
  const minor = { position, at, kind: 'minor' };
  switch (row.kind) {
    case 'write':
      return <Message write={row.write} position={position} explain={explain} />;
    case 'left-out':
      return (
        <Line
          {...minor}
          who="left out"
        >{`Older ambient messages that were not shown: ${number(row.count)}`}</Line>
      );
    case 'notice':
      return (
        <Line {...minor} who="notice">
          {row.text}
        </Line>
      );
    case 'context':
      return (
        <Line {...minor} who="context" place={row.source}>
          {row.text}
        </Line>
      );
    case 'results':
      return (
        <Line {...minor} who="result">
          {row.results.map(({ text, isError }, index) => (
            <code key={index} class={isError ? 'failed' : undefined}>
              {isError && 'Failed: '}
              {text}
            </code>
          ))}
        </Line>
      );
    case 'response': {
      const { usage } = row;
      const cost =
        usage &&
        `${compact(usage.inputTokens)} in · ${percent(usage.cachedInputTokens ?? 0, usage.inputTokens)} cached`;
      return (
        <Line position={position} at={at} kind="response" who={agent} place={row.place} aside={cost}>
          {row.text}
          {row.calls.map(({ name, input }, index) => (
            <code key={index}>
              <b>{name}</b> {input}
            </code>
          ))}
        </Line>
      );
    }
  }
}
