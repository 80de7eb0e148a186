import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../../../core/errors.js';
import type { Focus, Snapshot } from '../protocol.js';
import { get, linesOf } from './api.js';

const RETRY_MS = 1000;

export interface Live {
  /** The last one stays while the next is on its way, or the host is away. */
  snapshot?: Snapshot;
  /** What that snapshot is of. */
  shown?: Focus;
  problem?: string;
}

/** Follows the host. A new `focus` object reads again at once. */
export function useLive(focus: Focus): Live {
  const [live, setLive] = useState<Live>({});
  const visible = useVisible();
  useEffect(() => {
    const left = new AbortController();
    // A browser has six connections to a host for all its tabs, so a hidden one gives its own up.
    if (visible) void follow(focus, left.signal, (news) => setLive((last) => ({ ...last, ...news })));
    return () => left.abort();
  }, [focus, visible]);
  return live;
}

async function follow(focus: Focus, signal: AbortSignal, tell: (news: Live) => void): Promise<void> {
  while (!signal.aborted) {
    let problem = 'The connection was lost.';
    try {
      for await (const line of linesOf(await get('watch', focus, signal)))
        if (!signal.aborted) tell({ snapshot: JSON.parse(line), shown: focus, problem: undefined });
    } catch (error) {
      // A stream that breaks off is a TypeError, in each browser's own words.
      if (!(error instanceof TypeError)) problem = messageOf(error);
    }
    if (!signal.aborted) tell({ problem });
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function useVisible(): boolean {
  const [visible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = () => setVisible(!document.hidden);
    document.addEventListener('visibilitychange', update);
    return () => document.removeEventListener('visibilitychange', update);
  }, []);
  return visible;
}
