import { useEffect, useState } from 'preact/hooks';
import type { Focus } from '../protocol.js';
import { type Outcome, Report } from './action.js';
import { Activity } from './activity.js';
import { queryOf } from './api.js';
import { Explain } from './explain.js';
import { Header } from './header.js';
import { useLive } from './live.js';
import { Panels } from './panels.js';
import { Sidebar } from './sidebar.js';
import { Timeline } from './timeline.js';

const OUTCOME_MS = 6000;

function focusInAddress(): Focus {
  const query = new URLSearchParams(location.search);
  return { agent: query.get('agent') ?? undefined, conversation: query.get('conversation') ?? undefined };
}

export function App() {
  const [focus, setFocus] = useState(focusInAddress);
  const { snapshot, shown = focus, problem } = useLive(focus);
  const [outcome, setOutcome] = useState<Outcome>();
  const [explained, setExplained] = useState<string>();
  useEffect(() => {
    const timer = outcome?.failed ? undefined : setTimeout(() => setOutcome(undefined), OUTCOME_MS);
    return () => clearTimeout(timer);
  }, [outcome]);

  const { agent, conversation, listAfter } = focus;
  function open(next: Focus) {
    history.replaceState(null, '', `?${queryOf({ agent: next.agent, conversation: next.conversation })}`);
    setFocus(next);
  }
  function report(next: Outcome) {
    setOutcome(next);
    setFocus((current) => ({ ...current }));
  }

  const alert = problem && (
    <p class="problem" role="alert">
      {problem} Trying again… {!snapshot && agent !== undefined && <a href="/">Show the first agent</a>}
    </p>
  );
  if (!snapshot) return alert;
  const { status, timeline } = snapshot;
  const key = `${status.agent}/${status.key}`;
  return (
    <Report.Provider value={report}>
      <Sidebar snapshot={snapshot} focus={focus} connected={!problem} open={open} />
      <main>
        {alert}
        <Header snapshot={snapshot} />
        <Activity timeline={timeline} explain={setExplained} />
        <Timeline
          key={key}
          snapshot={snapshot}
          shown={shown}
          turnTo={(page) => setFocus({ agent, conversation, listAfter, ...page })}
          explain={setExplained}
        />
      </main>
      <Panels key={key} snapshot={snapshot} />
      {explained !== undefined && (
        <Explain snapshot={snapshot} id={explained} close={() => setExplained(undefined)} />
      )}
      <output class={outcome?.failed ? 'failed' : undefined}>
        {outcome?.text}
        {outcome?.failed && (
          <button type="button" onClick={() => setOutcome(undefined)}>
            Dismiss
          </button>
        )}
      </output>
    </Report.Provider>
  );
}
